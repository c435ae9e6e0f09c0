"""One task's commands in the sandbox: experiments on a scratch checkout, and the shell in one that lasts."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from ..board import digest
from ..board.messages import Opened, ToolCall
from ..plugin import Ran, TestRun
from ..workspace import Checkout, Repetition, Sandbox, Tree, changed_lines, run_tests
from .files import TaskFiles
from .run import Run

_MOST_PATHS_NAMED = 12
_RUNNER = "runner"


class TaskCommands:
    """This class runs one task's commands and tests in the sandbox.

    `gate` is the number of the gate that these commands are for, if any. `most_seconds` limits any run of tests.
    """

    def __init__(
        self,
        run: Run,
        task: str,
        files: TaskFiles,
        sandbox: Callable[[], Sandbox],
        gate: int | None = None,
        most_seconds: float = math.inf,
    ) -> None:
        self._run, self._task, self._files, self._sandbox = run, task, files, sandbox
        self._gate, self._most_seconds = gate, most_seconds
        self._checkout: Checkout | None = None
        self._checked_out_in: Sandbox | None = None

    def run(self, command: str | Sequence[str], tree: Tree, timeout: float, whole_output: bool) -> Ran:
        reveal = self._run.board.masks.reveal
        words = reveal(command) if isinstance(command, str) else list(map(reveal, command))
        sandbox = _with_cache_mode(self._sandbox(), is_final=self._gate is not None)
        return self._masked(self._run.wait(sandbox.run(words, tree, timeout=timeout, whole_output=whole_output)))

    def test(
        self,
        command: str | None,
        tree: Tree,
        targets: Sequence[str],
        timeout: float,
        repetition: Repetition | None = None,
        *,
        watch: bool = False,
    ) -> TestRun:
        """Run tests, or reuse the result of an identical run. Only the gate repeats one, on the files to deliver.

        A change that the run was given cannot be revised, so the first run of its whole suite is made as the gate's.
        """
        run, sandbox, timeout = self._run, self._sandbox(), min(timeout, self._most_seconds)
        is_given = not targets and run.changed is not None and tree.hashes == run.changed.hashes
        gate = self._gate if tree is self._files.tree and not (is_given or repetition) else None
        files, watch = digest(dict(tree.hashes)), watch and gate is None and not repetition

        def test() -> TestRun:
            chosen = _with_cache_mode(sandbox, is_final=is_given or gate is not None)
            watched = changed_lines(run.base, tree) if watch else None
            options: dict[str, Any] = {"command": command, "targets": targets, "timeout": timeout}
            ran = run.wait(run_tests(chosen, tree, **options, repetition=repetition, watched=watched))
            run.board.masks.learn_from_output(ran.output)
            return ran

        experiment = (command, files, self._most_seconds, gate, repetition, *targets)
        return run.once(("test", id(sandbox), *experiment), lambda: run.test_runs.result(experiment, test))

    def shell(self, command: str, timeout: float, turn: str, *, before: bool = False) -> Ran:
        was_resumed = self._checkout is None and self._ran_before_a_stop(turn)
        if (sandbox := self._sandbox()) is not self._checked_out_in:  # A manifest may have gained a package.
            self.end_turn()
        if self._checkout is None:
            self._checkout, self._checked_out_in = (
                replace(sandbox, warm=f"turn of {self._task}").open_checkout(),
                sandbox,
            )
        files, timeout = self._files, max(timeout, self._run.project.settings.timeout or 0)
        line = self._run.board.masks.reveal(command)
        tree = files.before_the_run() if before else files.tree
        ran, effects = self._run.wait(self._checkout.run(line, tree, timeout=timeout))
        # An edit of the old code must not find its way into the new.
        made = {path: hashed for path, hashed in effects.files.items() if not (before and files.is_changed(path))}
        files.changes.update(made)
        submits = bool(self._run.graph[self._task].writes) and turn.startswith(f"{self._task}/")
        changed = files.changes.snapshot()
        kept = [path for path in effects.files if path in changed and submits]
        foreign = {path: why for path in kept if (why := files.refusal(path))}
        told = [
            "The run was resumed in a new checkout. Your edits are there, but not ignored files or $HOME."
            * was_resumed,
            _listed("Changed:", [f"{path}{'' if hashed else ' (removed)'}" for path, hashed in effects.files.items()]),
            _listed("Not yours, so undone when your turn ends:", list(foreign)),
            *list(foreign.values())[:1],
            _listed("Undone:", [f"{path} ({why})" for path, why in effects.refused.items()]),
        ]
        output = "\n".join(filter(None, [ran.output.rstrip(), *(f"[{line}]" for line in told if line)]))
        return self._masked(replace(ran, output=output))

    def end_turn(self) -> None:
        if self._checkout:
            self._checkout.close()
            self._checkout = None

    def _ran_before_a_stop(self, turn: str) -> bool:
        board = self._run.board
        opened = max((each.id for each in board.all(Opened)), default=0)
        calls = (each for each in board.all(ToolCall) if each.tool == "shell" and each.id < opened)
        return any(call.key.startswith(f"{turn}/") for call in calls)

    def _masked(self, ran: Ran) -> Ran:
        masks = self._run.board.masks
        masks.learn_from_output(ran.output)
        return replace(ran, output=masks.hide(ran.output))


def _with_cache_mode(sandbox: Sandbox, *, is_final: bool) -> Sandbox:
    """Choose the sandbox's cache mode. A final run trusts no compiler's cache, and any other reuses it."""
    return replace(sandbox, verified=True) if is_final else replace(sandbox, warm=_RUNNER)


def _listed(label: str, items: list[str]) -> str:
    more = f", and {len(items) - _MOST_PATHS_NAMED} more" if len(items) > _MOST_PATHS_NAMED else ""
    return f"{label} {', '.join(items[:_MOST_PATHS_NAMED])}{more}" if items else ""
