import os
import shutil

import pytest


def tool(name):
    """The path of a program that `make test` cannot install. `.ci/run` does, so there its absence is a failure."""
    if path := shutil.which(name):
        return path
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed; see CONTRIBUTING.md")
