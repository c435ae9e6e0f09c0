"""A stock crewAI Crew with the software crew's four roles, scored by the same hidden tests as `crew eval`.

    python benchmarks/stock_crew.py humaneval.jsonl --base-url http://127.0.0.1:8080/v1 --limit 20 --out stock
    crew eval humaneval.jsonl --limit 20 --against stock

The same command goes on where it stopped. Such a crew has no notion of refusing, so all that it delivers is accepted.
"""

import argparse
import asyncio
import logging
import os
import re
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

# crewboard is imported late, so that it is no part of the stock crew's start-up time.
if TYPE_CHECKING:
    from crewboard.evals.results import Score
    from crewboard.evals.suite import Task

_QUIET = {
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "OTEL_SDK_DISABLED": "true",
    "PYTHON_DOTENV_DISABLED": "1",
}
# Role, goal, task, expected output.
STEPS = (
    ("Product manager", "Say exactly what is to be built", "Write a short specification.", "A few numbered criteria."),
    ("Developer", "Write correct code", "Write the code.", "The complete file in one Python code block."),
    ("Tester", "Find faults with tests", "Write a few pytest tests.", "The tests in one Python code block."),
    (
        "Reviewer",
        "Deliver correct code",
        "Review the code against the specification and the tests, and mend any fault.",
        "The final, complete code, without the tests, in one Python code block.",
    ),
)


@dataclass(frozen=True)
class StockRun:
    outputs: list[str]
    """Of product, dev, test and review."""
    calls: int
    tokens: int


def quietly() -> None:
    """Call before crewAI is imported: it then contacts nobody but the model."""
    os.environ.update(_QUIET)
    logging.getLogger("crewai").setLevel(logging.ERROR)


def run_stock_crew(request: str, *, base_url: str, model: str, max_tokens: int | None = None) -> StockRun:
    """Build the Crew and run its four tasks in sequence, as crewAI's own template does."""
    quietly()
    import crewai

    agents, tasks = [], []
    for role, goal, description, expected in STEPS:
        # One LLM each: crewAI adds up the agents' totals, and would count a shared one four times.
        llm = crewai.LLM(
            model=model,
            provider="openai",
            base_url=base_url,
            api_key=os.environ.get("CREW_API_KEY", "none"),
            temperature=0,
            max_tokens=max_tokens,
            timeout=3600,
        )
        agents.append(crewai.Agent(role=role, goal=goal, backstory="You work in a small software team.", llm=llm))
        brief = f"{description} The request:\n\n{request}"
        tasks.append(crewai.Task(description=brief, expected_output=expected, agent=agents[-1]))
    output = crewai.Crew(agents=list(agents), tasks=tasks, tracing=False).kickoff()
    assert isinstance(output, crewai.CrewOutput)
    usage = output.token_usage
    return StockRun([task.raw for task in output.tasks_output], usage.successful_requests, usage.total_tokens)


def _score(task: "Task", options: argparse.Namespace, folder: Path) -> "Score":
    from crewboard.evals.grading import Grade, by_tests, files_in
    from crewboard.evals.results import Score
    from crewboard.workspace import choose_sandbox

    sandbox = asyncio.run(choose_sandbox())
    began = time.monotonic()
    run = run_stock_crew(task.request, base_url=options.base_url, model=options.model, max_tokens=options.reply_tokens)
    seconds = time.monotonic() - began
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "outputs.md").write_text("\n\n---\n\n".join(run.outputs), encoding="utf-8")
    # The reviewer's code or, where the review holds none, the developer's.
    files = files_in(run.outputs[1], task) | files_in(run.outputs[3], task)
    grade = asyncio.run(by_tests(task, files, sandbox)) if task.solvable else Grade(False, "it cannot be done")
    return Score(
        task=task.id,
        status="accepted",
        solved=grade.solved,
        graded_by="tests" if task.solvable else "refusal",
        detail=grade.detail,
        calls=run.calls,
        tokens=run.tokens,
        seconds=round(seconds, 2),
        run=str(folder),
    )


def main() -> None:
    from crewboard.board import digest
    from crewboard.evals.results import FILE_NAME, Score, load_kept, save, tabulate
    from crewboard.evals.suite import load_suite

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suite")
    parser.add_argument("--base-url", required=True)
    parser.add_argument("--model", default="default")
    parser.add_argument("--limit", type=int)
    parser.add_argument("--reply-tokens", type=int, default=600, help="the cap on each reply")
    parser.add_argument("--out", type=Path, default=Path("crew-output/stock-crew"))
    options = parser.parse_args()
    suite = load_suite(options.suite, limit=options.limit)
    scores = []
    for task in (task for task in suite.tasks if not task.rubric):
        stamp = digest(task.model_dump(), options.model, options.reply_tokens, STEPS)[:8]
        folder = options.out / f"{re.sub(r'[^A-Za-z0-9]+', '-', task.id)}-{stamp}"
        if not (score := load_kept(Score, folder / "score.json")):
            save(score := _score(task, options, folder), folder / "score.json")
        scores.append(score)
        save(tabulate(suite.name, options.model, {"stock-crewai": scores}), options.out / FILE_NAME)
        print(f"{task.id}: {score.detail} ({score.tokens} tokens, {score.seconds:.0f} s)", file=sys.stderr)
    print(f"solved {sum(score.solved for score in scores)} of {len(scores)}; see {options.out / FILE_NAME}")


if __name__ == "__main__":
    from crewboard.errors import CrewError

    try:
        main()
    except CrewError as error:
        sys.exit(f"error: {error.message}")
