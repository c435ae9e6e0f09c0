"""What the adapters share: the interface, the time-out on silence, and turning an SDK's errors into failures."""

import asyncio
import json
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import ModuleType
from typing import Any
from urllib.parse import quote

import httpx2

from ..failures import Cause, Failure, Oversized, classify
from ..request import Request
from ..routes import Route
from .completion import Completion, Progress, within
from .http import is_streamed


class Endpoint(ABC):
    """Sends requests to one address in one protocol."""

    sdk: ModuleType
    listing_path = "/models"
    client: Any

    def __init__(self, route: Route, private_headers: tuple[str, ...] = ()) -> None:
        """Set the headers of every request.

        The SDK reads `private_headers` and custom ones from the environment. They are meant for its maker alone, so no
        other provider gets them.
        """
        maker = self.sdk.__name__
        custom = os.environ.get(f"{maker.upper()}_CUSTOM_HEADERS", "").split("\n")
        private = [*private_headers, *(line.partition(":")[0].strip() for line in custom if ":" in line)]
        self._headers: dict[str, Any] = {}
        if route.profile.name != maker:
            self._headers |= dict.fromkeys(private, self.sdk.omit)
        if route.profile.name != maker or not route.key:
            self._headers["Authorization"] = f"Bearer {route.key}" if route.key else self.sdk.omit

    @abstractmethod
    def _body(self, request: Request) -> dict[str, Any]:
        """Return the request in this protocol's form. A parameter that is None is left out."""

    @abstractmethod
    async def _receive(
        self, body: dict[str, Any], headers: Mapping[str, Any], request: Request, progress: Progress
    ) -> Completion:
        """Send the body through the SDK, and tell `progress` of each piece of the reply."""

    async def close(self) -> None:
        await self.client.close()

    async def get(self, url: str, route: Route, seconds: float) -> Any:
        """Return the JSON at this URL. Raises `Failure`."""
        try:
            with self._failures(route, seconds):
                async with asyncio.timeout(seconds):
                    response = await self.client.get(url, cast_to=httpx2.Response, options={"headers": self._headers})
                return _parsed(response)
        except Oversized:
            raise Failure(Cause.BROKEN, "the answer is too long") from None

    def body(self, request: Request) -> dict[str, Any]:
        parameters = self._body(request).items()
        return {
            name: value for name, value in parameters if value is not None and name not in request.abilities.dropped
        }

    async def send(
        self, request: Request, body: dict[str, Any], progress: Progress, silence: float, longest: float
    ) -> Completion:
        """Return the whole reply, unless it is silent for `silence` seconds or takes `longest` in all.

        Raises `Failure` or `Oversized`.
        """
        headers, task = dict(self._headers), request.task
        if task:
            headers["X-Crew-Task"] = task if task.isascii() and task.isprintable() else quote(task)
        now = asyncio.get_running_loop().time
        last_moment = now() + longest
        with self._failures(request.route, min(silence, longest)):
            async with asyncio.timeout(min(silence, longest)) as timer:

                def extend() -> None:
                    if not timer.expired():
                        timer.reschedule(min(now() + silence, last_moment))

                progress.on_advance = extend
                return await self._receive(body, headers, request, progress)

    @contextmanager
    def _failures(self, route: Route, seconds: float) -> Iterator[None]:
        try:
            yield
        except TimeoutError:
            raise Failure(Cause.TIMEOUT, f"it was silent for {seconds:.3g} s") from None
        except (self.sdk.APIConnectionError, httpx2.HTTPError) as error:
            cause = error if isinstance(error, httpx2.HTTPError) else error.__cause__
            if isinstance(cause, Oversized):
                raise cause from None
            unsent = isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError)
            detail = str(cause) or type(cause).__name__
            detail = "the connection was refused" if detail == "All connection attempts failed" else detail
            raise Failure(Cause.UNREACHABLE if unsent else Cause.BROKEN, detail) from None
        except self.sdk.APIError as error:
            response = getattr(error, "response", None)
            if response is not None and not response.is_success:
                raise classify(response.status_code, response.text, response.headers, route) from None
            said = {"error": within(error.body, "error") or error.body}
            raise classify(200, json.dumps(said), {}, route) from None
        except (ValueError, TypeError, LookupError, AttributeError, AssertionError, RuntimeError) as error:
            # The SDKs trust a server to keep to the protocol, and fail in these ways where one does not.
            raise Failure(Cause.BROKEN, f"the answer cannot be read: {error!r}", status=200) from None


def ended_early() -> Failure:
    return Failure(Cause.BROKEN, "the stream ended before the reply did", status=200)


async def unstreamed(response: httpx2.Response, route: Route) -> dict[str, Any] | None:
    """Return the reply of a server that sent it whole, or None if it comes as events. Raises `Failure`."""
    if is_streamed(response) or (await response.aread()).lstrip().startswith((b"data:", b"event:", b":")):
        return None
    value = _parsed(response)
    reply = value[0] if isinstance(value, list) and value else value
    if not isinstance(reply, dict) or reply.get("error"):
        raise classify(200, response.text, response.headers, route)
    return reply


def _parsed(response: httpx2.Response) -> Any:
    text = response.content.decode("utf-8-sig", errors="replace")
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        if text.lstrip()[:15].lower().startswith(("<!doctype html", "<html")):
            raise Failure(Cause.BROKEN, "the answer is a web page", status=200, body="page") from None
        raise Failure(Cause.BROKEN, f"the answer is not JSON: {text.strip()!r}", status=200) from None
