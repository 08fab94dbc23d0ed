from mailprint.ingest.service import serve
from mailprint.runtime.settings import load_settings


def command() -> None:
    """Store first passes and updates. Run as many as you like; MAILPRINT_* variables configure it."""
    serve(load_settings())
