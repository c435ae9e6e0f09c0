"""The same request done three ways: by crewboard, by a stock crewAI Crew, and by a bare `openai` loop.

python -m benchmarks.ways stock|bare URL REQUEST
"""

import sys
from typing import Any

from .stock_crew import STEPS, run_stock_crew

MODEL = "scripted"
NAMES = {"ours": "crewboard", "stock": "stock crewAI", "bare": "bare loop"}


def ours(request: str, url: str, **options: Any) -> None:
    import crewboard

    result = crewboard.kickoff(request, base_url=url, model=MODEL, **options)
    if result.status != "accepted":
        from .figures import Unmeasurable

        raise Unmeasurable(f"the run ended {result.status}: {result.reason}")


def stock(request: str, url: str) -> None:
    run_stock_crew(request, base_url=url, model=MODEL)


def bare(request: str, url: str) -> None:
    """The floor: each role is one call, and sees what the earlier ones said."""
    import openai

    said = [request]
    with openai.OpenAI(base_url=url, api_key="none") as client:
        for role, _, description, expected in STEPS:
            brief = "\n\n".join([*said, f"You are {role}. {description} {expected}"])
            reply = client.chat.completions.create(model=MODEL, messages=[{"role": "user", "content": brief}])
            said.append(reply.choices[0].message.content or "")


def command(way: str, request: str, url: str) -> list[str]:
    if way == "ours":
        return [sys.executable, "-m", "crewboard", "kickoff", request, "--base-url", url, "--model", MODEL]
    return [sys.executable, "-m", __name__, way, url, request]


if __name__ == "__main__":
    {"stock": stock, "bare": bare}[sys.argv[1]](sys.argv[3], sys.argv[2])
