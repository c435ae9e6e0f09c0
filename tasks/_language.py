"""Which programming language a request is for, and which human one it is in."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any

from crewboard import Context, UsageError

from ._files import original_paths
from ._plan import spec_of

# Names that are also ordinary words count only with their capital.
_PLAIN = (
    "python|javascript|node\\.?js|typescript|java|kotlin|scala|php|perl|golang|c\\+\\+|c#|f#|objective-c|haskell|ocaml"
    "|elixir|erlang|clojure|lisp|lua|fortran|cobol|matlab|verilog|systemverilog|vhdl|solidity|powershell|bash|zig"
)
_NAME = rf"(?P<name>(?i:{_PLAIN})|Go|Rust|Ruby|Swift|Dart|Julia|JS|rust|ruby)(?![A-Za-z+#])"
_LETTER = r"(?P<name>[CR])(?:89|99|11|17)?(?![A-Za-z0-9+#])"
_CLAUSE_ENDS = r"(?=\s*(?:$|[,;:\n(]|\.(?:\s|$)|(?:that|which|with|using|please)\b))"
# After these, the language is what the program works on or takes after, or the name is of something else.
_AS_SUBJECT = (
    r"(?!(?i:'s|[- ](?:style|like|compatible)\b|\s+(?:source|files?|code|format|logs?|syntax|notation|strings?"
    r"|identifiers?|comments?|stack ?traces?|interpreter|lexer|tokeni[sz]er|parser|compiler|highlighter|minifier"
    r"|class file|front-? ?end|board|game|sets?|fractal|scor\w+|through|over)\b))"
)
_ASKS = [
    re.compile(pattern)
    for pattern in (
        rf"(?i:\b(?:in|using|use|with|language:)\s+(?:(?:plain|pure|modern|vanilla)\s+)?|用\s*){_NAME}{_AS_SUBJECT}",
        rf"(?i:^\s*(?:please\s+)?(?:port|rewrite|(?:translate|convert) (?:this|my))\b.*?\b(?:in)?to ){_NAME}",
        r"(?i:^\s*(?:please\s+)?(?:(?:write|build|create|implement|make)\s+(?:me\s+)?)?(?:an?\s+)?)"
        rf"{_NAME}{_AS_SUBJECT}",
        rf"(?:\b[Ww]ritten in |用\s*|\b(?:program|function|library|module|script) in ){_LETTER}",
        rf"(?:\ban? |^){_LETTER} (?:program|function|library|module|script)\b",
        r"(?i)(?:用\s*(?=go\s*[写实语])|(?<![a-z])(?=(?:go|c|r)\s*语言))(?P<name>go|c|r)",
        rf"\bin (?P<name>go){_CLAUSE_ENDS}",
    )
]
# A lone C is a language only in a request that has no other use for such letters.
_IN_C = re.compile(rf"\b(?:in|using) {_LETTER}{_CLAUSE_ENDS}")
_OTHER_LETTERS = re.compile(r"(?i)temperature|degree|celsius|fahrenheit|kelvin|chord|scale|melody|matrix|\b[BF]\b")
# What comes before a language that is ruled out, or only compared with.
_DENIED = re.compile(
    r"(?i)(?:(?:\bnot|n't|\bnever)(?:\s+(?:be|do|write|written|build|it|this))*"
    r"|\b(?:no|(?<!d )like|as|than|compatible)|不要?|(?<![识性区类级分])别)\s*$"
)
_OTHER_SOURCES = {".go", ".rs", ".java", ".kt", ".scala", ".rb", ".php", ".ts", ".tsx", ".cs", ".swift", ".c", ".cpp"}
_UNTESTED = re.compile(
    r"(?i)(english|chinese|en|zh|html5?|css|web|browser|sql|markdown|json|yaml)(?![a-z])|(简体|繁体)?中文"
)
_QUOTED = re.compile(r"```.*?```|`[^`\n]*`|\"[^\"\n]*\"|(?<!\w)'[^'\n]*'", re.DOTALL)
_CHINESE = re.compile(r"[\u4e00-\u9fff]")
_JAPANESE = re.compile(r"[\u3040-\u30ff]")
_STOP_WORDS = {
    "build",
    "write",
    "make",
    "create",
    "implement",
    "function",
    "module",
    "class",
    "that",
    "with",
    "the",
    "and",
}


def language_of(context: Context) -> Any:
    """Return the run's toolchain: the project's, or else the spec's, or else the one that the request suggests."""
    settled = None if context.task == getattr(context.authority, "task", None) else spec_of(context).get("language")
    if context.project.is_repository and context.project.test:
        return context.project.toolchain
    return context.toolchains.get(settled or "") or _suggested(context)


def choices(context: Context) -> list[Any]:
    """List the toolchains that product may choose from. The request, or the files that are there, narrow them."""
    if context.project.is_repository:
        return [language_of(context)]
    if settled := [*_requested(context), *[context.project.toolchain] * bool(original_paths(context))]:
        return list({each.name: each for each in settled}.values())
    return [each for each in _for_new_projects(context) if each.installed]


def choose_language(context: Context, said: str, paths: Sequence[str]) -> Any | None:
    """Find the toolchain that a spec means, or None if it needs one that there is not.

    It may give a version, the language of its prose, or one such as HTML that has no tests of its own.
    Raises `ValueError` for a language that the request rules out.
    """
    allowed, usual = choices(context), language_of(context)
    words = [said.lower(), *re.findall(r"[a-z][a-z.+#]*[a-z+#]", said.lower())]
    named = [each for word in words for each in _for_new_projects(context) if word in _names_of(each)]
    if chosen := next((each for each in named if each in allowed), None):
        return chosen
    if named and named[0].installed and not original_paths(context):
        raise ValueError(f"the request asks for {usual.title}, and not {named[0].title}")
    if said.strip() and not (named and original_paths(context)) and not _UNTESTED.match(said.strip()):
        return None
    written = [each for each in allowed if any(path.endswith(each.extensions) for path in paths)]
    is_a_page = not written and any(path.endswith(".html") for path in paths) and not original_paths(context)
    written += [each for each in allowed if is_a_page and each.name == "javascript"]
    return usual if usual in written or not written else written[0]


def _for_new_projects(context: Context) -> list[Any]:
    """List the toolchains that can start a project. In a repository, only those that need no supplied files can."""
    is_repository = context.project.is_repository
    return [
        each for each in context.toolchains.values() if each.starts_projects and not (is_repository and each.new.files)
    ]


def _requested(context: Context) -> list[Any]:
    known = {name: each for each in _for_new_projects(context) for name in _names_of(each)}
    asked = [name.lower() for name in _asked(context.request, sorted(known))]
    if "typescript" in asked:
        asked = [name for name in asked if not name.startswith("node")]  # It runs on Node too.
    return [known[name] for name in asked if name in known]


def _suggested(context: Context) -> Any:
    """Choose the request's language, or else that of the existing files, or else Python."""
    if requested := _requested(context):
        return requested[0]
    if original_paths(context) and not context.project.is_repository:
        return context.project.toolchain
    toolchains, asked = _for_new_projects(context), _asked(context.request, ["python"])
    suffixes = Counter(PurePosixPath(path).suffix for path in context.paths())
    commonest = max(toolchains, key=lambda each: sum(suffixes[suffix] for suffix in each.extensions))
    foreign = [suffix for suffix, _ in suffixes.most_common() if suffix in _OTHER_SOURCES]
    if (asked or foreign) and not any(suffixes[suffix] for suffix in commonest.extensions):
        wanted = f"the request is for {asked[0]}" if asked else f"the code is in {foreign[0]} files"
        raise UsageError(
            f"{wanted}, and there is no toolchain to {'test' if foreign else 'start'} that with",
            "give the project's own command with --test-command"
            if context.project.is_repository
            else f"say {' or '.join(f'`in {each.title}`' for each in toolchains)}, or give a project with --repo",
        )
    return commonest


def _names_of(toolchain: Any) -> set[str]:
    return {name.lower() for name in (toolchain.name, toolchain.title, *toolchain.aliases)}


def _asked(request: str, known: list[str]) -> list[str]:
    """List the languages that a request asks for, the plainest mention first."""
    prose = re.sub(r"```.*?```", " ", request, flags=re.DOTALL)
    # An alias such as `node` is an ordinary word too, so it counts only where the clause ends.
    in_known = re.compile(rf"(?i)\bin (?P<name>{'|'.join(map(re.escape, known))}){_CLAUSE_ENDS}")
    patterns = [*_ASKS, in_known, *([] if _OTHER_LETTERS.search(prose) else [_IN_C])]
    return [
        found["name"]
        for pattern in patterns
        for found in pattern.finditer(prose)
        if not _DENIED.search(prose[max(0, found.start() - 30) : found.start()])
    ]


def is_chinese(text: str) -> bool:
    """Tell whether a text's prose is Chinese, ignoring whatever it quotes."""
    prose = _QUOTED.sub(" ", text)
    characters = len(_CHINESE.findall(prose))
    return characters > max(1, len(re.findall(r"[A-Za-z]{2,}", prose))) and not _JAPANESE.search(prose)


def shares_a_word(request: str, text: str) -> bool:
    """Tell loosely whether a text is about the request. Any text is, if the request has no distinctive word."""
    stems = {word[:4] for word in re.findall(r"[^\W\d_]{3,}", request.lower()) if word not in _STOP_WORDS}
    stems = {stem for stem in stems if not _CHINESE.search(stem)} | set(_CHINESE.findall(request))
    stems |= set(re.findall(r"\w+\(", request.lower()))
    return not stems or any(stem in text.lower() for stem in stems)
