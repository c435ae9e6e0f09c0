"""The lines in which one tree's Python code differs from another's, for the probe to watch."""

from difflib import SequenceMatcher

from .toolchain import toolchains
from .tree import Tree

Watched = dict[str, list[tuple[int, int]]]
"""Maps each file to the first and last line of each changed range."""

# They reach the probe in a variable, and a change of more than this is not worth watching line by line.
_MOST_STRETCHES = 400


def changed_lines(base: Tree, tree: Tree) -> Watched:
    python, watched = toolchains()["python"], {}
    for path, hashed in tree.hashes.items():
        if hashed != base.hashes.get(path) and path.endswith(".py") and not python.is_test(path):
            old, new = (each.text_or_empty(path).split("\n") for each in (base, tree))
            edits = SequenceMatcher(None, old, new).get_opcodes()
            watched[path] = [(first + 1, last) for kind, _, _, first, last in edits if kind != "equal" and first < last]
            if sum(len(stretches) + 1 for stretches in watched.values()) > _MOST_STRETCHES:
                return {}
    return watched
