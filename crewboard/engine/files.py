"""The files as one task sees them, its changes to them, and which of those changes are its own to submit."""

from collections.abc import Collection, Mapping

from ..board.messages import Submission
from ..errors import Mistake, Trespass
from ..plugin import Changes
from ..workspace import ChangedFiles, Tree, clean_path
from ..workspace.test_blocks import test_blocks, with_tests_of
from .graph import review_tests
from .run import Run


class TaskFiles:
    """This class holds the files that one task sees, and its changes to them.

    Text that leaves here has the project's tokens masked, and text that comes in has them put back.
    """

    def __init__(self, run: Run, task: str, outputs: Mapping[str, Submission]) -> None:
        self._run, self._task, self._masks = run, task, run.board.masks
        self._outputs = dict(outputs)
        self.beneath = run.tree({name: output for name, output in outputs.items() if name != task})
        """The visible files without this task's work."""
        self.changes = ChangedFiles(self.beneath.hashes)
        """A shell command may change paths that are not the task's."""
        self._extra: dict[str, str] = {}
        self._cached_tree: tuple[dict[str, str | None], Tree] | None = None
        if own := outputs.get(task):
            whole = run.tree(outputs)
            self.changes.reset({path: whole.hashes.get(path) for path in own.files})

    @property
    def tree(self) -> Tree:
        # Laying over costs as much as the repository is large, and a search reads every file.
        changes = self.changes.snapshot()
        if self._cached_tree is None or self._cached_tree[0] != changes:
            self._cached_tree = changes, self.beneath.overlay(changes | self._extra)
        return self._cached_tree[1]

    def read(self, path: str, tree: Tree) -> str:
        path = self._located(path, tree)
        if path not in tree:
            raise Mistake(f"There is no file {path}.")
        return self._masks.hide(tree.text(path))

    def write(self, path: str, content: str | None) -> None:
        try:
            path = self._located(path, self.tree)
        except Mistake as mistake:
            raise Trespass(str(mistake)) from None
        if "\0" in (content or ""):
            raise Mistake(f"{path} would hold a NUL character. Only text can be written.")
        text = None if content is None else self._masks.reveal(self._run.board.without_keys(content))
        self._require_own(path, text)
        self._change({path: None if text is None else self.tree.store(path, text)})

    def move(self, path: str, to: str) -> None:
        """Rename a file of any kind, or with an empty `to` remove it."""
        path = self._located(path, self.tree)
        if path not in self.tree:
            raise Mistake(f"There is no file {path}.")
        self._require_own(path, None)
        if not to:
            return self._change({path: None})
        if (to := clean_path(to)) in self.tree:
            raise Mistake(f"{to} exists already. Remove it first, or choose another name.")
        self._require_own(to, self.tree.text_or_empty(path))
        self._change({path: None, to: self.tree.hashes[path]})

    def refusal(self, path: str) -> str:
        """Say why the change to this path cannot be submitted whole, or nothing if it can."""
        try:
            self._require_own(path, self.tree.text_or_empty(path) if path in self.tree else None)
        except Mistake as mistake:
            return str(mistake)
        return ""

    def own(self) -> dict[str, str | None]:
        """Return the submission: the task's own changes, as differences from the files that the run began with."""
        base, scopes = self._run.base, self._run.scopes()
        files: dict[str, str | None] = {}
        for path, hashed in sorted(self.changes.snapshot().items()):
            if hashed and scopes.tests_owner(path):
                original, text = base.text_or_empty(path), self.tree.text_or_empty(path)
                if scopes.tests_owner(path) == self._task:
                    kept = with_tests_of(path, original, text)
                else:
                    kept = with_tests_of(path, text, original) if scopes.owner(path) == self._task else original
                if kept != original:
                    files[path] = base.store(path, kept)
            elif not self.refusal(path) and hashed != base.hashes.get(path):
                files[path] = hashed
        return files

    def undo_foreign_changes(self) -> list[str]:
        """Keep only what is the task's own, and name the files in which anything else was changed."""
        foreign = [path for path in sorted(self.changes.snapshot()) if self.refusal(path)]
        if foreign:
            own = Submission(task=self._task, files=self.own())
            whole = self._run.tree({**self._outputs, self._task: own})
            self.changes.update({path: whole.hashes.get(path) for path in foreign})
        return foreign

    def show(self, path: str, text: str) -> None:
        """Make visible a file that is no task's output."""
        self._extra[path] = self.beneath.store(path, self._masks.reveal(text))
        self._cached_tree = None

    def with_changes(self, changes: Changes | None, without: Collection[str] = ()) -> Tree:
        """Return the tree for an experiment. Another version of some code leaves the tests in its file as they are."""
        tree, stored = self.tree, {}
        if without:
            is_given = self._run.graph[self._task].task.given
            outputs = self._outputs | ({} if is_given else {self._task: Submission(files=self.own())})
            # No test would run without what the runner supplies.
            kept = {name: each for name, each in outputs.items() if name not in without or self._run.fills_in(name)}
            tree = self._run.tree(kept)
        for name, given in (changes or {}).items():
            path, text = self._located(name, tree), given and self._masks.reveal(given)
            if text and test_blocks(path, text) == test_blocks(path, self._run.base.text_or_empty(path)):
                text = with_tests_of(path, text, tree.text_or_empty(path))
            stored[path] = None if text is None else tree.store(path, text)
        return tree.overlay(stored) if stored else tree

    def is_changed(self, path: str) -> bool:
        """Tell whether the visible work, as it was submitted, changes this file."""
        return any(path in output.files for output in self._outputs.values())

    def before_the_run(self) -> Tree:
        """Return the files that the run began with, and beside them those that this turn has made."""
        changes = self.changes.snapshot() | self._extra
        made = {path: hashed for path, hashed in changes.items() if not self.is_changed(path)}
        return self._run.base.overlay(made)

    def _located(self, path: str, tree: Tree) -> str:
        return path if path in tree or path in self._run.base else tree.resolve(clean_path(path))

    def _require_own(self, path: str, text: str | None) -> None:
        run = self._run
        if path in (run.board.started.change or ()):
            raise Trespass(f"You may not write {path}: the change that is being judged has it. Use another file.")
        try:
            run.scopes().permit(self._task, path, text, self.beneath)
        except Mistake as mistake:
            raise Trespass(str(mistake)) from None
        if any(path == each.subject for name in run.graph for each in review_tests(run.state, name)):
            raise Trespass(f"You may not change {path}: it is a reviewer's test.")

    def _change(self, changed: Mapping[str, str | None]) -> None:
        # A clash with a file that this task cannot see would otherwise surface only at delivery.
        self._run.tree(self._run.outputs(self._run.graph)).overlay({**self.changes.snapshot(), **changed})
        self.changes.update(changed)
