"""Test ids, which are `FILE::GROUP::name` in every language, and the looser names by which people mean them."""

import re

_MAY_VARY = re.compile(r"/tmp/\S+|[\w.+-]*\d(?:[\w.+-]|:(?!:))*")
_PLACEHOLDER = re.compile(r"%[sdifjop#]|\$[\w.]+")
_CRITERION = re.compile(r"(?<![A-Za-z0-9])(?:C|(?<=_)c)(\d+)(?![a-z0-9])")


def file_of(test_id: str) -> str:
    return test_id.partition("::")[0]


def without_parameters(test_id: str) -> str:
    path, mark, name = test_id.partition("::")
    return path + mark + name.partition("[")[0] if path.endswith(".py") else test_id


def family(test_id: str) -> str:
    """Return the id without what may vary between runs, such as a uuid, an address or a time in a parameter."""
    if ".py::" in test_id:
        return without_parameters(test_id)
    path, mark, name = test_id.partition("::") if "::" in test_id else ("", "", test_id)
    return path + mark + _MAY_VARY.sub("#", name)


def is_meant_by(test_id: str, name: str) -> bool:
    """Tell whether a name stands for this test: its id, the end of it, or a file or group that holds it."""
    name = name.strip().removesuffix("()").replace(" > ", "::")
    for whole in {test_id, without_parameters(test_id)}:
        parts = whole.split("::")
        for wanted in (name.split("::"), name.split(".")[-2:] if "/" not in name else [name]):
            rest = iter(parts)
            if all(any(_is_named(part, each) for part in rest) for each in wanted):
                return True
        # Some runners print a test's groups and its name as one sentence.
        if " " in name and name in (" ".join(parts[start:]) for start in range(len(parts))):
            return True
    return False


def _is_named(part: str, name: str) -> bool:
    """Tell whether a name matches one part of a test id. A JavaScript title such as "adds %i" matches each row."""
    pieces = _PLACEHOLDER.split(name)
    is_a_row = len(pieces) > 1 and any(pieces) and re.fullmatch(".*".join(map(re.escape, pieces)), part, re.DOTALL)
    return part == name or part.endswith(f"/{name}") or bool(is_a_row)


def criteria_named(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(f"C{number}" for number in _CRITERION.findall(text)))
