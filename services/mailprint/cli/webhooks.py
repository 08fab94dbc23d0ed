"""`mailprint webhooks`."""

from mailprint.runtime.settings import load_settings
from mailprint.webhooks.service import serve


def command() -> None:
    """Deliver the events of the subscriptions that have a webhook."""
    serve(load_settings())
