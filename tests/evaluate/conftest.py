import pytest
from typer.testing import CliRunner

from mailprint.cli.main import build_app


@pytest.fixture(scope="session")
def run():
    """Runs `mailprint` with these arguments in this process."""

    def run(*arguments):
        arguments = list(map(str, arguments))
        return CliRunner().invoke(build_app(arguments), arguments, catch_exceptions=False)

    return run
