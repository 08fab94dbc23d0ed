from multiprocessing.connection import Connection
from typing import Annotated

import typer

from mailprint.runtime.settings import load_settings
from mailprint.runtime.tuning import tune_for_images


def command(slow_lane_of: Annotated[int | None, typer.Option(hidden=True)] = None) -> None:
    """Answer lookups. Run one for each core; MAILPRINT_* variables configure it."""
    settings = load_settings()
    tune_for_images()
    from mailprint.matcher import service  # loads NumPy and OpenCV, so it follows the tuning

    if slow_lane_of is None:
        service.serve(settings)
    else:
        service.serve_slow_lane(settings, Connection(slow_lane_of))
