"""Packages come from a folder or a loopback index that the test made."""

import asyncio
import io
import json
import os
import shutil
import tarfile
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from crewboard.errors import Mistake
from crewboard.workspace import clean_requirement, package_environment


@pytest.fixture
def index(tmp_path, monkeypatch, sandbox):
    folder = tmp_path / "index"
    folder.mkdir()
    for name in list(os.environ):
        if name.lower().startswith(("pip_", "uv_", "npm_config_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("CREW_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(folder))
    return folder


def archive(file, members):
    with tarfile.open(file, "w:gz") as tar:
        for name, text in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text.encode()))


@pytest.mark.parametrize(
    ("raw", "toolchain", "clean"),
    [
        ("Zope.Interface", "python", ("zope-interface", "zope-interface")),
        ("a_b[x] >= 1.0, <2", "python", ("a-b", "a-b[x]>=1.0,<2")),
        pytest.param(
            "@scope/a@^1.2",
            "javascript",
            ("@scope/a", "@scope/a@^1.2"),
            marks=pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js"),
        ),
    ],
)
def test_a_requirement_is_made_normal(raw, toolchain, clean):
    assert clean_requirement(raw, toolchain) == clean


@pytest.mark.parametrize("raw", ["", "-e .", "--pre", "./a", "a/b", "a @ file:///a", "a.tar.gz", "a;b", "a\nb", "json"])
def test_anything_but_a_name_and_a_version_is_refused(raw):
    with pytest.raises(Mistake):
        clean_requirement(raw)


def test_a_wheel_is_installed_once_and_seen_only_where_it_is_declared(index, sandbox, tree):
    with zipfile.ZipFile(index / "dummy-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("dummy.py", "print('imported')")
        wheel.writestr("dummy-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: dummy\nVersion: 1.0\n")
        wheel.writestr("dummy-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("dummy-1.0.dist-info/RECORD", "")
    environment = asyncio.run(package_environment(["dummy"], "python"))
    shutil.rmtree(index)
    assert asyncio.run(package_environment(["Dummy"], "python")) == environment
    assert asyncio.run(sandbox.using(environment).run("python -m dummy", tree())).output == "imported\n"
    assert "No module named dummy" in asyncio.run(sandbox.run("python -m dummy", tree())).output


def test_a_package_that_would_run_code_to_install_is_refused(index, tmp_path):
    archive(index / "dummy-1.0.tar.gz", {"dummy-1.0/setup.py": f"open('{tmp_path}/ran', 'w')"})
    with pytest.raises(Mistake, match="No matching distribution"):
        asyncio.run(package_environment(["dummy"], "python"))
    assert not (tmp_path / "ran").exists()
    assert not list((tmp_path / "cache/packages").iterdir())


@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
def test_an_npm_package_is_installed_without_its_scripts(index, sandbox, tree, tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=index)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            url = f"http://127.0.0.1:{server.server_port}"
            package = {"name": "dummy", "version": "1.0.0", "scripts": {"postinstall": f"touch {tmp_path}/ran"}}
            archive(
                index / "d.tgz", {"package/package.json": json.dumps(package), "package/index.js": "console.log(7)"}
            )
            versions = {"1.0.0": {**package, "dist": {"tarball": f"{url}/d.tgz"}}}
            (index / "dummy").write_text(json.dumps({"name": "dummy", "versions": versions}))
            monkeypatch.setenv("NPM_CONFIG_REGISTRY", url)
            monkeypatch.setenv("NPM_CONFIG_CACHE", str(tmp_path / "npm"))
            monkeypatch.setenv("NPM_CONFIG_USERCONFIG", os.devnull)
            environment = asyncio.run(package_environment(["dummy"], "javascript"))
        finally:
            server.shutdown()
    assert asyncio.run(sandbox.using(environment).run("node a.mjs", tree({"a.mjs": "import 'dummy'"}))).output == "7\n"
    assert not (tmp_path / "ran").exists()
