import shutil

import pytest

pytestmark = [pytest.mark.toolchain, pytest.mark.skipif(not shutil.which("cargo"), reason="needs cargo")]

CRATE = {
    "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n',
    "src/lib.rs": """\
pub mod text;

/// ```
/// assert_eq!(calc::add(0, 0), 0);
/// ```
///
/// ```
/// assert_eq!(calc::add(1, 1), 2);
/// ```
pub fn add(a: i32, b: i32) -> i32 { a - b }

#[cfg(test)]
mod tests {
    #[test]
    fn wrong() { assert_eq!(super::add(1, 2), 3); }
    #[test]
    #[ignore]
    fn later() {}
}
""",
    "src/text/mod.rs": "mod case;\n",
    "src/text/case.rs": "#[cfg(test)]\nmod tests {\n    #[test]\n    #[should_panic]\n    fn panics() { panic!() } }",
    "tests/outer.rs": "#[test]\nfn fine() {}\n",
}
OUTCOMES = {
    "src/lib.rs::tests::wrong": "failed",
    "src/lib.rs::tests::later": "skipped",
    "src/text/case.rs::tests::panics": "passed",
    "tests/outer.rs::fine": "passed",
    "src/lib.rs::add (doc test)": "passed",
    "src/lib.rs::add (doc test) (2)": "failed",
}


def test_each_test_has_an_outcome_under_the_file_that_holds_it(tested, outcomes, message):
    files = {f"core/{path}": text for path, text in CRATE.items()}
    files["Makefile"] = "test:\n\tcd core && cargo test -q -- --nocapture\n\t@echo went on\n"
    run = tested(files, command="make test")
    assert outcomes(run) == {f"core/{name}": outcome for name, outcome in OUTCOMES.items()}
    assert (run.problem, run.output.endswith("went on\n")) == ("", True)
    assert "left: -1" in message(run, "core/src/lib.rs::tests::wrong")


def test_every_id_is_a_target(tested, outcomes):
    for name, outcome in OUTCOMES.items():
        assert outcomes(tested(CRATE, command="cargo test", targets=[name])) == {name: outcome}


def test_a_target_that_the_command_leaves_out_has_no_cases(tested):
    run = tested(CRATE, command="cargo test --lib", targets=["tests/outer.rs"])
    assert (run.cases, run.cause) == ((), "no tests")


def test_a_file_that_does_not_compile_hides_no_other(tested, outcomes, message):
    run = tested(CRATE | {"tests/new.rs": "#[test]\nfn mean() { calc::mean(); }\n"})
    assert (outcomes(run), run.problem) == (OUTCOMES | {"tests/new.rs": "error"}, "")
    assert "cannot find function `mean`" in message(run, "tests/new.rs")


def test_a_target_is_an_error_if_the_library_does_not_compile(tested, outcomes):
    run = tested(CRATE | {"src/text/case.rs": "fn f() -> i32 {}"}, targets=["tests/outer.rs::fine"])
    assert outcomes(run) == {"tests/outer.rs": "error"}
    assert "src/text/case.rs:1" in run.cases[0].message


def test_ids_in_a_workspace_start_at_its_root(tested, outcomes):
    files = {f"calc/{path}": text for path, text in CRATE.items()}
    files |= {
        "Cargo.toml": '[workspace]\nmembers = ["calc", "app"]\nresolver = "2"\n',
        "app/Cargo.toml": CRATE["Cargo.toml"].replace("calc", "app"),
        "app/src/main.rs": "fn main() { missing() }\n",
    }
    expected = {f"calc/{name}": outcome for name, outcome in OUTCOMES.items()} | {"app/src/main.rs": "error"}
    assert outcomes(tested(files, command="cargo test --workspace")) == expected


def test_code_that_ends_the_program_is_no_pass(tested):
    run = tested(
        CRATE | {"tests/outer.rs": "#[test]\nfn fine() { std::process::exit(0) }\n"}, targets=["tests/outer.rs"]
    )
    assert run.cause == "cut short"
