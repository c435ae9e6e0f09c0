"""What a caller may set on any run, and what it gets back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

from pydantic import ValidationError

from ..board.messages import Message, Question, Status
from ..definition import parse_duration
from ..definition.crew import Limits
from ..errors import UsageError

if TYPE_CHECKING:
    from ..gateway import Pool

EXIT_CODES = {"accepted": 0, "error": 1, "rejected": 3, "paused": 4, "unproven": 5}
INTERRUPTED = 130


class Options(TypedDict, total=False):
    model: str | None
    base_url: str | None
    out: str | Path | None
    limits: Mapping[str, Any] | Limits | None
    """`calls`, `tokens`, `cost`, `time`, `rounds`, `steps`."""
    settings: Mapping[str, Any] | None
    """Any other setting, by its name in the settings files."""
    trust: bool
    """Allow a crew that runs local Python or starts a server."""
    sandbox: bool
    """False runs model-written code even where no sandbox is to be had."""
    memory: bool
    """False switches long-term memory off."""
    on_message: Callable[[Message], None] | None
    """Called with each message that is posted, on any thread."""
    ask: Callable[[Question], str] | None
    """Puts a question to the user. Where it has choices, the answer starts with one. Without this, the run pauses."""
    pool: "Pool | None"
    """Not public: what the runs of a batch share."""
    test_runs: Path | None
    """Not public: the folder in which the runs of an evaluation share the results of identical test runs."""


@dataclass(frozen=True)
class Result:
    """How a run ended."""

    folder: Path
    summary: dict[str, Any]
    """The content of run.json."""
    exit_code: int

    @property
    def status(self) -> Status:
        status: Status = self.summary["status"]
        return status

    @property
    def id(self) -> str:
        return str(self.summary["id"])

    @property
    def reason(self) -> str:
        return str(self.summary["reason"])

    @property
    def files(self) -> dict[str, str]:
        """Path to SHA-256 of what is in `artifacts/`, or else in `draft/`."""
        return dict(self.summary["files"])

    @property
    def usage(self) -> dict[str, Any]:
        return dict(self.summary["usage"])


def checked(options: Options) -> Options:
    if unknown := set(options) - set(Options.__annotations__):
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    return options


def flags(options: Options) -> dict[str, Any]:
    named = {"model": options.get("model"), "base_url": options.get("base_url"), "out": options.get("out")}
    return {**(options.get("settings") or {}), **{name: value for name, value in named.items() if value is not None}}


def read_limits(given: Mapping[str, Any] | Limits | None) -> Limits:
    values = given.model_dump() if isinstance(given, Limits) else dict(given or {})
    if unknown := set(values) - set(Limits.model_fields):
        raise UsageError(f"there is no limit {min(unknown)!r}", f"the limits are {', '.join(Limits.model_fields)}")
    try:
        if isinstance(values.get("time"), str):
            values["time"] = parse_duration(values["time"])
        limits = Limits(**values)
    except ValidationError as error:
        raise UsageError(f"bad limit on {error.errors()[0]['loc'][0]}: {error.errors()[0]['msg']}") from None
    except ValueError as error:
        raise UsageError(f"bad limit on time: {error}", "give seconds, or a time such as 10m") from None
    for name, value in limits.model_dump(exclude_none=True).items():
        if not (name == "steps") <= value < 1e18:
            raise UsageError(f"the limit on {name} cannot be {str(value)[:20]}")
    return limits
