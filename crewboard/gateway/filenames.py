"""Finding a file's name in the words around a fenced block. Decoration goes; the path itself is never altered."""

import re
from collections.abc import Container
from dataclasses import dataclass

SESSION_LANGUAGES = frozenset({"bash", "sh", "shell", "zsh", "console", "cmd", "powershell", "output", "pycon"})

# Each group is one language: what a fence may call it, and the endings of its files.
_CODE = """
    py python python3 pyi pyx pxd pyw | js javascript mjs cjs jsx ts typescript tsx mts cts astro
    | sh bash shell zsh bats | console | output | pycon | ps1 powershell | bat cmd | c h cpp cc hpp c++ cu ino
    | cs csharp | go golang | rs rust | java | kt kotlin kts | swift | rb ruby rake gemspec | php | pl perl | lua | r
    | sql | v sv verilog | scala | dart | hs haskell | ex exs elixir | proto | tf hcl | gradle | diff patch
"""
_DATA = """
    json jsonc jsonl | yaml yml | toml | md markdown mdx | rst | txt text plaintext | ini cfg conf env properties
    | html htm vue svelte | xml svg | css scss | csv tsv | mod | lock
"""
_GROUPS = {word: group.split() for group in f"{_CODE}|{_DATA}".split("|") for word in group.split()}
_CODE_WORDS = frozenset(_CODE.split()) - {"|"}
_PROSE = frozenset({"md", "markdown", "mdx", "rst", "txt", "adoc", "readme"})
_DOCUMENTS = _PROSE | {"csv", "tsv"}
_WITHOUT_ENDING = re.compile(
    r"(?:Make|make|GNUmake|Docker|Container|Gem|Rake|Proc|Just|just|Jenkins|Vagrant|Brew|Caddy|Pip|Pod)file"
    r"|LICEN[CS]E|README|COPYING|AUTHORS|CODEOWNERS|CHANGELOG|CNAME"
)
_LONGEST_LINE = 400
_MOST_WORDS = 8

# Brackets come in pairs within one name, as in `app/(shop)/[id]/page.tsx`.
_WORD = r"(?:[A-Za-z]:(?=[\\/]))?(?:[\w.~/\\@+$%&-]|\[+[\w.=-]+\]+|\([\w.-]+\)|\{+[\w.-]+\}+)++"
_PATH = re.compile(rf"{_WORD}(?: {_WORD}){{0,{_MOST_WORDS}}}")
_QUOTED = re.compile(r"`([^`]+)`|\"([^\"]+)\"|“([^”]+)”")
_LABEL = re.compile(
    r"(?:(?:new|updated?|revised|fixed|test|the)\s+)?(?:file\s?name|file\s?path|file|path|文件名?)(?:\s*\d+)?\s*[:：=\s]\s*",
    re.IGNORECASE,
)
_LEADER = re.compile(r"^(?:[#>=•\s]+|//\s|[-+]+\s|\d+[.)]\s|[^\w\s./~\\\x00-\x7f]+)+")
_COMMENT = re.compile(r"\s*+(?:#++|//++|--|;++|%|/\*++|<!--)(.*?)(?:\*/|-->)?\s*")
# Chinese puts no space between a sentence and a name.
_CJK_BOUNDARY = re.compile(r"(?<=[\u3000-\u9fff])(?=[A-Za-z_])|(?<=[A-Za-z])(?=[\u3000-\u9fff])")
_NOT_CONTENT = re.compile(r"\b(?:usage|use|using|example|run|running|output|call|import|add|append|replace)\b", re.I)
# After one of these words, a sentence goes on with a name of its own.
_BEFORE_NAME = re.compile(
    r"an?|the|my|your|our|its|this|is|s|in|into|of|for|to|as|at|and|with|new|full|final|complete|file|then|now|finally"
    r"|create|update|edit|write|change|\w{3,}ed|.*[^A-Za-z]",
    re.IGNORECASE,
)


def suffix(path: str) -> str:
    name = _last_part(path)
    return name.rpartition(".")[2].lower() if "." in name else ""


def fits(path: str, language: str) -> bool:
    """Tell whether a block in this language could be that file."""
    return language not in _GROUPS or suffix(path) in _GROUPS[language]


def is_prose(path: str, language: str) -> bool:
    """Tell whether a block is a document, in which a fence may stand anywhere."""
    if language in ("md", "markdown", "mdx"):
        return True
    return suffix(path) not in _CODE_WORDS and not _PROSE.isdisjoint(_last_part(path).lower().split("."))


@dataclass(frozen=True)
class Names:
    """Reads names, with the help of the paths that exist. Each method returns None rather than guess."""

    existing: Container[str] = ()

    def in_header(self, info: str, caption: str, language: str) -> str | None:
        """Return the name on a fence, or alone on the line before it."""
        on_fence, above = self.in_info(info), self.alone(caption, language)
        # On a fence, `Dockerfile` may be only the language.
        return above or on_fence if _WITHOUT_ENDING.fullmatch(info) else on_fence or above

    def in_info(self, info: str) -> str | None:
        """Return the name on the fence's own line: `a.py`, `python a.py`, `python:a.py` or `python title="a.py"`."""
        info = re.sub(r"^\w{2,}:", "", info[:_LONGEST_LINE])
        quoted = re.findall(r"""["']([^"']+)["']""", info)
        words = [_unwrapped(word) for word in re.split(r"""[\s="']+""", info)]
        rest = info.partition(" ")[2].strip()
        for name in [*quoted, info, rest, *words]:
            # A fence's first word is its language, even if a script has the same name.
            if name == info.partition(" ")[0] and name.isalnum() and not _WITHOUT_ENDING.fullmatch(name):
                continue
            spaced_rest = name == rest and info.partition(" ")[0] in _GROUPS
            if name != f".{suffix(name)}" and self._is_file(name, quoted=name in quoted or spaced_rest):
                return str(name)
        return None

    def alone(self, line: str, language: str = "") -> str | None:
        """Return the name, if the line is nothing but a name with its decoration or label."""
        if len(line) > _LONGEST_LINE:
            return None
        name = _undecorated(line)
        label = None if name in self.existing else _LABEL.match(name)
        name = _unwrapped(name[label.end() :].strip()) if label else name
        if not label and _CJK_BOUNDARY.search(name) and line.rstrip().endswith((":", "：")) and "`" not in line:
            return None
        if language in SESSION_LANGUAGES and suffix(name) in _GROUPS and not fits(name, language):
            return None
        quoted = name in _quotations(line)
        if " " in name and name not in self.existing and not quoted and _quotations(line):
            return None
        labelled = bool(label and re.search("[:：=]", label[0])) or (quoted and "/" in name and " " not in name)
        return name if self._is_file(name, labelled=labelled, quoted=quoted, language=language) else None

    def in_comment(self, line: str, language: str = "") -> str | None:
        comment = _COMMENT.fullmatch(line) if len(line) <= _LONGEST_LINE else None
        if not comment or line.startswith("#!"):
            return None
        # A comment is held to the stricter test for endings that code gets, and a heading such as `# README` is none.
        name = self.alone(comment[1], language if language in _CODE_WORDS else "python")
        if name and "." not in name and not (name.endswith("file") or name[0] in "/~" or ":" in comment[1]):
            return name if "/" in name and name in self.existing else None
        return name

    def in_prose(self, line: str, language: str = "") -> str | None:
        """Return the one file that a heading or an introducing sentence names, unless it introduces only a part."""
        introduces = line.rstrip(" *_\t").endswith((":", "：")) or re.match(r"\s*(#|\*\*|\d+\.\s|`)", line)
        if len(line) > _LONGEST_LINE or not introduces:
            return None
        line = line.replace("\\_", "_")
        quoted = {name for name in _quotations(line) if self._is_quoted_file(name)}
        rest = _CJK_BOUNDARY.sub(" ", _QUOTED.sub(lambda found: ";" if found[0][1:-1] in quoted else found[0], line))
        names = quoted.union(*map(self._mentioned, _PATH.findall(rest)))
        if len(names) != 1 or not (name := names.pop()) or _NOT_CONTENT.search(line.replace(name, "")):
            return None
        unknown_ending = suffix(name) not in _GROUPS and language not in _CODE_WORDS and language != "json"
        return name if unknown_ending or fits(name, language) else None

    def _is_quoted_file(self, name: str) -> bool:
        telling = name in self.existing or suffix(name) in _GROUPS or _WITHOUT_ENDING.fullmatch(name)
        return bool(telling or ("/" in name and suffix(name))) and self._is_file(name, quoted=True)

    def _mentioned(self, phrase: str) -> set[str]:
        """Return the names in a run of words, with an empty one for a name whose beginning is unclear."""
        words, found = [_unwrapped(word.rstrip(".")) for word in phrase.split(" ")], set()
        for end, word in enumerate(words):
            is_path = suffix(word) in _GROUPS or (suffix(word) and word in self.existing)
            if not is_path or re.fullmatch(r"\.\w+|[A-Z]\w+\.js", word):
                continue
            longer = [" ".join(words[start : end + 1]) for start in range(end)]
            if known := [name for name in [*longer, word] if name in self.existing]:
                found.add(known[0])
            elif in_folder := [name for name in longer if _begins_in_folder(name)]:
                found.add("" if any(map(_BEFORE_NAME.fullmatch, in_folder[0].split(" ")[1:-1])) else in_folder[0])
            else:
                found.add("" if end and _may_be_one_title(words[end - 1], word) else word)
        return found

    def _is_file(self, name: str, *, labelled: bool = False, quoted: bool = False, language: str = "") -> bool:
        if name in self.existing:
            return True
        if not _PATH.fullmatch(name) or not any(character.isalnum() for character in name):
            return False
        ending = suffix(name)
        if " " in name:
            return bool(re.fullmatch(r"[a-z]\w*", ending)) and _is_one_name(name, set_off=labelled or quoted)
        if labelled or re.match(r"[./\\~]|\w:", name) or ending in _GROUPS:
            return True
        if _WITHOUT_ENDING.fullmatch(_last_part(name)) or re.fullmatch(r"[a-z][a-z\d_-]+(?:/[a-z][\w.-]{2,})+", name):
            return True
        # `Stack.push` above a Python block is a heading, but `parity.vhd` above a VHDL block is a file.
        return bool(re.fullmatch(r"[a-z][\w-]{0,15}", ending)) and ("/" in name or language not in _CODE_WORDS)


def _is_one_name(words: str, *, set_off: bool) -> bool:
    """Tell a name with spaces from a sentence or a command that ends in a name."""
    *first, _ = words.split(" ")
    if any(suffix(word) in _GROUPS for word in first):
        return False
    if suffix(words) in _CODE_WORDS:
        folder = _begins_in_folder(words) or (set_off and "/" in words and words[0].isupper())
        return folder and not any(map(_BEFORE_NAME.fullmatch, first[1:]))
    return set_off or _begins_in_folder(words)


def _may_be_one_title(before: str, name: str) -> bool:
    """Tell whether a word may belong to the document's name that follows it, as in `Release Notes.md`."""
    if suffix(name) not in _DOCUMENTS or name.partition(".")[0].isupper():
        return False
    return not _BEFORE_NAME.fullmatch(before) or (before.isalpha() and before.istitle() and name[0].isupper())


def _begins_in_folder(words: str) -> bool:
    first = words.partition(" ")[0]
    return bool(re.search(r"\w/.", first)) and not suffix(first)


def _last_part(path: str) -> str:
    return re.split(r"[\\/]", path)[-1]


def _quotations(line: str) -> set[str]:
    return {found[0][1:-1] for found in _QUOTED.finditer(line)}


def _unwrapped(name: str) -> str:
    """Remove the brackets around a name, but not those of `[id]/[page]`."""
    while (inner := re.fullmatch(r"[\[({](.*)[\])}]", name)) and not re.match(r"[^\[({]*[\])}]", inner[1]):
        name = inner[1].strip()
    return name


def _undecorated(line: str) -> str:
    line = re.sub(r"(?<=\])\((?:[^()]|\([^()]*\))*\)|</?(?:b|i|code|strong|em|h\d)>", " ", line).replace("\\_", "_")
    line = re.sub(r"\\(?=[\[\]])", "", line)
    line = _LEADER.sub("", re.sub(r"[*`\"<>“”‘’「」【】]|(?<!\w)'|'(?!\w)", " ", line))
    line = re.sub(r"(?<=[^\s/])\s*[(（][^)）]*[)）][\s:：]*$", "", line).rstrip(" \t:：#=-")
    line = _unwrapped(line.strip()).rstrip(" \t:：")
    emphasis = re.fullmatch(r"(_{1,2})(.+\.[A-Za-z0-9]+):?\1", line)
    return emphasis[2] if emphasis else line
