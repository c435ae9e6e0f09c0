"""From a caller's arguments to a run's first message. All that can be refused is refused here."""

import os
import re
import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..board import Board, Journal
from ..board.board import REDACTED, SHORTEST_SECRET
from ..board.journal import content_hash
from ..board.messages import (
    Notice,
    Posted,
    Repository,
    Started,
)
from ..board.views import ending, last_settings
from ..definition import fill, load_crew_to_run, require_inputs
from ..definition.crew import Crew
from ..definition.loader import with_answers
from ..engine.new_project import stack_left_by
from ..errors import Mistake, UsageError
from ..settings import load_settings
from ..version import VERSION
from ..workspace import Tree, clean_path, read_project_settings, snapshot
from ..workspace.given_changes import Change, change_from_diff, change_since, head_of, require_usable
from .follow_up import files_left_by, history_of, tool_results_of
from .tokens import paths_with_tokens

LONGEST_REQUEST = 200_000


@dataclass(frozen=True)
class GivenChange:
    """Where the change is that a run is to judge: in the working tree since its `commit`, in a diff, or in `files`."""

    name: str
    """What an error calls it."""
    diff: bytes | None = None
    files: Mapping[str, bytes | None] | None = None


@dataclass(frozen=True)
class RunRequest:
    request: str
    crew: Crew
    inputs: Mapping[str, str] = field(default_factory=dict)
    seed: int = 0
    repo: Repository | None = None
    parent: Board | None = None
    given: GivenChange | None = None


def prepare(
    request: str,
    crew: str | Path | Crew | None = None,
    inputs: Mapping[str, str] | None = None,
    arbiter: str | None = None,
    seed: int = 0,
    repo: str | Path | None = None,
    test_command: str | None = None,
    setup_command: str | None = None,
    lint_command: str | None = None,
    given: GivenChange | None = None,
    trust: bool = False,
) -> RunRequest:
    values = {name: str(value) for name, value in (inputs or {}).items()}
    request = request.strip() or values.pop("request", "").strip()
    for text in (request, *values.values()):
        if len(text) > LONGEST_REQUEST:
            raise UsageError(
                f"a request or input may have {LONGEST_REQUEST:,} characters, and this has {len(text):,}",
                "put long material in files, and give their folder with --repo",
            )
    for secret in known_secrets():
        request = request.replace(secret, REDACTED)  # Before any of it becomes the name of a folder.
    if isinstance(crew, Crew) and arbiter:
        raise UsageError("a loaded crew has its arbiter already", "give `arbiter` to load_crew")
    if isinstance(crew, Crew):
        loaded = with_answers(crew, values, trust=trust)
    else:
        loaded = load_crew_to_run(crew or "software", arbiter=arbiter, trust=trust, inputs=values)
    if loaded.judges_a_change and not given:
        raise UsageError(f"the crew {loaded.name} judges a change that was made already", "run it with crew verify")
    if given and sorted(task.given for task in loaded.tasks.values() if task.given) != ["code", "tests"]:
        hint = "start yours with `use: verify`, or give it a task with `given: code` and one with `given: tests`"
        raise UsageError(f"the crew {loaded.name} cannot judge a change", hint)
    require_inputs(loaded, {**values, "request": request})
    for task in loaded.tasks.values():
        try:
            clean_path(fill(task.output_file or "none", {**loaded.inputs, **values, "request": request}))
        except Mistake as mistake:
            raise UsageError(f"the output_file of {task.name} cannot be written: {mistake}") from None
    commands = {"test_command": test_command, "setup_command": setup_command, "lint_command": lint_command}
    if repo is None and (flag := next((name for name, line in commands.items() if line), None)):
        raise UsageError(f"--{flag.replace('_', '-')} is for a run on existing code", "give its folder with --repo")
    if repo is not None and not Path(repo).is_dir():
        raise UsageError(f"{repo} is not a folder", "--repo takes the folder of an existing project")
    repository = None if repo is None else Repository.model_validate({"path": str(Path(repo).resolve()), **commands})
    return RunRequest(request, loaded, values, seed, repository, given=given)


def known_secrets(board: Board | None = None) -> list[str]:
    """List the keys that are set here, and in the folder where this board's run began."""
    began = {"folder": last_settings(board).get("folder")} if board else None
    return [secret for secret in load_settings({}, began).secrets() if len(secret) >= SHORTEST_SECRET]


def follow_on(
    request: str,
    parent: Board,
    crew: str | Path | Crew | None,
    inputs: Mapping[str, str] | None,
    arbiter: str | None,
    seed: int,
    trust: bool = False,
) -> RunRequest:
    started, ended = parent.started, ending(parent)
    if ended is None or not ended.files:
        raise UsageError(f"the run {started.run} has no result to build on", f"crew resume {started.run}")
    if not request.strip():
        raise UsageError("the request is empty", 'say what should change: crew revise "..."')
    recorded = Crew.model_validate(started.crew)
    chosen = crew or (recorded.source or recorded.name if arbiter else recorded)
    if recorded.judges_a_change:
        chosen = crew or "software"
    run_request = prepare(request, chosen, {**started.inputs, **(inputs or {})}, arbiter, seed, trust=trust)
    return replace(run_request, repo=started.repo, parent=parent)


def new_id(run_request: RunRequest) -> str:
    words = "-".join(re.findall(r"[a-z0-9]+", run_request.request[:200].lower())[:4])[:32].strip("-")
    name = re.sub(r"[^a-z0-9]+", "-", run_request.crew.name.lower())[:32].strip("-")
    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{words or name or 'run'}-{secrets.token_hex(3)}"


def new_folder(out: Path, run_request: RunRequest) -> Path:
    folder = out / new_id(run_request)
    try:
        folder.mkdir(parents=True)
    except OSError as error:
        raise UsageError(f"cannot write in {out}: {error.strerror}", "choose another folder with --out") from None
    return folder


def begin(run_request: RunRequest, run: str, journal: Journal, out: Path | None = None) -> list[Posted]:
    """Put the files that a run starts from in its journal, and return its first messages."""
    repo, parent = run_request.repo, run_request.parent
    notices = [Notice(topic="crew", text=text) for text in run_request.crew.notices]
    notices += [Notice(topic="crew", text=text, warning=True) for text in run_request.crew.warnings]
    base, change = Tree(journal, {}), None
    if parent:
        base = files_left_by(parent, journal)
    elif repo:
        left_out: list[str] = []
        runs = os.path.relpath(out.resolve(), repo.path) if out else ""
        base = snapshot(repo.path, journal, lambda path, why: left_out.append(f"{path} ({why})"), known_secrets(), runs)
        repo = base.describe(repo).model_copy(update={"head": head_of(Path(repo.path))})
        if run_request.given:
            change = _read_change(run_request.given, repo, base)
            base = change.before
            # Git may ignore the diff's own file, and what is ignored is copied into every checkout.
            if (own := os.path.relpath(Path(run_request.given.name).resolve(), repo.path)) in repo.ignored:
                repo = repo.model_copy(update={"withheld": (*repo.withheld, own)})
            told = "The change to {} was not judged: it is a link, or may hold secrets"
            notices += [Notice(topic="repo", text=told.format(path), warning=True) for path in change.unjudged]
        read_project_settings(repo.path, base)  # Bad settings are refused before the run is on the record.
        if left_out:
            more = f", and {len(left_out) - 10} more" * (len(left_out) > 10)
            notices.append(Notice(topic="repo", text=f"Left out of the copy: {', '.join(left_out[:10])}{more}"))
    changed = Tree(journal, {path: hashed for path, hashed in (change.files if change else {}).items() if hashed})
    with_tokens = tuple(dict.fromkeys(paths_with_tokens(base) + paths_with_tokens(changed)))
    repo = repo and repo.model_copy(update={"with_tokens": with_tokens})
    started = Started(
        run=run,
        version=VERSION,
        request=run_request.request,
        inputs=dict(run_request.inputs),
        crew=run_request.crew.model_dump(mode="json"),
        seed=run_request.seed,
        base=dict(base.hashes),
        modes=dict(base.modes),
        repo=repo,
        parent=parent.started.run if parent else None,
        history=history_of(parent) if parent else "",
        earlier_results=tool_results_of(parent) if parent else (),
        stack=stack_left_by(parent) if parent else None,
        change=change.files if change else None,
    )
    return [started, *notices]


def _read_change(given: GivenChange, repo: Repository, now: Tree) -> Change:
    if given.files is not None:
        change = Change(now, {path: None if new is None else now.store_bytes(new) for path, new in given.files.items()})
    elif given.diff is None:
        change = change_since(Path(repo.path), now, repo.commit, known_secrets())
    else:
        # The diff's own file may lie in the project, where the tester would find it.
        own = content_hash(given.diff)
        copies = [path for path, hashed in now.hashes.items() if hashed == own and given.diff.strip()]
        before = now.overlay(dict.fromkeys(copies))
        change = change_from_diff(before, given.diff, given.name, known_secrets(), Path(repo.path))
    require_usable(change, given.name if given.diff is None else f"in {given.name}")
    return change
