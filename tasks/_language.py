"""Which programming language a request is for, and which human one it is in."""

import re
from collections import Counter
from pathlib import PurePosixPath
from typing import Any

from crewboard import Context, UsageError

# Names that are also ordinary words count only with their capital.
_PLAIN = (
    "python|javascript|node\\.?js|typescript|java|kotlin|scala|php|perl|golang|c\\+\\+|c#|f#|objective-c|haskell|ocaml"
    "|elixir|erlang|clojure|lisp|lua|fortran|cobol|matlab|verilog|systemverilog|vhdl|solidity|powershell|bash|zig"
)
_NAME = rf"(?P<name>(?i:{_PLAIN})|Go|Rust|Ruby|Swift|Dart|Julia|JS|rust|ruby)(?![A-Za-z+#])"
_ASKS = [
    re.compile(
        rf"(?i:\b(?:in|using|with)\s+(?:(?:plain|pure|modern|vanilla)\s+)?|用\s*){_NAME}(?!\s+(?:source|files?|code|format|style|logs?)\b)"
    ),
    re.compile(rf"(?i:^\s*(?:please\s+)?(?:(?:write|build|create|implement|make)\s+(?:me\s+)?)?(?:an?\s+)?){_NAME}"),
    re.compile(r"(?:\b[Ww]ritten in |用\s*)(?P<name>[CR])(?![A-Za-z+#])"),
    re.compile(r"(?:\ban? |^)(?P<name>[CR]) (?:program|function|library|module|script)\b"),
    re.compile(r"\b(?:program|function|library|module|script) in (?P<name>[CR])(?![A-Za-z+#])"),
]
_DENIED = re.compile(r"(?i)(?:\bnot|\bno|n't|never|不要?|别)\s*(?:\w+\s+){0,2}$")
_CHINESE = re.compile(r"[\u4e00-\u9fff]")
_JAPANESE = re.compile(r"[\u3040-\u30ff]")
_FILLER = {"build", "write", "make", "create", "implement", "function", "module", "class", "that", "with", "the", "and"}


def names_of(toolchain: Any) -> set[str]:
    return {name.lower() for name in (toolchain.name, toolchain.title, *toolchain.aliases)}


def language_of(context: Context) -> Any:
    """The toolchain for this run: the request's, or else the existing files', or else Python's."""
    toolchains = list(context.toolchains.values())
    prose = re.sub(r"```.*?```", " ", context.request, flags=re.DOTALL)
    added = "|".join(re.escape(name) for each in toolchains for name in sorted(names_of(each)))
    patterns = [*_ASKS, re.compile(rf"(?i)\bin (?P<name>{added})\b")]
    asked = [
        found["name"]
        for pattern in patterns
        for found in pattern.finditer(prose)
        if not _DENIED.search(prose[max(0, found.start() - 30) : found.start()])
    ]
    for name in asked:
        if known := [each for each in toolchains if name.lower() in names_of(each)]:
            return known[0]
    suffixes = Counter(PurePosixPath(path).suffix for path in context.paths())
    commonest = max(toolchains, key=lambda each: sum(suffixes[suffix] for suffix in each.extensions))
    if asked and not any(suffixes[suffix] for suffix in commonest.extensions):
        raise UsageError(
            f"the request is for {asked[0]}, and there is no toolchain to test that with",
            f"say {' or '.join(f'`in {each.title}`' for each in toolchains)}, or add a toolchain (docs/toolchains.md)",
        )
    return commonest


def is_chinese(text: str) -> bool:
    """Not for an English request that quotes a few characters."""
    characters = len(_CHINESE.findall(text))
    return characters > max(1, len(re.findall(r"[A-Za-z]{2,}", text))) and not _JAPANESE.search(text)


def shares_a_word(request: str, text: str) -> bool:
    """A loose test that a text is about the request. It holds if the request has no telling word."""
    stems = {word[:4] for word in re.findall(r"[^\W\d_]{3,}", request.lower()) if word not in _FILLER}
    stems = {stem for stem in stems if not _CHINESE.search(stem)} | set(_CHINESE.findall(request))
    return not stems or any(stem in text.lower() for stem in stems)
