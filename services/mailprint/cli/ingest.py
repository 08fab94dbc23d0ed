from mailprint.runtime.settings import load_settings
from mailprint.runtime.tuning import tune_for_images


def command() -> None:
    """Store first passes and updates. Run as many as you like; MAILPRINT_* variables configure it."""
    settings = load_settings()
    tune_for_images()
    from mailprint.ingest.service import serve  # loads NumPy and OpenCV, so it follows the tuning

    serve(settings)
