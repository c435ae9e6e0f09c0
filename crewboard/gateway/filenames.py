"""Finding a file's name in the words around a fenced block. Decoration goes; the path itself is never altered."""

import re

SESSION_LANGUAGES = frozenset({"bash", "sh", "shell", "zsh", "console", "cmd", "powershell", "output", "pycon"})

# Each group is one language: what a fence may call it, and the endings of its files.
_LANGUAGES = """
    py python python3 pyi | js javascript mjs cjs jsx ts typescript tsx | json jsonc jsonl | yaml yml | toml
    | md markdown | rst | txt text plaintext | ini cfg conf env properties | html htm vue svelte | xml svg | css scss
    | sh bash shell zsh | console | output | pycon | ps1 powershell | bat cmd | c h cpp cc hpp c++ | cs csharp
    | go golang | rs rust | java | kt kotlin kts | swift | rb ruby | php | pl perl | lua | r | sql | csv tsv
    | v sv verilog | scala | dart | hs haskell | ex exs elixir | proto | tf hcl | mod | lock | gradle | diff patch
"""
_GROUPS = {word: group.split() for group in _LANGUAGES.split("|") for word in group.split()}
_PLAIN = frozenset({"Makefile", "Dockerfile", "LICENSE", "Gemfile", "Rakefile", "Procfile", "Justfile", "README"})
_LONGEST_LINE = 400

_PATH = re.compile(r"(?:[A-Za-z]:(?=[\\/]))?[\w.~/\\@+-]+")
_LABEL = re.compile(
    r"(?:(?:new|updated?|revised|fixed|test|the)\s+)?(?:file\s?name|file\s?path|file|path|文件名?)(?:\s*\d+)?\s*[:：=\s]\s*",
    re.IGNORECASE,
)
_LEADER = re.compile(r"^(?:[#>=•\s]+|//\s|[-+]+\s|\d+[.)]\s|[^\w\s./~\\\x00-\x7f]+)+")
_COMMENT = re.compile(r"\s*+(?:#++|//++|--|;++|%|/\*++|<!--)(.*?)(?:\*/|-->)?\s*")
# Chinese puts no space between a sentence and a name.
_JOINT = re.compile(r"(?<=[\u3000-\u9fff])(?=[A-Za-z_])|(?<=[A-Za-z])(?=[\u3000-\u9fff])")
_NOT_CONTENT = re.compile(r"\b(?:usage|use|using|example|run|running|output|call|import|add|append|replace)\b", re.I)


def suffix(path: str) -> str:
    name = re.split(r"[\\/]", path)[-1]
    return name.rpartition(".")[2].lower() if "." in name else ""


def fits(path: str, language: str) -> bool:
    """Could a block in this language be that file?"""
    return language not in _GROUPS or suffix(path) in _GROUPS[language]


def _is_file(word: str, *, labelled: bool = False, language: str = "") -> bool:
    if not _PATH.fullmatch(word) or not any(character.isalnum() for character in word):
        return False
    ending = suffix(word)
    if labelled or word in _PLAIN or re.match(r"[./\\~]|\w:", word) or ending in _GROUPS:
        return True
    # `Stack.push` above a Python block is a heading, but `parity.vhd` above a VHDL block is a file.
    return bool(re.fullmatch(r"[a-z]\w{0,9}", ending)) and ("/" in word or language not in _GROUPS)


def _undecorated(line: str) -> str:
    line = re.sub(r"\]\([^)]*\)|</?(?:b|i|code|strong|em|h\d)>", " ", line).replace("\\_", "_")
    line = _LEADER.sub("", re.sub(r"[*`\"'\[\]<>“”‘’「」【】]", " ", line))
    line = re.sub(r"(?<=\S)\s*[(（][^)）]*[)）][\s:：]*$", "", line).rstrip(" \t:：#=-").strip("() \t")
    emphasis = re.fullmatch(r"(_{1,2})(.+\.[A-Za-z0-9]+):?\1", line)
    return emphasis[2] if emphasis else line


def bare_name(line: str, language: str = "") -> str | None:
    """The name, if the line is nothing but a name with its decoration or label."""
    if len(line) > _LONGEST_LINE:
        return None
    word = _undecorated(line)
    label = _LABEL.match(word)
    word = word[label.end() :].strip() if label else word
    if not label and _JOINT.search(word) and line.rstrip().endswith((":", "：")) and "`" not in line:
        return None
    labelled = bool(label and re.search("[:：=]", label[0])) or ("/" in word and "`" in line)
    if language in SESSION_LANGUAGES and suffix(word) in _GROUPS and not fits(word, language):
        return None
    return word if _is_file(word, labelled=labelled, language=language) else None


def name_in_prose(line: str, language: str = "") -> str | None:
    """The one file that a heading or an introducing sentence names, unless it introduces an example or a part."""
    introduces = line.rstrip(" *_\t").endswith((":", "：")) or re.match(r"\s*(#|\*\*|\d+\.\s|`)", line)
    if len(line) > _LONGEST_LINE or not introduces:
        return None
    line = _JOINT.sub(" ", line)
    words = {word.rstrip(".") for word in _PATH.findall(line.replace("\\_", "_"))}
    names = [word for word in words if suffix(word) in _GROUPS and not re.fullmatch(r"\.\w+|[A-Z]\w+\.js", word)]
    if len(names) != 1 or not fits(names[0], language) or _NOT_CONTENT.search(line.replace(names[0], "")):
        return None
    return str(names[0])


def name_in_comment(line: str, language: str = "") -> str | None:
    comment = _COMMENT.fullmatch(line) if len(line) <= _LONGEST_LINE else None
    if not comment or line.startswith("#!"):
        return None
    # Any known language will do: a comment is held to the stricter test for endings.
    return bare_name(comment[1], language if language in _GROUPS else "text")


def name_in_info(info: str) -> str | None:
    """From the fence's own line: `a.py`, `python a.py`, `python:a.py` or `python title="a.py"`."""
    info = re.sub(r"^\w{2,}:", "", info[:_LONGEST_LINE])
    words = [word for word in re.split(r"""[\s="'{}()]+""", info) if word]
    return next((word for word in words if word != f".{suffix(word)}" and _is_file(word, language="text")), None)
