"""The board: an append-only log of typed messages, committed before anyone sees them."""

import functools
import json
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar, cast, get_args

from pydantic_core import to_json

from .journal import Conflict, Journal, JournalError, content_hash
from .masks import Masks, encodable, map_texts
from .messages import Message, ModelCall, Posted, Started, Submission, ToolCall, UserMessage
from .prompts import Prompts

M = TypeVar("M", bound=Posted)
Step = TypeVar("Step", ModelCall, ToolCall)

REDACTED = "[redacted]"
# Placeholders such as "none" or "ollama" are common as keys, and hiding them would mangle ordinary text.
SHORTEST_SECRET = 8

# A run is rebuilt from these fields, so a mask in one would break it. Whatever shows them hides tokens itself.
_NEVER_MASKED = frozenset(
    {"kind", "run", "parent", "crew", "settings", "repo", "digest"}
    | {"base", "change", "modes", "files", "deleted", "writes"}
)
# Beside a message's own fields: where its files hold tokens, as [content hash, start, end].
_PLACES = "token_places"

_as_json = json.JSONEncoder(ensure_ascii=False, default=str).encode


def digest(*parts: Any) -> str:
    """Return a short, stable fingerprint of JSON-like values."""
    return content_hash(json.dumps(parts, sort_keys=True, default=str).encode())[:16]


@functools.cache
def _kinds() -> dict[str, type[Posted]]:
    return {kind.model_fields["kind"].default: kind for kind in get_args(get_args(Message)[0])}


def _are_the_users(messages: Iterable[Posted]) -> bool:
    return all(isinstance(message, UserMessage) for message in messages)


def wrap_up_key(key: str) -> str:
    """Return the key under which a step is stored if the agent was told to wrap up in it."""
    return f"{key}!"


class Board:
    """A board holds a run's messages, in memory and in its journal. It is safe to use from any thread."""

    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        self.masks = Masks(lambda text: any(text in entry for entry in journal.entries()))
        self._placed: set[str] = set()
        self._messages: list[Message] = []
        self._by_kind: dict[type, list[Any]] = defaultdict(list)
        self._steps: dict[tuple[type, str, str], Any] = {}
        self._keys: set[str] = set()
        self.prompts = Prompts()
        self._secrets: list[str] = []
        self._watchers: list[Callable[[Message], None]] = []
        self._lock = threading.RLock()
        self.refresh()

    @property
    def messages(self) -> Sequence[Message]:
        return self._messages

    @property
    def started(self) -> Started:
        if not self.all(Started):
            raise JournalError("the journal is empty: the run was stopped before it began")
        return self.all(Started)[0]

    def __getitem__(self, message_id: int) -> Message:
        return self._messages[message_id - 1]

    def all(self, kind: type[M]) -> Sequence[M]:
        return self._by_kind[kind]

    def step(self, kind: type[Step], key: str, fingerprint: str) -> Step | None:
        """Return the latest call recorded under this key, if it had the same input."""
        return self._steps.get((kind, key, fingerprint))

    def has_step(self, key: str) -> bool:
        """Tell whether any call is recorded under this key."""
        return key in self._keys

    def has_taken_step(self, key: str) -> bool:
        """Tell whether a turn made this step, be it an ordinary one or one in which it was told to wrap up."""
        return self.has_step(key) or self.has_step(wrap_up_key(key))

    def watch(self, watcher: Callable[[Message], None]) -> None:
        """Call `watcher` with each new message, in order, on the thread that posts it."""
        self._watchers.append(watcher)

    def hide(self, secrets: Iterable[str]) -> None:
        """Keep these secrets out of all that is posted from now on."""
        kept = {*self._secrets, *(secret for secret in secrets if len(secret) >= SHORTEST_SECRET)}
        self._secrets = sorted(kept, key=len, reverse=True)

    def redact(self, text: str) -> str:
        """Return the text as it may be shown or sent: without our keys, and with the project's tokens masked."""
        return self.masks.hide(self.without_keys(text))

    @property
    def hidden_count(self) -> int:
        """Count the keys and tokens that `redact` hides. None is ever dropped, so an equal count means the same set."""
        return len(self._secrets) + len(self.masks)

    def has_nothing_to_hide(self, value: Any) -> bool:
        """Tell whether each text in a JSON-like value may be sent as it is."""
        try:
            return self._is_clean(to_json(value, fallback=str).decode())
        except ValueError:  # It holds half of a surrogate pair.
            return False

    def without_keys(self, text: str) -> str:
        """Return the text as a file may hold it: without our keys, but with the project's own tokens."""
        for secret in self._secrets:
            text = text.replace(secret, REDACTED)
        return text

    def post(self, message: M) -> M:
        """Commit one message, and return it as it was stored."""
        return cast(M, self.post_all([message])[0])

    def post_all(self, messages: Sequence[Posted], unless: Callable[[], bool] = bool) -> list[Message]:
        """Commit messages together or not at all. A negative `reply_to` counts back from the message itself.

        Nothing is posted if `unless` holds for all that stands before them, whichever process posted it.
        """
        with self._lock:
            while not unless():
                first = len(self._messages) + 1
                entries = [self._encode(message, number) for number, message in enumerate(messages, first)]
                try:
                    self.journal.append(first, entries)
                except Conflict:
                    # Only the user may write beside the process that drives the run.
                    if not (theirs := self.refresh()) or not (_are_the_users(theirs) or _are_the_users(messages)):
                        raise
                else:
                    return self._take(entries)
            return []

    def refresh(self) -> list[Message]:
        """Read what another process has posted since."""
        with self._lock:
            return self._take(self.journal.entries(after=len(self._messages)))

    def _encode(self, message: Posted, number: int) -> str:
        fields = self.prompts.stored_fields(message) if isinstance(message, ModelCall) else message.model_dump()
        fields |= {"id": number, "time": time.time()}
        if message.reply_to is not None and message.reply_to < 0:
            fields["reply_to"] = number + message.reply_to
        if isinstance(message, Started):
            self.masks.salt_with(message.base)
        if places := self._token_places(message):
            fields[_PLACES] = places
        if self._is_clean(entry := _as_json(fields)):
            return entry
        return _as_json({name: self._clean(name, value) for name, value in fields.items()})

    def _is_clean(self, encoded: str) -> bool:
        """Tell whether an encoded entry can be stored as it is, with nothing to hide or replace.

        One search of the whole is far quicker than a walk through a long prompt, and nearly always finds nothing.
        """
        has_key = any(_as_json(secret)[1:-1] in encoded for secret in self._secrets)
        return not (has_key or self.masks.found_in(encoded)) and encodable(encoded) == encoded

    def _clean(self, field: str, value: Any) -> Any:
        hide = self.without_keys if field in _NEVER_MASKED or field == _PLACES else self.redact
        return map_texts(value, lambda text: hide(encodable(text)))

    def _token_places(self, message: Posted) -> list[tuple[str, int, int]]:
        """Locate known tokens in a message's files, so that a process with only the journal can mask them too.

        A password from `.env` may also stand in a source file, where nothing shows that it is one.
        """
        if not self.masks:
            return []
        places = {}
        for hashed in sorted(self._contents_to_search(message)):
            text = self._text(hashed)
            for token in self.masks.found_in(text):
                if token not in self._placed:
                    places[token] = hashed, text.index(token), text.index(token) + len(token)
        return list(places.values())

    def _contents_to_search(self, message: Posted) -> set[str]:
        """Return the hashes of the files in which a token was found, or of changed files before and after."""
        match message:
            case Started(repo=repo, base=base, change=change) if repo:
                return {
                    hashed for files in (base, change or {}) for path in repo.with_tokens if (hashed := files.get(path))
                }
            case Submission(files=files) | ToolCall(writes=files):
                base = self.started.base if self.all(Started) else {}
                return set(filter(None, [*files.values(), *map(base.get, files)]))
        return set()

    def _text(self, hashed: str) -> str:
        """Return a file's text, or nothing in a copy of the journal that has only the entries."""
        try:
            return self.journal.get(hashed).decode(errors="replace")
        except JournalError:
            return ""

    def _take(self, entries: list[str]) -> list[Message]:
        taken = [self._decode(entry) for entry in entries]
        for message in taken:
            self._messages.append(message)
            self._by_kind[type(message)].append(message)
            if isinstance(message, ModelCall | ToolCall):
                self._steps[type(message), message.key, message.digest] = message
                self._keys.add(message.key)
        for message in taken:
            for watcher in self._watchers:
                watcher(message)
        return taken

    def _decode(self, entry: str) -> Message:
        """Read an entry, and learn the tokens that it points to."""
        try:
            fields = json.loads(entry)
            message = cast(Message, _kinds()[fields["kind"]].model_validate(fields))
            if isinstance(message, ModelCall):
                message = self.prompts.restore(message, fields)
            text_of = functools.cache(self._text) if _PLACES in fields else self._text
            tokens = {text_of(hashed)[start:end] for hashed, start, end in fields.get(_PLACES, ())} - {""}
        except (ValueError, KeyError, TypeError) as error:
            raise JournalError(f"the journal has a damaged entry: {entry[:60]!r}") from error
        if isinstance(message, Started):
            self.masks.salt_with(message.base)
        self.masks.add(tokens)
        self._placed.update(tokens)
        return message
