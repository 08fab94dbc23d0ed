import json
import os
import re
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import typer

from mailprint.broker.asyncapi import document
from mailprint.cli.main import COMMANDS, build_app
from mailprint.messages.formats import jsonable

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def examples(page):
    """Python anywhere, and the shell examples that need nothing but a running system."""
    languages = "python|sh" if page.name in ("messages.md", "tracking.md") else "python"
    return re.findall(rf"^```({languages})\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_the_examples_run_in_order(site, page, tmp_path):
    for name, image in zip(["first.jpg", "second.jpg"], site.new_letter(), strict=True):
        (tmp_path / name).write_bytes(image)
    env = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "MAILPRINT_AMQP_URL": site.endpoints.amqp_url,
        "MAILPRINT_REDIS_URL": site.endpoints.redis_url,
        "CONSOLE_URL": site.endpoints.console_url,
    }
    for language, code in examples(page):
        command = [sys.executable, "-c", code] if language == "python" else ["sh", "-ec", code]
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, code + done.stderr


@each_page
def test_every_command_and_option_that_is_shown_exists(page):
    names = {name for panel in COMMANDS.values() for name in panel}
    for name, rest in re.findall(r"(?:^|`|bin/)mailprint ([a-z][\w-]*)([^`#|\n]*)", page.read_text(), re.MULTILINE):
        assert name in names
        command = typer.main.get_command(build_app([name])).commands[name]
        parts = [command, *getattr(command, "commands", {}).values()]
        known = {option for part in parts for each in part.params for option in each.opts + each.secondary_opts}
        assert set(re.findall(r"--[a-z-]+", rest)) <= known | {"--help"}, f"mailprint {name}{rest}"


@each_page
def test_every_link_leads_to_a_file(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_asyncapi_file_is_current():
    assert json.loads((ROOT / "docs/asyncapi.json").read_text()) == document(), "run `make asyncapi`"


def test_real_events_fit_the_asyncapi_file(site, client):
    first, second = site.new_letter()
    for event in (client.store(first), client.update(client.new_id(), closed=True), client.lookup(second)):
        schema = document() | {"$ref": f"#/components/schemas/{type(event).__name__}"}
        assert jsonschema.Draft202012Validator(schema).is_valid(jsonable(event.to_map()))
