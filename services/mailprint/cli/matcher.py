from typing import Annotated

import typer

from mailprint.matcher import service
from mailprint.runtime.settings import load_settings


def command(slow_lane_of: Annotated[int | None, typer.Option(hidden=True)] = None) -> None:
    """Answer lookups. Run one for each core; MAILPRINT_* variables configure it."""
    settings = load_settings()
    if slow_lane_of is None:
        service.serve(settings)
    else:
        service.serve_slow_lane(settings, slow_lane_of)
