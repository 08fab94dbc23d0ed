"""Installs Mailprint as users do, outside the checkout. `.ci/run` runs these too."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

pytestmark = pytest.mark.soak
ROOT = Path(__file__).parents[2]


def run(*command, cwd, **options):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_from_an_install(tmp_path, source):
    run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    if source == "wheel":
        run("venv/bin/pip", "wheel", "--quiet", "--no-deps", ROOT, cwd=tmp_path)
        url = next(tmp_path.glob("mailprint-*.whl")).as_uri()
    else:
        url = f"git+file://localhost{ROOT}"  # older releases of pip want the host
    run("venv/bin/pip", "install", "--quiet", f"mailprint[local] @ {url}", cwd=tmp_path)
    report = run("venv/bin/mailprint", "demo", "--letters", "30", cwd=tmp_path)
    assert "30 of 30 letters stored" in report
    assert "Wrong matches       0" in report


def test_the_oldest_libraries_that_are_allowed_work(tmp_path):
    run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = [*project["dependencies"], *project["optional-dependencies"]["local"]]
    assert all(">=" in each for each in wanted)
    floors = [each.split(",")[0].replace(">=", "==") for each in wanted]
    tools = "pytest", "hypothesis", "httpx", "playwright", "jsonschema", "pyyaml"
    run("venv/bin/pip", "install", "--quiet", f"{ROOT}[local]", *floors, *tools, cwd=tmp_path)
    tests = ["cli", "client", "messages", "runtime", "vision/test_decode.py", "console/test_api.py"]
    run(tmp_path / "venv/bin/pytest", "-q", *(f"tests/{name}" for name in tests), cwd=ROOT)


def test_the_dockerfiles_build_stage_gives_a_working_install(tmp_path):
    build_stage = (ROOT / "deploy/Dockerfile").read_text().split("\nFROM ")[0]
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/python").symlink_to(Path(sys.executable).resolve())
    env = os.environ | {"PATH": f"{tmp_path}/bin{os.pathsep}{os.defpath}"}
    app = tmp_path / "app"
    app.mkdir()
    for instruction, _, rest in (line.partition(" ") for line in build_stage.splitlines()):
        if instruction == "RUN":
            run("sh", "-c", rest, cwd=app, env=env)
        elif instruction == "COPY":
            *sources, target = rest.split()
            for source in (ROOT / name for name in sources):
                (shutil.copytree if source.is_dir() else shutil.copy)(source, app / target)
    for name in ("shared", "services"):  # the image keeps only the virtual environment
        shutil.rmtree(app / name)
    for service in ("ingest", "anchor", "matcher", "console"):
        assert f"Usage: mailprint {service}" in run("venv/bin/mailprint", service, "--help", cwd=app, env=env)
    assert list(app.glob("venv/**/mailprint/console/static/index.html"))
    assert list(app.glob("venv/**/mailprint/**/*.nbc"))
