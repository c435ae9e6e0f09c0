"""A checkout is the project as its owner has it."""

import asyncio
import os
import shutil
import subprocess
import sys
from contextlib import closing

import pytest

from crewboard.board.messages import Repository
from crewboard.workspace import ProjectSandbox, ProjectSettings, run_tests

SHOP = {
    ".gitignore": "shop/_version.py\nbuild/\n.env\n",
    "shop/__init__.py": "from ._version import version\n",
    "shop/_version.py": "version = '1.2.0'\n",
    "build/shop.so": "built",
    "build/deploy.key": "dummy",
    "node_modules/a/index.js": "installed",
    ".env": "dummy",
}


def make_venv(path, *options):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", *options, path], check=True)
    (site,) = path.glob("lib/*/site-packages")
    return site


def commit_all(git, root):
    git(root, "init", "-q")
    git(root, "add", "-A", "--", ".", ":!node_modules")
    git(root, "commit", "-qm", "Open the shop")


def test_ignored_files_are_there_and_secrets_are_not(folder, opened):
    project = opened(folder(SHOP))
    assert project.repo.ignored == ("build", "node_modules", "shop/_version.py")
    assert project.repo.withheld == (".env", "build/deploy.key")
    assert project.output("python -c 'import shop; print(shop.version)'") == "1.2.0\n"
    assert project.output("cat build/* node_modules/a/*; test ! -e .env") == "builtinstalled"


def test_a_tracked_file_belongs_to_the_tree_even_if_it_matches_an_ignore_rule(folder, opened, git):
    root = folder(SHOP)
    commit_all(git, root)
    git(root, "add", "-f", "build/shop.so")
    assert "build/shop.so" in opened(root).tree


def test_links_are_links_and_one_that_names_the_users_folder_leads_into_the_checkout(folder, opened):
    root = folder({"docs/a.md": "original"})
    (root / "README.md").symlink_to("docs/a.md")
    (root / "absolute").symlink_to(root / "docs")
    project = opened(root)
    assert project.repo.links == {"README.md": "docs/a.md", "absolute": str(root / "docs")}
    edited = project.edited("docs/a.md", "edited ")
    assert project.output("readlink README.md; cat README.md absolute/a.md", edited) == "docs/a.md\nedited edited "


@pytest.mark.parametrize("as_worktree", [False, True])
def test_git_has_the_history_without_remotes_and_hooks(folder, opened, git, tmp_path, as_worktree):
    root = folder(SHOP | {"secrets.yaml": "dummy"})
    commit_all(git, root)
    git(root, "tag", "v1.2.0")
    git(root, "remote", "add", "origin", "https://example.invalid/shop.git")
    (root / ".git/hooks").mkdir(exist_ok=True)
    (root / ".git/hooks/pre-commit").write_text("exit 1")
    if as_worktree:
        git(root, "worktree", "add", "-q", root := tmp_path / "other")
    project = opened(root)
    edited = project.edited("shop/__init__.py", "")
    shown = project.output("git log --format=%s; git describe --tags; git status --short; git remote", edited)
    assert shown.splitlines() == ["Open the shop", "v1.2.0", " M shop/__init__.py"]
    assert "Owner" in project.output("git blame .gitignore; test ! -e .git/hooks")


def test_nothing_that_a_command_does_changes_the_users_folder(folder, opened, git):
    root = folder(SHOP)
    commit_all(git, root)
    make_venv(root / ".venv")
    project = opened(root)
    if project.sandbox.name == "none":
        pytest.skip("needs a sandbox")

    def state():
        return {path: (path.lstat().st_mode, path.is_file() and path.read_bytes()) for path in root.rglob("*")}

    before = state()
    changes = "echo x | tee build/shop.so node_modules/a/index.js .venv/pyvenv.cfg shop/__init__.py"
    ran = project.run(
        f"{changes}; git commit -qam Change; git gc -q; git log --format=%s; cat {root}/.env; rm -r .git *"
    )
    assert "Change" in ran.output
    assert "dummy" not in ran.output
    assert state() == before


def test_a_record_that_lists_no_ignored_files_still_gets_those_that_are_there(folder, opened, sandbox):
    root = folder(SHOP)
    base = opened(root).tree
    with closing(ProjectSandbox(sandbox, Repository(path=str(root)), base, ProjectSettings())) as project:
        assert asyncio.run(project.sandbox.run("cat node_modules/a/* build/*", base)).output == "installedbuilt"


def test_without_the_projects_folder_a_checkout_holds_the_tree(folder, opened, sandbox):
    earlier = opened(folder(SHOP))
    shutil.rmtree(earlier.repo.path)
    with closing(ProjectSandbox(sandbox, earlier.repo, earlier.tree, ProjectSettings())) as project:
        assert asyncio.run(project.sandbox.run("ls . shop", earlier.tree)).output == ".:\nshop\n\nshop:\n__init__.py\n"
        assert not project.has_environment


@pytest.mark.parametrize(("source", "name"), [("src", "bubblewrap"), ("lib", "landlock"), (".", "none")])
def test_the_checkout_is_tested_with_the_projects_own_environment(folder, opened, monkeypatch, source, name):
    test = "import dependency, pkg\ndef test_it():\n    assert (pkg.WHICH, dependency.X) == ('copy', 1)"
    root = folder({f"{source}/pkg/__init__.py": "WHICH = 'original'", "tests/test_a.py": test})
    site = make_venv(root / ".venv")
    (site / "dependency.py").write_text("X = 1")
    (site / "editable.pth").write_text(f"{root / source}\n")
    monkeypatch.setenv("CREW_SANDBOX", name)
    project = opened(root)
    assert (project.has_environment, project.own_python) == (True, root / ".venv/bin/python")
    edited = project.edited(os.path.normpath(f"{source}/pkg/__init__.py"), "WHICH = 'copy'")
    run = asyncio.run(run_tests(project.sandbox, edited, command="python -m pytest -q"))
    assert run.passed, run.output


@pytest.mark.parametrize(
    ("source", "installed", "known_by"),
    [
        ("lib/pkg.py", "pkg.py", "folder"),
        ("python/pkg/__init__.py", "pkg/__init__.py", "name"),
        ("lib/__init__.py", "pkg/__init__.py", "folder"),
    ],
)
def test_the_checkout_comes_before_an_installed_copy_of_the_project(folder, opened, source, installed, known_by):
    manifest = '[project]\nname = "my.pkg"' if known_by == "name" else ""
    root = folder({source: "print('old')", "pyproject.toml": manifest, "docs/other.py": "print('not this')"})
    site = make_venv(root / ".venv").relative_to(root)
    files = {
        installed: "print('old')",
        "my_pkg-1.dist-info/METADATA": "Name: my-pkg",
        "my_pkg-1.dist-info/RECORD": f"{installed},,",
        "my_pkg-1.dist-info/direct_url.json": f'{{"url": "{root.as_uri()}"}}' if known_by == "folder" else "",
        "other.py": "print('dependency')",
        "other-1.dist-info/METADATA": "Name: other",
        "other-1.dist-info/RECORD": "other.py,,",
    }
    folder({site / path: text for path, text in files.items()})
    project = opened(root)
    assert (
        project.output("python -c 'import pkg, other'", project.edited(source, "print('new')")) == "new\ndependency\n"
    )


def test_an_empty_folder_is_there_and_what_a_command_writes_in_it_is_kept(folder, opened):
    root = folder({"a.txt": "", "keys/.env": "dummy"})
    (root / "media/uploads").mkdir(parents=True)
    project = opened(root)
    for _ in range(2):
        assert project.output("find keys media; touch keys/a; rmdir media/uploads") == "keys\nmedia\nmedia/uploads\n"
    with closing(project.sandbox.open_checkout()) as checkout:
        _, effects = asyncio.run(checkout.run("touch media/uploads/a.py", project.tree))
    assert list(effects.files) == ["media/uploads/a.py"]
    assert project.output("ls media/uploads", project.tree.overlay(effects.files)) == "a.py\n"
    assert project.output("ls media/uploads") == ""


@pytest.mark.parametrize("place", ["project/venv", "elsewhere"])
def test_a_command_may_name_its_own_python(folder, opened, tmp_path, place):
    root = folder({"a.py": "import dependency"})
    (make_venv(tmp_path / place, "--copies") / "dependency.py").write_text("print('found')")
    command = f"{'venv' if 'venv' in place else tmp_path / place}/bin/python a.py"
    assert opened(root, command).output(command) == "found\n"


def test_an_environment_of_conda_is_used_without_its_settings(folder, opened, tmp_path):
    conda = tmp_path / "conda"
    for name, text in {"bin/python": "#!/bin/sh\necho conda", "conda-meta/history": "", ".condarc": "token"}.items():
        (file := conda / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        file.chmod(0o755)
    project = opened(folder({"a.py": ""}), f"{conda}/bin/python a.py")
    assert project.has_environment
    assert project.output("python") == "conda\n"
    assert project.sandbox.name == "none" or project.run(f"cat {conda}/.condarc").exit_code


def test_a_monorepo_has_its_environment_where_its_tests_run(folder, opened):
    root = folder({"backend/test_a.py": "import dependency", "frontend/node_modules/a/index.js": ""})
    (make_venv(root / "backend/.venv") / "dependency.py").write_text("print('found')")
    assert opened(root, folder="backend").output("cd backend && python test_a.py") == "found\n"


@pytest.mark.parametrize(("test_file", "expected"), [("a.test.js", True), ("test_a.py", False)])
def test_node_modules_is_an_environment_only_for_javascript(folder, opened, test_file, expected):
    assert opened(folder({test_file: "", "node_modules/a/index.js": ""})).has_environment is expected


@pytest.mark.parametrize("by_its_path", [False, True])
def test_a_program_of_the_users_is_usable_if_a_command_names_it(folder, opened, tmp_path, monkeypatch, by_its_path):
    script = '#!/bin/sh\ncat "$(dirname "$0")/../lib/greeting"'
    for name, text in {"bin/greet": script, "lib/greeting": "hello", "notes": "private"}.items():
        (file := tmp_path / "tool" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        file.chmod(0o755)
    greet = f"{tmp_path}/tool/bin/greet" if by_its_path else "greet"
    if not by_its_path:
        monkeypatch.setenv("PATH", f"{tmp_path}/tool/bin:{os.environ['PATH']}")
    root = folder({"a.txt": ""})
    assert opened(root).run(greet).exit_code == 127
    project = opened(root, f"cd . && MODE=1 {greet}")
    assert project.output(greet) == "hello"
    assert project.sandbox.name == "none" or project.run(f"cat {tmp_path}/tool/notes").exit_code


def test_the_settings_give_commands_their_variables_and_memory(folder, opened):
    settings = '[project]\nmemory = "3 GiB"\nvariables = {MODE = "it\'s $HOME", PYTHONPATH = "lib"}'
    project = opened(folder({"crewboard.toml": settings, "lib/helper.py": "print('found')"}))
    assert project.output('echo "$MODE"; ulimit -d; python -c "import helper"') == "it's $HOME\n3145728\nfound\n"
