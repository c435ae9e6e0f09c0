"""A copy of the user's repository, without what git ignores and without their secrets."""

import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from fnmatch import translate
from pathlib import Path

from pathspec import GitIgnoreSpec

from ..board import Journal
from ..board.journal import FILE_NAME
from ..errors import UsageError
from .tree import Tree

MAX_COPIED_BYTES = 20_000_000
MAX_COPIED_FILES = 100_000

_NEVER = {".git", ".hg", ".svn", "node_modules", "__pycache__", ".tox", ".nox", ".DS_Store"}
_NEVER |= {".pytest_cache", ".mypy_cache", ".ruff_cache"}
_GENERATED_FOLDER = ("pyvenv.cfg", "conda-meta", FILE_NAME)
_SECRET_NAMES = (
    *(".env", ".env.*", ".env-*", "*.env", ".envrc", ".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".htpasswd"),
    *(".git-credentials", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "*.key", "*.p12", "*.pfx", "*.jks", "*.ppk"),
    *("*.keystore", "*.kdbx", "*.tfvars", "*.tfstate", "*.tfstate.*", "kubeconfig", "credentials", ".secrets*"),
    *(
        f"{stem}.{kind}"
        for stem in ("secret", "secrets", "credentials")
        for kind in ("json", "y*ml", "toml", "ini", "txt")
    ),
    *("client_secret*.json", "service[-_]account*.json"),
)
_SECRET_NAME = re.compile("|".join(map(translate, _SECRET_NAMES)), re.IGNORECASE)
_SECRET_FOLDERS = {".ssh", ".aws", ".gnupg", ".kube", ".secrets"}
_EXAMPLE = re.compile(r"\b(example|sample|template|dist)\b")
_PRIVATE_KEY = re.compile(rb'^-----BEGIN [A-Z ]*PRIVATE KEY|"private_key": *"-----BEGIN', re.MULTILINE)
_PUBLIC_PEM = re.compile(rb"-----BEGIN (CERTIFICATE|[A-Z ]*PUBLIC KEY)")
# Code that holds a key, such as a test, stays: without it the project would not run.
_CODE = (".py", ".js", ".mjs", ".cjs", ".ts", ".go", ".rs", ".java", ".rb", ".md", ".rst")

Rules = list[tuple[str, GitIgnoreSpec]]
"""Each ignore file's patterns with the folder that they are relative to, outermost first."""


def snapshot(
    folder: Path | str, journal: Journal, left_out: Callable[[str, str], object] | None = None, keys: Iterable[str] = ()
) -> Tree:
    """Journal a folder's files and modes. `left_out` hears the path and the reason for any that git would have kept.

    A link to something else in the copy becomes a copy of it. Any other link is left out, and so is
    a file that holds one of `keys`.
    """
    root = Path(folder).resolve()
    if not root.is_dir():
        raise UsageError(f"{folder} is not a folder", "give the folder of the repository")
    walk = _Walk(root, left_out or (lambda *_: None), keys)
    digests = journal.put(walk.contents(f"{root}/", _outer_rules(root)))
    hashes, modes = dict(zip(walk.modes, digests, strict=True)), walk.modes
    real = list(hashes)
    for link in walk.links:
        target = os.path.relpath(os.path.realpath(root / link), root)
        sources = [target] if target in hashes else [path for path in real if path.startswith(f"{target}/")]
        if not sources or link.startswith(f"{target}/"):
            walk.left_out(link, "it links to something outside the copy")
            continue
        for source in sources:
            alias = link + source.removeprefix(target)
            hashes[alias], modes[alias] = hashes[source], modes[source]
    return Tree(journal, hashes, modes)


class _Walk:
    def __init__(self, root: Path, left_out: Callable[[str, str], object], keys: Iterable[str]) -> None:
        self._keys = [key.encode() for key in keys]
        self.modes: dict[str, int] = {}
        self.links: list[str] = []
        self.left_out = left_out
        self._root = f"{root}/"

    def contents(self, folder: str, rules: Rules) -> Iterator[bytes]:
        """Each file's content, while `modes` gathers the paths in the same order."""
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            if folder == self._root:
                raise UsageError(f"cannot read {folder}: {error.strerror}", "check its permissions") from error
            self.left_out(folder.removeprefix(self._root), "it cannot be read")
            return
        names = {entry.name for entry in entries}
        if folder != self._root and not names.isdisjoint(_GENERATED_FOLDER):
            return
        if ".gitignore" in names:
            rules = rules + _rules(Path(folder, ".gitignore"), folder)
        for entry in entries:
            path, is_folder = entry.path.removeprefix(self._root), entry.is_dir(follow_symlinks=False)
            readable = (entry.path + "/" * is_folder).encode(errors="replace").decode()
            if entry.name in _NEVER or _ignored(readable, rules):
                continue
            if path.encode(errors="replace").decode() != path:
                self.left_out(ascii(path), "its name is not UTF-8")
            elif entry.name in _SECRET_FOLDERS if is_folder else _is_secret_name(entry.name):
                self.left_out(path, "it may hold secrets")
            elif is_folder:
                yield from self.contents(entry.path + "/", rules)
            elif entry.is_symlink():
                self.links.append(path)
            elif entry.is_file():
                yield from self._content(entry, path)

    def _content(self, entry: os.DirEntry[str], path: str) -> Iterator[bytes]:
        if len(self.modes) >= MAX_COPIED_FILES:
            raise UsageError(
                f"{self._root} has more than {MAX_COPIED_FILES:,} files",
                "give a smaller folder, or add to its .gitignore",
            )
        try:
            if (status := entry.stat()).st_size > MAX_COPIED_BYTES:
                self.left_out(path, f"it is larger than {MAX_COPIED_BYTES // 10**6} MB")
                return
            with os.fdopen(os.open(entry.path, os.O_RDONLY | os.O_NOFOLLOW), "rb", buffering=0) as file:
                content = file.read()
        except OSError:
            self.left_out(path, "it cannot be read")
            return
        private = b"PRIVATE KEY" in content and not path.endswith(_CODE) and _PRIVATE_KEY.search(content)
        has_key = private or any(key in content for key in self._keys)
        if has_key or (path.endswith(".pem") and not _PUBLIC_PEM.search(content)):
            self.left_out(path, "it may hold secrets")
            return
        self.modes[path] = stat.S_IMODE(status.st_mode)
        yield content


def _is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.match(name)) and not _EXAMPLE.search(name)


def _rules(file: Path, folder: str) -> Rules:
    try:
        lines = [] if file.is_symlink() else file.read_text("utf-8-sig", "replace").splitlines()
    except OSError:
        return []
    return [(folder, GitIgnoreSpec.from_lines(list(filter(_is_pattern, lines))))]


def _is_pattern(line: str) -> bool:
    """Git too passes over a line that it cannot read."""
    try:
        GitIgnoreSpec.from_lines([line], backend="simple")
    except (ValueError, re.error):
        return False
    return True


def _outer_rules(root: Path) -> Rules:
    """The rules of the git repository that the folder is, or is part of, unless they ignore the folder itself."""
    top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), None)
    if top is None:
        return []
    rules = _rules(top / ".git/info/exclude", f"{top}/")
    for folder in reversed(root.parents):
        if folder.is_relative_to(top):
            rules += _rules(folder / ".gitignore", f"{folder}/")
    return [] if root != top and _ignored(f"{root}/", rules) else rules


def _ignored(path: str, rules: Rules) -> bool:
    for folder, spec in reversed(rules):
        if (verdict := spec.check_file(path.removeprefix(folder)).include) is not None:
            return verdict
    return False
