"""A request that failed, and what its error says: wait, change something, or give up."""

import email.utils
import json
import re
import time
from collections.abc import Mapping
from enum import Enum
from typing import Any

from .routes import Route

_OVERFLOW = re.compile(
    r"maximum context length|context[ _](window|length|size|limit)|(prompt|input) is too long|range of input length"
    r"|input token count.*exceeds|too many (input )?tokens(?! per)|reduce the length|request.too.large",
    re.IGNORECASE,
)
_NO_MODEL = re.compile(
    r"(model|deployment).?not.?(found|exist)|(unknown|invalid|no such|not a valid|unsupported) model"
    r"|\bmodels?\b.{0,120}(not found|not exist|n't exist)|not_found_error.*model",
    re.IGNORECASE,
)
_BAD_KEY = re.compile(r"api.?key.{0,20}(not valid|invalid|expired)|(invalid|incorrect|valid).api.?key", re.IGNORECASE)
_NO_CREDIT = re.compile(r"credit balance is too low|billing_error")
# One request that is larger than a whole minute's allowance gains nothing by waiting.
_NEVER_FITS = re.compile(r"Request too large.{0,200}\(TPM\): Limit")
_BAD_TOOL = re.compile(r"invalid_function_parameters|[Ii]nvalid schema for function|input_schema|function_declarations")
_DELAY = re.compile(r"(?:retryDelay\W+|(?:retry|try again) in )(\d+(?:\.\d+)?) ?(ms|s)", re.IGNORECASE)


class Cause(Enum):
    UNREACHABLE = "cannot be reached"
    TIMEOUT = "did not answer in time"
    BROKEN = "failed"
    BUSY = "is limiting requests"
    CREDIT = "has no credit left for this key"
    KEY = "refused the key"
    ROUTE = "is no chat endpoint"
    MODEL = "does not know the model"
    OVERFLOW = "found the prompt too long"
    REQUEST = "refused the request"


class Oversized(Exception):
    """The reply passed a size limit, and was not read further."""


class Failure(Exception):
    """A request failed. `body` is all that the server said, for matching; `detail` is the part worth showing."""

    def __init__(
        self, cause: Cause, detail: str, *, status: int | None = None, body: str = "", delay: float | None = None
    ) -> None:
        super().__init__(detail)
        self.cause, self.detail, self.status, self.body, self.delay = cause, detail, status, body, delay

    @property
    def transient(self) -> bool:
        return self.cause in (Cause.UNREACHABLE, Cause.TIMEOUT, Cause.BROKEN, Cause.BUSY)

    def describe(self, route: Route) -> str:
        """Describe the failure in one line, with the URL and the status."""
        status = f" (HTTP {self.status})" if self.status else ""
        subject = f" {route.model!r}" if self.cause is Cause.MODEL else ""
        return f"{route.url} {self.cause.value}{subject}{status}" + (f": {self.detail}" if self.detail else "")

    def hint(self, route: Route) -> str:
        """Return the likely fix, for the user."""
        match self.cause:
            case Cause.KEY if route.key:
                return "; ".join(filter(None, [f"check the key in {route.key_name}", route.profile.key_advice]))
            case Cause.KEY:
                return "no key was sent: set CREW_API_KEY in the environment or .env"
            case Cause.ROUTE if not route.url.endswith("/v1"):
                root = re.sub(r"/(api|v1)(/.*)?$", "", route.url)
                return f"the base URL usually ends in /v1: try --base-url {root}/v1"
            case Cause.ROUTE:
                return "check --base-url: it is the address that /chat/completions is added to"
            case Cause.MODEL if route.profile.name == "ollama":
                return f"check --model, or fetch it: ollama pull {route.model}"
            case Cause.MODEL:
                return "check --model"
            case Cause.UNREACHABLE if not route.embedded:
                return "check that the server is running, and the host and port in --base-url"
            case Cause.CREDIT:
                return "add credit or choose another --model, then `crew resume`"
            case Cause.TIMEOUT:
                return "raise CREW_CALL_TIMEOUT or choose another --model, then `crew resume`"
            case Cause.BUSY:
                return "wait, or set CREW_REQUESTS_PER_MINUTE, then `crew resume`"
        return "wait, or choose another --model, then `crew resume`"


def classify(status: int, body: str, headers: Mapping[str, str], route: Route) -> Failure:
    """Turn an endpoint's error into a `Failure` with its cause, whichever status and shape it came in."""
    body = body[:20_000].replace(route.key, "[redacted]") if len(route.key) >= 8 else body[:20_000]
    error = _error(body)
    if upstream := _upstream(error):
        body += f"\n{upstream}"
    code = error.get("code")
    meant = code if status == 200 and isinstance(code, int) and 400 <= code < 600 else status
    if meant == 402 or _NO_CREDIT.search(body) or (route.profile.final_quota and "insufficient_quota" in body):
        cause = Cause.CREDIT
    elif (meant == 429 and not _NEVER_FITS.search(body)) or (meant == 200 and "rate_limit" in body):
        cause = Cause.BUSY
    elif meant == 400 and _BAD_TOOL.search(body):  # It quotes the tool's schema, which may hold any words.
        cause = Cause.REQUEST
    elif meant == 413 or _OVERFLOW.search(body):
        cause = Cause.OVERFLOW
    elif meant != 401 and meant < 500 and _NO_MODEL.search(body):
        cause = Cause.MODEL
    elif meant in (401, 403) or (meant < 500 and _BAD_KEY.search(body)):
        cause = Cause.KEY
    elif meant in (404, 405) or 300 <= meant < 400:
        cause = Cause.ROUTE
    elif meant in (200, 408, 409, 425) or meant >= 500:
        cause = Cause.BROKEN
    else:
        cause = Cause.REQUEST
    detail = str(error.get("message") or error.get("detail") or re.sub(r"<[^<>]*>", " ", body))
    detail += f" ({upstream})" if upstream else ""
    if "location" in headers:
        detail = f"it redirects to {headers['location']}"
    return Failure(cause, " ".join(detail.split()), status=status, body=body, delay=_delay(headers, body))


def _error(body: str) -> dict[str, Any]:
    try:
        value = json.loads(body)
    except (ValueError, RecursionError):
        return {}
    value = value[0] if isinstance(value, list) and value else value
    value = value.get("error") or value if isinstance(value, dict) else value
    return value if isinstance(value, dict) else {"message": value}


def _upstream(error: dict[str, Any]) -> str:
    """Return the cause that OpenRouter passes on from a provider, as text, as JSON in text, or as an object."""
    metadata = error.get("metadata")
    if not isinstance(metadata, dict) or not (raw := metadata.get("raw")):
        return ""
    text = raw if isinstance(raw, str) else json.dumps(raw, ensure_ascii=False)
    inner = _error(text)
    return f"{metadata.get('provider_name') or 'upstream'}: {inner.get('message') or inner.get('detail') or text}"


def _delay(headers: Mapping[str, str], body: str) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        if re.fullmatch(r"\d{1,12}(\.\d+)?", value := headers.get(name, "").strip()):
            return float(value) * unit
    if date := email.utils.parsedate_tz(headers.get("retry-after", "")):
        return max(0.0, email.utils.mktime_tz(date) - time.time())
    if found := _DELAY.search(body):
        return float(found[1]) / (1000 if found[2] == "ms" else 1)
    return None
