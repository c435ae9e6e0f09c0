"""From the arguments of `verify` to the request for its run."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from ..definition.crew import Crew
from ..errors import UsageError
from ..workspace.given_changes import find_base, messages_since
from .starting import LONGEST_REQUEST, GivenChange, RunRequest, prepare


def prepare_verification(
    request: str,
    *,
    repo: str | Path | None = None,
    base: str | None = None,
    diff: str | Path | bytes | None = None,
    no_model: bool = False,
    crew: str | Path | Crew | None = None,
    **work: Any,
) -> RunRequest:
    """Build the request for a run that judges a change.

    `diff` is a file or its content, and `work` holds the other arguments of `prepare`.
    """
    root = Path(repo or ".").resolve()
    if not root.is_dir():
        raise UsageError(f"{repo} is not a folder", "--repo takes the folder of an existing project")
    if base is not None and diff is not None:
        raise UsageError("--base and --diff each name the change", "give only one of them")
    commit = find_base(root, base) if diff is None else None
    if diff is None:
        given = GivenChange(f"since {base}" if base else "that is not committed")
    else:
        given = GivenChange("the diff", diff) if isinstance(diff, bytes) else GivenChange(str(diff), _read(Path(diff)))
    if commit and not request.strip():
        request = messages_since(root, commit)[:LONGEST_REQUEST]
    run_request = prepare(
        request, crew or ("verify-no-model" if no_model else "verify"), repo=root, given=given, **work
    )
    if no_model and run_request.crew.has_agents:
        raise UsageError(f"the crew {run_request.crew.name} needs a model", "start yours with `use: verify-no-model`")
    assert run_request.repo is not None
    return replace(run_request, repo=run_request.repo.model_copy(update={"commit": commit}))


def _read(file: Path) -> bytes:
    try:
        return file.expanduser().read_bytes()
    except OSError as error:
        raise UsageError(f"cannot read {file}: {error.strerror}", "--diff takes a file with a unified diff") from None
