"""When a request that failed is sent again, and how long the wait before that is."""

import time

import tenacity

from ..board import Board
from ..board.messages import Notice
from ..settings import DEFAULT, Settings
from .budget import Budget
from .calls import Call
from .failures import Cause, Failure
from .routes import Route

UNREACHABLE_SECONDS = 20.0
"""No new attempt begins after an address has been dead for this long."""
LONGEST_WAIT = 120.0
"""If a server asks for a longer wait than this, the run pauses instead."""
RATE_LIMIT_SECONDS = 130.0
"""A rate limit is waited out for this long. One per minute resets twice by then, so any other is of another kind."""
LONGEST_BACKOFF = 15.0


def retrying_for(call: Call, route: Route, settings: Settings, budget: Budget, board: Board) -> tenacity.AsyncRetrying:
    began = time.monotonic()
    failures: list[Failure] = []
    waits: list[float] = []
    backoff = tenacity.wait_exponential(settings.backoff / 2, max=LONGEST_BACKOFF)
    # A user who sets the number of retries gets that number, and no more.
    outwaits_limits = settings.sources.get("retries", DEFAULT) == DEFAULT

    def worth_retrying(error: BaseException) -> bool:
        if not isinstance(error, Failure) or not error.transient or (error.delay or 0) > LONGEST_WAIT:
            return False
        failures.append(error)
        if error.cause is Cause.BUSY:
            return len(failures) <= settings.retries or (outwaits_limits and sum(waits) < RATE_LIMIT_SECONDS)
        causes = [failure.cause for failure in failures if failure.cause is not Cause.BUSY or not outwaits_limits]
        if error.cause is Cause.UNREACHABLE and time.monotonic() - began >= UNREACHABLE_SECONDS:
            return False
        return len(causes) <= settings.retries and causes.count(Cause.TIMEOUT) < 2

    def wait(state: tenacity.RetryCallState) -> float:
        failure, least = failures[-1], backoff(state)
        if failure.cause is Cause.BUSY:  # Each refusal counts as a call, so even a back-off of zero must come to grow.
            least = max(least, min(LONGEST_BACKOFF, 2.0 ** (len(failures) - settings.retries) - 1))
        left = min(account.seconds_left() for account in budget.accounts(call.agent))
        waits.append(max(0.0, min(left, max(least + tenacity.wait_random(0, least)(state), failure.delay or 0))))
        if failure.cause is Cause.BUSY:
            text = f"{route.name} is rate-limited (HTTP 429): waiting {waits[-1]:.0f} s, {sum(waits):.0f} s in all"
            board.post(Notice(author=call.agent, task=call.task, topic="wait", text=text))
        return waits[-1]

    return tenacity.AsyncRetrying(retry=tenacity.retry_if_exception(worth_retrying), wait=wait, reraise=True)
