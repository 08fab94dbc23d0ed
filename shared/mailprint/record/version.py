"""The version of the stored format."""

FORMAT_VERSION = 2


class NewerFormat(Exception):
    """A later release wrote this record."""

    def __init__(self, version: int) -> None:
        super().__init__(
            f"the record has format version {version}, and this release reads up to {FORMAT_VERSION}: upgrade Mailprint"
        )
