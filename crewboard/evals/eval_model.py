"""The evaluation's own model calls: a rubric's grader, live witnesses, an arbiter's opinions."""

import json
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, closing
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from ..board import Board, SqliteJournal, digest
from ..board.messages import ModelCall, Usage
from ..board.views import total
from ..definition.crew import Crew, Limits
from ..errors import Mistake
from ..gateway import Call, Gateway, Overflow, Pool
from ..gateway.replies import parse_json
from ..settings import Settings

T = TypeVar("T", bound=BaseModel)

_TRIES = 2
# A file of disputes needs more calls and tokens than a run's default limits allow. The one on cost still holds.
_HIGH_LIMITS = Limits(calls=10**6, tokens=10**10)


class EvalModel:
    """Calls a model for the evaluation itself. The calls are journaled, so that a resume pays for none again."""

    def __init__(self, gateway: Gateway, board: Board) -> None:
        self._gateway, self._board = gateway, board
        self._used: set[int] = set()

    @property
    def model(self) -> str | None:
        return self._gateway.settings.model

    @property
    def usage(self) -> Usage:
        return total(call.usage for call in self._board.all(ModelCall) if call.id in self._used)

    async def say(self, messages: list[Mapping[str, Any]], *, header: str, **options: Any) -> str:
        """Send the messages, and return the reply's text. `options` are fields of a `Call`."""
        key = f"{header}/{digest(options.get('model'))}"
        try:
            reply = await self._gateway.complete(Call(key, header, header, messages, **options))
        except Overflow as overflow:
            raise Mistake("the prompt is too long for the model") from overflow
        self._used.add(reply.id)
        return reply.text

    async def ask(
        self, prompt: str, answer: type[T], *, header: str, model: str | None = None, temperature: float | None = None
    ) -> T:
        """Ask for JSON that fits the type `answer`, and return it parsed. Raises `Mistake` if no answer is usable."""
        schema = answer.model_json_schema()
        shape = f"Answer with one JSON object of this schema: {json.dumps(schema)}"
        messages: list[Mapping[str, Any]] = [{"role": "user", "content": f"{prompt}\n\n{shape}"}]
        for _ in range(_TRIES):
            text = await self.say(messages, header=header, schema=schema, model=model, temperature=temperature or 0)
            try:
                return answer.model_validate(parse_json(text))
            except (Mistake, ValidationError) as error:
                problem = " ".join(str(error).split())[:300]
            messages = [*messages, {"role": "assistant", "content": text or "?"}, {"role": "user", "content": problem}]
        raise Mistake(problem)


@asynccontextmanager
async def open_eval_model(
    journal: Path, settings: Settings, *, limits: Limits | None = None, pool: Pool | None = None
) -> AsyncIterator[EvalModel]:
    journal.parent.mkdir(parents=True, exist_ok=True)
    with closing(SqliteJournal(journal, create=True)) as opened:
        board, empty_crew = Board(opened), Crew(name="eval", agents={}, tasks={}, arbiter=())
        gateway = Gateway(board, settings, empty_crew, (limits or Limits()).over(_HIGH_LIMITS), pool=pool)
        await gateway.open()
        try:
            yield EvalModel(gateway, board)
        finally:
            await gateway.close()
