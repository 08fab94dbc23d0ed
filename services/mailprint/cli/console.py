"""`mailprint console`."""

from mailprint.console.service import serve
from mailprint.runtime.settings import load_settings


def command() -> None:
    """Serve the web page and the HTTP API. Needs MAILPRINT_CONSOLE_TOKEN."""
    serve(load_settings())
