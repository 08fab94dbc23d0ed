"""The error that commands show as one line."""


class UserError(Exception):
    """Something that the user can put right. The message names the cause and, where there is one, the remedy."""
