"""`mailprint history`."""

from mailprint.history.service import serve
from mailprint.runtime.settings import load_settings


def command() -> None:
    """Write the events to SQL, and answer searches and reports. Needs MAILPRINT_HISTORY_URL."""
    serve(load_settings())
