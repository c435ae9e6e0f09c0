"""A project's set-up runs once, with the network, into the cache."""

import asyncio
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from crewboard.errors import Pause
from crewboard.workspace import run_tests
from crewboard.workspace.environment import real_python

FILES = {"package.json": "{}", "index.js": "", "install.sh": "true", ".gitignore": "node_modules/\n"}
INSTALL = "mkdir -p node_modules/a; od -An -N8 -tx8 /dev/urandom > node_modules/a/id"


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(autouse=True)
def own_cache(isolated, monkeypatch, cache):
    monkeypatch.setenv("CREW_CACHE", str(cache))


@pytest.fixture
def set_up(opened):
    def open_and_set_up(root, command):
        project = opened(root, command)
        asyncio.run(project.set_up(command))
        return project

    return open_and_set_up


@pytest.fixture
def port():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\na package")

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.server_port
        server.shutdown()


def test_what_it_made_is_in_every_later_checkout_and_never_in_the_users_folder(folder, set_up):
    root = folder(FILES | {"node_modules/old/index.js": ""})
    tool = "printf '#!/bin/sh\\necho ours' > $CREW_ENV/bin/make; chmod +x $CREW_ENV/bin/make"
    project = set_up(root, f"{INSTALL}; {tool}; echo 1.0 > version; ln -s $PWD/index.js main.js; echo x > package.json")
    for _ in range(2):
        shown = project.output("ls node_modules; make; cat version package.json; readlink main.js; rm -r version node*")
        assert shown == "a\nours\n1.0\n{}index.js\n"
    assert sorted(path.name for path in root.iterdir()) == sorted([*FILES, "node_modules"])
    assert not (root / "node_modules/a").exists()
    assert project.notices == ["The set-up changed files of the project, and those changes are not kept: package.json"]
    assert project.sandbox.name == "none" or project.run("touch $CREW_ENV/bin/other").exit_code


def test_it_runs_again_only_for_another_command_or_other_dependency_files(folder, opened, set_up):
    root, command = folder(FILES), f"sh install.sh; {INSTALL}"
    assert not opened(root).is_set_up(command)
    first = set_up(root, command).output("cat node_modules/a/id")
    folder({"index.js": "changed"})
    assert set_up(root, command).output("cat node_modules/a/id") == first
    assert opened(root).is_set_up(command)
    assert not opened(root).is_set_up(INSTALL)
    for path in ("package.json", "install.sh"):
        assert not opened(folder(FILES | {path: "changed"})).is_set_up(command)


def test_runs_that_start_together_share_one_set_up(folder, opened):
    projects = [opened(folder(FILES)) for _ in range(2)]

    async def together():
        await asyncio.gather(*(project.set_up(INSTALL) for project in projects))

    asyncio.run(together())
    assert len({project.output("cat node_modules/a/id") for project in projects}) == 1


@pytest.mark.parametrize("tier", ["bubblewrap", "namespaces", "landlock"])
def test_only_the_set_up_has_the_network(folder, set_up, port, monkeypatch, tier):
    monkeypatch.setenv("CREW_SANDBOX", tier)
    fetch = f"import socket; s = socket.create_connection(('127.0.0.1', {port})); s.send(b'GET / HTTP/1.0\\r\\n\\r\\n')"
    script = f'{real_python()} -S -c "{fetch}; print(s.makefile().read()[-9:])"'
    project = set_up(folder({"fetch.sh": script}), "sh fetch.sh > fetched")
    if project.sandbox.name != tier:
        pytest.skip(f"needs {tier}")
    assert project.output("cat fetched") == "a package\n"
    assert project.run("sh fetch.sh").exit_code


def test_only_the_set_up_gets_the_users_package_settings_and_it_gets_no_key(folder, set_up, monkeypatch, tmp_path):
    for name, text in {".npmrc": f"cafile={tmp_path}/authority\n", "authority": "trusted\n"}.items():
        (tmp_path / name).write_text(text)
    for name, value in {"HOME": tmp_path, "PIP_INDEX_URL": "index", "OPENAI_API_KEY": "dummy"}.items():
        monkeypatch.setenv(name, str(value))
    look = 'echo "$PIP_INDEX_URL$OPENAI_API_KEY"; cat .npmrc $(sed s/cafile=// ~/.npmrc) 2>&1'
    project = set_up(folder({".npmrc": "hoist=true\n"}), f"({look}) > seen")
    assert project.output("cat seen") == "index\nhoist=true\ntrusted\n"
    assert project.output('echo "$PIP_INDEX_URL"; test ! -e .npmrc && test ! -e ~/.npmrc') == "\n"


def test_a_failure_pauses_with_the_real_error_and_is_not_cached(folder, opened):
    project = opened(folder({"install.sh": "echo 'no left-pad at https://me:dummy@example.invalid' >&2; exit 3"}))
    with pytest.raises(Pause, match=r"exit code 3:\nno left-pad at https://example.invalid$"):
        asyncio.run(project.set_up("sh install.sh"))
    assert not project.is_set_up("sh install.sh")


@pytest.mark.toolchain
@pytest.mark.parametrize("tier", ["bubblewrap", "landlock"])
def test_an_editable_install_imports_the_checkout_and_its_version_comes_from_git(
    folder, set_up, git, monkeypatch, tier
):
    monkeypatch.setenv("CREW_SANDBOX", tier)
    manifest = """
        build-system = {requires = ["hatchling", "hatch-vcs"], build-backend = "hatchling.build"}
        project = {name = "shop", dynamic = ["version"], optional-dependencies = {tests = ["six"]}}
        [tool.hatch]
        version.source = "vcs"
        build.hooks.vcs.version-file = "lib/shop/_version.py"
        build.targets.wheel.packages = ["lib/shop"]
    """
    root = folder({"pyproject.toml": manifest, "lib/shop/__init__.py": "", ".gitignore": "_version.py"})
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Open the shop"], ["tag", "v1.2.0"]):
        git(root, *arguments)
    project = set_up(root, 'pip install -e ".[tests]"')
    edited = project.edited("lib/shop/__init__.py", "import six\nfrom ._version import version\nprint('new', version)")
    assert project.output("python -c 'import shop'", edited) == "new 1.2.0\n"


@pytest.mark.toolchain
@pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")
def test_a_package_manager_can_be_installed_and_then_used(folder, set_up):
    root = folder({"package.json": '{"dependencies": {"ms": "2.1.3"}, "scripts": {"test": "node a.js"}}'})
    project = set_up(root, 'npm install --global --prefix "$CREW_ENV" pnpm@10 && pnpm install')
    assert project.output("pnpm -s test", project.edited("a.js", "console.log(require('ms')('2s'))")) == "2000\n"


@pytest.mark.toolchain
@pytest.mark.parametrize("command", ["pip install tox && tox --notest", "pip install tox pytest six -e ."])
def test_tox_runs_offline_on_the_checkouts_code(folder, set_up, command):
    files = {
        "pyproject.toml": '[project]\nname = "cart"\nversion = "1"\n[tool.setuptools]\npackage-dir = {"" = "lib"}',
        "tox.ini": "[tox]\nenv_list = py\n[testenv]\ndeps =\n pytest\n six\ncommands =\n pytest\n python -m pytest",
        "lib/cart.py": "WHICH = 'installed'",
        "tests/test_cart.py": "import cart, six\ndef test_which():\n    assert cart.WHICH == 'checkout'",
    }
    project = set_up(folder(files), command)
    edited = project.edited("lib/cart.py", "WHICH = 'checkout'")
    run = asyncio.run(run_tests(project.sandbox, edited, command="tox"))
    assert ([case.id for case in run.cases], run.passed) == (["tests/test_cart.py::test_which"], True), run.output
    assert "1 passed" in project.output("tox", edited)
