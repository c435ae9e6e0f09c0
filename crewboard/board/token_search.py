"""Finding tokens, keys and passwords in a project's text."""

import re
import string
from collections.abc import Iterator
from itertools import pairwise
from urllib.parse import unquote

SHORTEST_TOKEN = 8
"""A shorter text would turn up by chance, and masking it would mangle ordinary code."""

SHORTEST_PART = 12
"""Of a token that was cut short, a head or tail counts from this length on."""

_FORMATS = re.compile(
    r"""(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))(?:
      gh[pousr]_[A-Za-z0-9]{36,} | github_pat_\w{50,}
    | gl(?:pat|ptt|dt|rt|cbt|oas|agent)-[\w-]{20,}(?:\.\w\w\.\w{9}\b)?
    | sk-(?:proj|svcacct|admin|ant-[a-z]+\d\d|or-v1)-[\w-]{20,} | sk-(?:[a-z]+-)?[A-Za-z0-9]{32,}
    | (?:AKIA|ASIA)[A-Z0-9]{16}(?![A-Za-z0-9])
    | (?:xox[abeoprs]|xapp)-\d[A-Za-z0-9-]{18,} | T[A-Z0-9]{8,12}/B[A-Z0-9]{8,12}/[A-Za-z0-9]{24}
    | AIza[\w-]{35,} | GOCSPX-[\w-]{28,} | ya29\.[\w-]{30,}
    | [sr]k_(?:live|test)_[A-Za-z0-9]{20,} | whsec_[A-Za-z0-9+/]{32,}
    | npm_[A-Za-z0-9]{36,} | pypi-Ag[\w-]{48,} | hf_[A-Za-z0-9]{34,} | SG\.[\w-]{22}\.[\w-]{43}
    | eyJ[\w-]{10,}\.eyJ[\w-]{6,}\.[\w-]{16,}
    )""",
    re.VERBOSE | re.ASCII,
)
# Each format has twenty of these characters in a row, which little else in source code has.
_RUN_SHAPE = bytes(ord("a" if chr(code) in f"{string.ascii_letters}{string.digits}_-" else " ") for code in range(256))
_LONG_RUN = re.compile(b"a" * 20 + b"a*")
_FORMAT_START = re.compile(
    rb"gh._[^\W_]{36}|github_pat_|gl[a-z]{2,5}-|sk-|A[KS]IA|xox|xapp|AIza|GOCSPX|k_(?:live|test)_[^\W_]{20}|whsec"
    rb"|npm_|pypi-|hf_[^\W_]{34}|eyJ"
)
# What many tokens begin with: a format's mark, a JSON Web Token's header, or the user before a password.
_COMMON_START = re.compile(r"eyJ[\w-]+\.|pypi-Ag\w{13}|(?:[a-z]+\d{0,2}[-_:])*")
_SAMPLE = re.compile(r"EXAMPLE|[xX]{10}")
_AWS_SECRET = re.compile(r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{40}(?![A-Za-z0-9+/=])")
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----((?:(?!-----).){40,20000})", re.DOTALL)
_URL_LOGIN = re.compile(r"://([^\s:/@\"'`<>]{0,100}):([^\s/:\"'`<>]{1,200})@([\w.-]*)")

_STEMS = ("key", "secret", "token", "pass", "pwd", "auth", "credential")
# What may stand between a name and its value: punctuation, a type, or a word such as `value` or `Bearer`.
_SEPARATOR = (
    r"(?:\\+[nrt]|[\s:=>,(\[\]|?&\\]|-(?<=:-)|[\"'`](?=[\s:=>,\]])"
    r"|'?\b(?:static|str|string|value|default|or|bearer|basic|token|u8)\b)"
)
_VALUE = (
    r"(?:(?:\b[bru]|@|r#)?(?P<quote>[\"'`])(?:(?:bearer|basic|token) )?(?P<quoted>[^\s\"'`]{8,}?)\\?(?P=quote)"
    r"|(?P<bare>[\w+/.:~!@#$%^*=-]{8,}+)(?![(\[]))"
)
# One pattern for each stem, since a search that begins with fixed text is many times quicker.
_ASSIGNMENTS = [re.compile(rf"{stem}[\w.-]{{0,40}}+{_SEPARATOR}{{1,40}}+{_VALUE}", re.ASCII) for stem in _STEMS]
_NAME_START, _NAME_END = re.compile(r"[\w-]*\Z"), re.compile(r"[\w-]*")
_NAME_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SECRET_WORD = re.compile(
    r"\w*(?:secrets?|token|passw(?:or)?d|passphrase)|pass|pwd|auth|authorization|credentials?"
    r"|(?:api|access|secret|private|auth|app|master|license)?key"
)
_HARMLESS_WORD = re.compile(
    r"pub|public|publishable|cache|primary|foreign|sort|partition|idempotency|object|gpg|site|page|next|csrf"
    r"|ids?|url|uri|endpoint|path|file|dir|name|type|hash|hashed|sha|digest|checksum|fingerprint|address"
    r"|pattern|regex|re|chars|alphabet|format|prefix|header|version|commit|algorithm"
)
_SETTING = re.compile(r"(?m)^[ \t#]*(?:export +)?([^\s=]{1,200}?)[ \t]*(?:=|: )[ \t]*(\"[^\n]*\"|'[^\n]*'|\S+)")

_DOTENV = re.compile(
    r"(?:^|/)(?:\.env(?:rc|[.-][^/]*)?|[^/]*\.(?:env|tfvars)|\.dev\.vars|\.(?:npm|pypi)rc"
    r"|\.?(?:secrets?|credentials)(?:\.(?:ya?ml|toml|ini|txt))?)$"
)
_TEMPLATE = re.compile(r"\b(?:example|sample|template|dist)\b[^/]*$")
_LOCK_FILE = re.compile(r"(?:[.-]lock(?:\.json|\.yaml|file)?|shrinkwrap\.json|\bgo\.sum)$")
_TEST_FILE = re.compile(r"(?:^|[/_.])(?:tests?|spec|fixtures?)[/_.]")
_PLACEHOLDER = re.compile(
    r"(?i:p[a@]ssw(?:or|0r)?d|secret|change.?(?:me|this|it)|example|placeholder|dummy|your[_-]|hunter2|redacted|xxxx)"
    r"|\*{3}|\.{3}|MASKED_TOKEN_|\$\{|\{\{|^\$[A-Z_a-z]+$|^\$\(|%\(\w+\)|\{\w*\}|^%\w+%?$|^[<\[{].*[>\]}]$"
)
_NO_TOKEN = re.compile(
    r"^(?:sha\d+|md5|h1)[-:=]|^\$\w{1,8}\$|^pbkdf2"  # Hashes.
    r"|://|^[.~]*/\w+/|^pk_|^0x\w{40}$"  # Addresses, and keys that are meant to be public.
    r"|a-z|0-9|\\[dwsxun]|\(\?|\]\["  # Regular expressions.
    r"|^[a-z_]{4,}=[^=]|===.|&&.*\(\)|^[A-Z_]+$|^[A-Z]+\d+(?:[A-Z][a-z]{2,})+$"  # Code.
)
_WORD = re.compile(
    r"[A-Z]?[a-z]{3,}|[A-Z][a-z]{1,2}(?=[A-Z][a-z]{2}|$)|[A-Z]{3,}(?![a-z])|(?<![^\W_])[a-z]{2}(?![^\W_])"
)
_UNPRONOUNCEABLE = re.compile(r"[^aeiouy]{5}|^[^aeiouy]+$|q[^ul]|[jvxz][^aeiouyptc]|[^aeiouynbd][jz]", re.IGNORECASE)


def find_tokens(text: str, path: str = "") -> set[str]:
    """Return the tokens in a file's text: those of a known format, and those that their surroundings give away."""
    lenient = bool(_TEST_FILE.search(path) or _TEMPLATE.search(path))
    guessed = [*_url_passwords(text, lenient)]
    if not _LOCK_FILE.search(path):
        guessed += _assigned(text, shortest=16 if lenient else 10)
    if _DOTENV.search(path) and not _TEMPLATE.search(path):
        guessed += _settings(text)
    return unmistakable_tokens(text) | _worth_masking(guessed)


def unmistakable_tokens(text: str) -> set[str]:
    """Return the tokens whose own format gives them away."""
    return _worth_masking([*_formatted(text), *_private_key_lines(text)])


def telling_ends(token: str) -> tuple[str, str]:
    """Return the shortest head and tail that give away a part of this token.

    Where an end may well stand in ordinary text, as a word of a passphrase does, the whole token takes its place.
    """
    start = common.end() if (common := _COMMON_START.match(token)) else 0
    head, tail = token[: max(SHORTEST_PART, start + SHORTEST_TOKEN)], token[-SHORTEST_PART:]
    if _FORMATS.fullmatch(token):
        return head, tail
    is_random = _looks_random(token[start:])
    return (
        head if is_random and not _is_wordy(head[start:]) else token,
        tail if is_random and not _is_wordy(tail) else token,
    )


def _is_wordy(text: str) -> bool:
    in_words = sum(len(word) for word in _WORD.findall(text) if not _UNPRONOUNCEABLE.search(word))
    return in_words >= len(text) * 0.8 or len(set(text)) < 4


def _worth_masking(found: list[str]) -> set[str]:
    return {token for token in found if len(token) >= SHORTEST_TOKEN and not _SAMPLE.search(token)}


def _formatted(text: str) -> Iterator[str]:
    plain = text.encode("ascii", "replace")
    runs = b" ".join([plain[run.start() : run.end()] for run in _LONG_RUN.finditer(plain.translate(_RUN_SHAPE))])
    if not runs or not (_FORMAT_START.search(runs) or "ya29." in text or "SG." in text or "hooks.slack" in text):
        return
    for match in _FORMATS.finditer(text):
        yield match[0]
        # An AWS secret has no mark of its own, but stands near its id.
        if match[0].startswith(("AKIA", "ASIA")):
            nearby = _AWS_SECRET.findall(text, max(0, match.start() - 300), match.end() + 300)
            yield from (secret for secret in nearby if secret != secret.lower() and _looks_random(secret))


def _private_key_lines(text: str) -> Iterator[str]:
    """Yield each line of a key by itself, so that the masked text keeps its line numbers."""
    for body in _PRIVATE_KEY.findall(text) if "PRIVATE KEY" in text else ():
        runs = re.findall(r"[A-Za-z0-9+/]{4,}={0,2}", re.sub(r"\\+[nr]", "\n", body))
        lines = [run for run in runs if len(run) >= 60 or (len(run) >= 20 and _looks_random(run))]
        if lines:
            last = len(runs) - runs[::-1].index(lines[-1])
            yield from lines + [run for run in runs[last : last + 1] if len(run) % 4 == 0 and not run.islower()]


def _url_passwords(text: str, lenient: bool) -> Iterator[str]:
    for user, password, host in _URL_LOGIN.findall(text) if "@" in text else ():
        if _PLACEHOLDER.search(password) or password == user or re.search(r"[{}\\]|[\[(].*[\])]", password):
            continue
        public = "." in host and not re.search(r"example|localhost|^127\.|\bhost\b|\bdomain\b|\.(?:test|local)$", host)
        if len(password) >= SHORTEST_TOKEN and _looks_random(unquote(password)):
            yield from (password, unquote(password))
        elif not lenient and len(password) >= 6 and (public or _is_mixed(password)):
            # A weak password may be an ordinary word, so it is masked only together with its user.
            yield f"{user}:{password}"


def _assigned(text: str, shortest: int) -> Iterator[str]:
    """Yield the random-looking values that follow a secret-sounding name, whatever the syntax."""
    # Unlike `str.lower`, this keeps every character in its place.
    lowered = text.lower() if text.isascii() else text.encode("ascii", "replace").lower().decode()
    for pattern in _ASSIGNMENTS:
        position = 0
        while match := pattern.search(lowered, position):
            position = match.start() + 1
            value = text[slice(*match.span("quoted" if match["quote"] else "bare"))]
            value = value if match["quote"] else value.rstrip(".:")
            # With neither quotes nor a sign of assignment, it is more often the next word of a list or a sentence.
            plainly = match["quote"] or re.search(r"[:=>]", text[match.start() : match.start("bare")])
            if len(value) < (shortest if plainly else 20) or not _could_be_token(value) or not _looks_random(value):
                continue
            before = _NAME_START.search(text, max(0, match.start() - 60), match.start())
            after = _NAME_END.match(text, match.start())
            name = before[0] + after[0] if before and after else ""
            # Many things that are called just "key" are hashes or ids.
            if _sounds_secret(name) and not (name in ("key", "Key") and re.fullmatch(r"[0-9a-fA-F-]+|.{,19}", value)):
                yield value


def _settings(text: str) -> Iterator[str]:
    """Yield the values of a secrets file that are worth hiding: weak passwords too, and random text of any name."""
    for name, written in _SETTING.findall(text):
        value = written[1:-1] if written[0] in "\"'" and written[-1] == written[0] else written
        if "PRIVATE KEY" in value or "://" in value:
            yield from (part for part in re.findall(r"[\w-]{24,}", value) if "://" in value and _looks_random(part))
        elif _sounds_secret(name):
            if (_is_mixed(value) or len(value) >= 16) and _is_literal(value):
                yield value
        elif len(value) >= 20 and _could_be_token(value) and _looks_random(value) and not _sounds_harmless(name):
            yield value


def _is_literal(value: str) -> bool:
    """Tell a value from a reference to a variable or a file, and from words that ask for a value."""
    asks = _PLACEHOLDER.fullmatch(value) or (_PLACEHOLDER.search(value) and not _is_mixed(value))
    return not (asks or re.search(r"MASKED_TOKEN_|\$[{(]|^\$[A-Z_\d]+$|^[.~]*/\w+/", value))


def _could_be_token(value: str) -> bool:
    return not (_PLACEHOLDER.search(value) or _NO_TOKEN.search(value))


def _sounds_secret(name: str) -> bool:
    return any(_SECRET_WORD.fullmatch(part.lower()) for part in _NAME_PART.findall(name)) and not _sounds_harmless(name)


def _sounds_harmless(name: str) -> bool:
    """Tell `token_url` and `public_key` from `url_token`: such a word counts at the end, or before "key"."""
    parts = [part.lower() for part in _NAME_PART.findall(name)]
    if parts[-2:] in (["secret", "id"], ["api", "key"]):
        return False
    telling = parts[-2:] if parts[-1:] == ["key"] or parts[-2:-1] in (["page"], ["next"], ["csrf"]) else parts[-1:]
    return any(map(_HARMLESS_WORD.fullmatch, telling))


def _is_mixed(value: str) -> bool:
    return bool(re.search(r"[^\W\d_]", value) and re.search(r"[\d!@#%^&*+?\"\\]", value))


def _looks_random(value: str) -> bool:
    """Tell generated text from words, identifiers, numbers and runs such as `abcdef123456`."""
    longest = max(map(len, re.split(r"[-_./:]", value)))
    if longest < (8 if any(map(str.isdigit, value)) else 20):
        return False
    letters = sum(map(str.isalpha, value))
    in_words = sum(len(word) for word in _WORD.findall(value) if not _UNPRONOUNCEABLE.search(word))
    in_order = sum(0 <= ord(second) - ord(first) <= 1 for first, second in pairwise(value))
    if letters < 2 or in_order > len(value) / 2 or len(set(value)) < 6:
        return False
    # Chance makes a few speakable runs too, but seldom between so many lone digits and signs.
    breaks = len(re.findall(r"[A-Za-z][\d!@#%^&*+]+(?=[A-Za-z])", value))
    return in_words < letters * 0.6 or breaks >= max(3, len(value) / 16)
