"""A checkout serves one command after another, and each still sees exactly its own project."""

import asyncio
import shutil
from dataclasses import replace

import pytest

FILE, BUILT = "lib/part0/file0.txt", "out/built.txt"
FILES = {f"lib/part{n % 4}/file{n}.txt": f"text {n}" for n in range(8)}
FILES |= {"docs/a.md": "a", "top": "t", ".gitignore": "out/", BUILT: "built"}


def output(sandbox, command, tree):
    ran = asyncio.run(sandbox.run(command, tree))
    assert ran.exit_code == 0, ran.output
    return ran.output


def contents(sandbox, tree):
    entries = "find . -type f -printf '%p %m %n\\n' -o -printf '%p %y %m\\n' | sort"
    return output(sandbox, f"{entries}; grep -r '' . | sort; cd ..; ls -A tmp cache report", tree)


def fresh(project):
    return replace(project.sandbox, pool=None)


def test_untouched_files_are_not_written_again(folder, opened):
    project = opened(folder(FILES))
    assert len({project.output(f"stat -c '%i %z' {FILE} {BUILT}") for _ in range(2)}) == 1


@pytest.mark.parametrize(
    "command",
    [
        f"for f in {FILE} {BUILT}; do cp -p $f then; printf TEXT | dd of=$f conv=notrunc; touch -r then $f; done",
        "touch lib/part1/conftest.py new out/more $HOME/.profile ../cache/x ../report/x; mkdir lib/empty",
        f"rm -r {FILE} top out; mv docs lib/part2",
        "mv lib moved; ln -s moved lib; mkfifo pipe",
        f"chmod 700 {FILE} lib/part3; chmod 0 docs",
        f"ln {FILE} linked; ln {BUILT} $HOME/linked; true",
    ],
)
def test_nothing_that_a_command_changes_reaches_the_next(folder, opened, command):
    project = opened(folder(FILES))
    project.output(command)
    assert contents(project.sandbox, project.tree) == contents(fresh(project), project.tree)


def test_the_next_tree_may_differ_in_any_way(folder, opened, tree):
    project = opened(folder(FILES))
    project.output("true", tree(FILES | {"lib/gone/deep/x": "x", "lib/name": "a file"}))
    others = {path: text for path, text in FILES.items() if path not in ("docs/a.md", BUILT)}
    others |= {FILE: "changed", "docs": "now a file", "lib/name/inside": "now a folder"}
    wanted = tree(others, {"lib/part1/file1.txt": 0o755})
    assert contents(project.sandbox, wanted) == contents(fresh(project), wanted)


def test_the_gate_notices_a_write_that_moved_no_time(folder, opened):
    project = opened(folder(FILES))
    scribble = (
        "import mmap, sys\nfor name in sys.argv[1:]:\n f = open(name, 'r+b'); m = mmap.mmap(f.fileno(), 0); m[0] = m[1]"
    )
    project.output(["python", "-c", scribble, FILE, BUILT])
    assert output(replace(project.sandbox, verified=True), f"cat {FILE} {BUILT}", project.tree) == "text 0built"


def test_a_cache_lasts_for_its_own_name_only_and_never_reaches_the_gate(folder, opened):
    project = opened(folder(FILES))

    def leave(mark, **options):
        return output(replace(project.sandbox, **options), f"ls ../cache; touch ../cache/{mark}", project.tree).split()

    assert leave("a", warm="dev") == leave("b", warm="tests") == leave("c") == []
    assert leave("d", warm="dev", verified=True) == []
    assert (leave("e", warm="dev"), leave("f", warm="tests")) == (["a"], ["b"])


def test_a_restored_file_is_newer_than_what_was_built_from_its_other_version(folder, opened):
    project = opened(folder(FILES))
    warm = replace(project.sandbox, warm="runner")
    output(warm, "touch ../cache/build; sleep 0.02", project.edited(FILE, "a mutant"))
    assert output(warm, "find . -type f -newer ../cache/build", project.tree) == f"./{FILE}\n"


def test_a_cache_is_dropped_when_an_ignored_file_comes_back_with_its_old_time(folder, opened):
    project = opened(folder(FILES))
    warm = replace(project.sandbox, warm="runner")
    output(warm, f"echo other > {BUILT}; cp {BUILT} ../cache", project.tree)
    assert output(warm, f"ls ../cache; cat {BUILT}", project.tree) == "built"


@pytest.mark.toolchain
@pytest.mark.skipif(not shutil.which("cargo"), reason="cargo is not installed")
def test_cargo_builds_each_version_of_a_file_and_an_unchanged_one_only_once(folder, opened):
    manifest = '[package]\nname = "say"\nversion = "0.1.0"\nedition = "2021"\n'
    main = 'fn main() { println!("said WORD"); }'
    project = opened(folder({"Cargo.toml": manifest, "src/main.rs": main.replace("WORD", "old")}), "cargo run")
    warm, changed = replace(project.sandbox, warm="runner"), project.edited("src/main.rs", main.replace("WORD", "new"))
    runs = [output(warm, "cargo run --offline", tree) for tree in (project.tree, changed, project.tree, project.tree)]
    assert [run.split()[-1] for run in runs] == ["old", "new", "old", "old"]
    assert ["Compiling" in run for run in runs] == [True, True, True, False]
