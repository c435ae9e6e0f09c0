"""Chooses agents for the tasks of a crewAI project that does not say who does what."""

import re
from collections import Counter
from collections.abc import Mapping

from ..values import Table

_FILLER = {"agen", "task", "that", "with", "your", "this", "from", "will", "they", "thei", "have", "into", "make"}
# A task is named for its verb and an agent for its trade, and the two seldom share a stem.
_TRADES = (
    {"rese", "anal", "inve", "stud", "find", "gath"},
    {"writ", "draf", "auth", "comp", "summ"},
    {"revi", "edit", "proo", "qual", "veri", "eval"},
    {"code", "deve", "engi", "prog", "impl"},
)


def assign_agents(tasks: Mapping[str, Table], agents: Mapping[str, Table]) -> dict[str, str]:
    """Choose an agent for each task that names none."""
    idle = [name for name, task in tasks.items() if not task.get("agent")]
    if not agents:
        return {}
    named = {name: [agent for agent in agents if _stems(agent) & _stems(name)] for name in idle}
    # Such files are nearly always written in step, the first agent for the first task, unless their names say not.
    paired = dict(zip(idle, agents, strict=False))
    if len(idle) == len(tasks) == len(agents) and all(paired[name] in named[name] or not named[name] for name in idle):
        return paired
    profiles = {name: _weights(name, agent.get("role"), agent.get("goal")) for name, agent in agents.items()}
    spread = Counter(stem for profile in profiles.values() for stem in profile)

    briefs = {name: _weights(name, None, tasks[name].get("description")) for name in idle}

    def fit(task: str, agent: str) -> float:
        wanted = briefs[task]
        shared = sum(weight * wanted[stem] / spread[stem] ** 2 for stem, weight in profiles[agent].items())
        title = _stems(agent) | _stems(agents[agent].get("role"))
        return shared + 16 * any(task[:4].lower() in trade and title & trade for trade in _TRADES)

    return {task: max(agents, key=lambda agent: fit(task, agent)) for task in idle}


def _weights(name: str, title: object, text: object) -> Counter[str]:
    """Weigh the word stems of an agent or a task. A word in a name says more than one in a sentence."""
    return Counter(dict.fromkeys(_stems(text), 1) | dict.fromkeys(_stems(title) | _stems(name), 4))


def _stems(text: object) -> set[str]:
    """Return the first four letters of each word, so that `writer` matches `writing`.

    Chinese has no spaces, so each pair of characters counts as a word.
    """
    lowered = re.sub(r"\{[^{}]*\}", "", str(text or "")).lower()
    words = [*re.findall(r"[a-zà-ÿа-я]{4,}", lowered), *re.findall(r"(?=([\u4e00-\u9fff]{2}))", lowered)]
    return {word[:4] for word in words} - _FILLER
