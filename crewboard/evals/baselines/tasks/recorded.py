"""Stands in for the tester with recorded tests, and for the arbiter with other patches for the same task."""

from collections.abc import Mapping, Sequence

from crewboard import Context

Files = Mapping[str, str | None]


def recorded_tests(
    context: Context, *, tests: Mapping[str, str] | None = None, witnesses: Sequence[Files] = ()
) -> None:
    """Write each test file that fails on the old code, unless it fails on the change and on all witnesses too."""
    assert context.given is not None
    change = {
        path: hashed and context.read(path, version=context.given) for path, hashed in context.given.files.items()
    }
    written = dict(tests or {})

    def passing(files: Files) -> set[str]:
        if not written:
            return set()
        ran = context.test(list(written), {**files, **written}, timeout=context.project.timeout)
        failing = {case.id.partition("::")[0] for case in ran.failures}
        return {case.id.partition("::")[0] for case in ran.cases if case.outcome == "passed"} - failing

    idle, disputed = passing({}), set(written) - passing(change)
    overruled = disputed - idle if witnesses else set()
    for witness in witnesses:
        overruled -= passing(witness) if overruled else set()
    for path, text in written.items():
        if path in idle | overruled:
            why = "it passes without the change" if path in idle else "no witness passes it"
            context.note(f"dropped test file {path}: {why}")
        else:
            context.write(path, text)
