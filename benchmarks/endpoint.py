"""The endpoint that every way of working is measured on. It answers from a function, and keeps what it was sent."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from crewboard.testing import Completion, Fault, Request, ScriptedEndpoint

Player = Callable[[Request], Any]
"""Stands in for a model. It returns any reply that `ScriptedEndpoint` takes."""


@dataclass(frozen=True)
class Exchange:
    request: Request
    reply: Any
    arrived: float


class Endpoint(ScriptedEndpoint):
    """With `peers`, a request without a task's header is work. Otherwise it is crewboard's probe."""

    def __init__(self, player: Player, *, latency: float = 0, tools: bool = True, peers: bool = False) -> None:
        super().__init__({"*": player}, tools=tools)
        self.exchanges: list[Exchange] = []
        self._player, self._latency, self._peers = player, latency, peers

    @property
    def flags(self) -> list[str]:
        return ["--base-url", self.url, "--model", self.model]

    def _answer(self, request: Request) -> Any:
        arrived = time.time()
        reply = self._player(request) if self._peers else super()._answer(request)
        if isinstance(reply, Fault) or not (request.task or self._peers):
            return reply
        self.exchanges.append(Exchange(request, reply, arrived))
        return Completion(reply, delay=self._latency)


def step_of(request: Request) -> int:
    """How many replies the conversation holds already."""
    return sum(message["role"] == "assistant" for message in request.body["messages"])
