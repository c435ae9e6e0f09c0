"""The package as a user gets it: built, installed far from the checkout, and run there."""

import ast
import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from crewboard.testing import ScriptedEndpoint

from . import software_script

pytestmark = pytest.mark.packaging

ROOT = Path(__file__).parent.parent
LIBRARY = ("agents", "arbiters", "crews", "tasks", "tools")


def run(*command, code=0, **options):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "VIRTUAL_ENV"))}
    options["env"] = environment | options.get("env", {})
    ran = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=900, **options)
    assert ran.returncode == code, ran.stdout + ran.stderr
    return ran.stdout


@pytest.fixture(scope="module")
def uv():
    """uv comes with crewAI, and installs in seconds. It is told where pip finds its packages."""
    listed = (line.split("=", 1) for line in run(sys.executable, "-m", "pip", "config", "list").splitlines())
    pip = {name.rpartition(".")[2]: ast.literal_eval(value) for name, value in listed}
    same = {
        "UV_DEFAULT_INDEX": pip.get("index-url"),
        "UV_INDEX": pip.get("extra-index-url"),
        "UV_FIND_LINKS": ",".join(pip.get("find-links", "").split()),
        "UV_INDEX_STRATEGY": "unsafe-first-match",
        "SSL_CERT_FILE": pip.get("cert"),
    }
    told = {name: value for name, value in same.items() if value and name not in os.environ}
    return lambda *arguments, cwd: run(sys.executable, "-m", "uv", *arguments, cwd=cwd, env=told)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of the checkout as it is now, so that what is not yet committed is tested too."""
    folder = tmp_path_factory.mktemp("source")
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    plain = {"GIT_CONFIG_GLOBAL": os.devnull}
    author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for step in (("init",), ("add", "."), (*author, "commit", "-m", "All of it")):
        run("git", *step, cwd=folder, env=plain)
    return folder


@pytest.fixture(scope="module")
def wheel(uv, source, tmp_path_factory):
    """Built from the source distribution, which is thereby tested too."""
    folder = tmp_path_factory.mktemp("dist")
    uv("build", "--python", sys.executable, "--out-dir", folder, source, cwd=folder)
    (built,) = folder.glob("*.whl")
    return built


@pytest.fixture(scope="module")
def install(uv, tmp_path_factory):
    """Installs crewboard afresh, and returns its command. The dependencies stay, as compiling them takes long."""
    folder = tmp_path_factory.mktemp("installed")
    uv("venv", "--python", sys.executable, "venv", cwd=folder)
    shutil.copy(ROOT / "constraints.txt", folder)

    def from_(origin):
        uv("pip", "uninstall", "--python", "venv", "crewboard", cwd=folder)
        assert not (folder / "venv" / "bin" / "crew").exists()
        uv("pip", "install", "--python", "venv", "--constraint", "constraints.txt", origin, cwd=folder)
        return folder / "venv" / "bin" / "crew"

    yield from_
    shutil.rmtree(folder)


def test_the_wheel_is_one_package_with_the_library_templates_types_and_licence(wheel, source):
    with zipfile.ZipFile(wheel) as archive:
        names = set(archive.namelist())
    (metadata,) = {name.partition("/")[0] for name in names} - {"crewboard"}
    assert metadata.endswith(".dist-info")
    assert {"crewboard/py.typed", "crewboard/library/crews/software.yaml", f"{metadata}/licenses/LICENSE"} <= names
    assert any(name.endswith(".j2") for name in names)

    def files(folder):
        return {path.relative_to(source).as_posix() for path in (source / folder).rglob("*") if path.is_file()}

    expected = files("crewboard") | {f"crewboard/library/{path}" for folder in LIBRARY for path in files(folder)}
    assert {name for name in names if name.startswith("crewboard/")} == expected


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_main_job_runs_where_it_is_installed(origin, install, wheel, source, tmp_path):
    crew = install(wheel if origin == "wheel" else f"git+{source.as_uri()}")
    located = run(crew.with_name("python"), "-c", "import crewboard; print(crewboard.__file__)", cwd=tmp_path)
    assert Path(located.strip()).is_relative_to(crew.parent.parent)

    with ScriptedEndpoint(software_script.script()) as endpoint:
        flags = ("--model", endpoint.model, "--base-url", endpoint.url, "--json")
        record = json.loads(run(crew, "kickoff", "build login module", *flags, cwd=tmp_path).splitlines()[-1])
    folder = tmp_path / "crew-output" / record["id"]
    assert (record["status"], record["crew"], record["checked"]) == ("accepted", "software", True)
    assert record["tests"]["passed"]
    assert "class Accounts" in (folder / "artifacts" / "login.py").read_text()
    assert "login.py" in (folder / "report.html").read_text()

    refusal = run(crew, "runs", "--db", f"postgresql:///crew?host={tmp_path}", "--json", code=2, cwd=tmp_path)
    assert "crewboard[cluster]" in json.loads(refusal)["hint"]
