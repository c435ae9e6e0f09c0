"""Keeps keys out of what a tool returns or raises. Only this process knows those in the project's `.env`."""

import os
import re
from typing import Any

_SECRET_NAME = re.compile(
    r"(^|_)((API)?KEY|TOKEN|SECRET|PASS(WORD|WD)?|AUTH|CREDENTIALS?|COOKIE|PAT)(_|$)", re.IGNORECASE
)
_PASSWORD_IN_URL = re.compile(r"://[^/:@]*:([^/@]+)@")
# To hide a short value, or a plain word such as `postgres`, would mangle ordinary text.
_TOO_COMMON = re.compile(r".{0,7}|[a-z]{8,11}")


def without_secrets(value: Any) -> Any:
    """Return a JSON-like value with the secrets in its texts hidden."""
    return _hidden(value, _secrets())


def _hidden(value: Any, secrets: list[str]) -> Any:
    if isinstance(value, dict):
        return {key: _hidden(inner, secrets) for key, inner in value.items()}
    if isinstance(value, list):
        return [_hidden(item, secrets) for item in value]
    for secret in secrets if isinstance(value, str) else ():
        value = value.replace(secret, "[redacted]")
    return value


def _secrets() -> list[str]:
    found = [value for name, value in os.environ.items() if _SECRET_NAME.search(name)]
    found += [password for value in os.environ.values() for password in _PASSWORD_IN_URL.findall(value)]
    return sorted((each for each in found if not _TOO_COMMON.fullmatch(each)), key=len, reverse=True)
