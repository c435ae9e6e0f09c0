"""`crew eval`: score crews on a suite, or an arbiter on disputes."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperGroup

from ...errors import UsageError
from ..flags import BaseUrl, Effort, Model, NoSandbox, Trust
from ..options import Json, out_folder, print_json
from ..steps import showing_steps, stopping

if TYPE_CHECKING:
    from ...definition.crew import Limits


class _SuiteByDefault(TyperGroup):
    """`crew eval X` means `crew eval suite X`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        return super().parse_args(ctx, args if args and args[0] in self.commands else ["suite", *args])


app = typer.Typer()
_eval = typer.Typer(cls=_SuiteByDefault, help="Score crews by hidden tests, or an arbiter on disputes.")
app.add_typer(_eval, name="eval")

Limit = Annotated[int | None, typer.Option(min=1, metavar="N", help="Only the first N tasks.")]
Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Where all is kept. Default: ./crew-output/evals/<suite>.")
]


@_eval.command("suite")
def _suite(
    suite: Annotated[
        str, typer.Argument(metavar="[SUITE]", help="A suite's file or folder, or HumanEval or Exercism.")
    ] = "basics",
    crew: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME|PATH", help="Repeat it to compare crews. Baselines: one-call, blame-code."),
    ] = None,
    arbiter: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Repeat it to run each crew with each arbiter.")
    ] = None,
    against: Annotated[
        list[Path] | None, typer.Option(metavar="RESULTS", help="An earlier results.json, or its folder.")
    ] = None,
    task: Annotated[list[str] | None, typer.Option(metavar="ID", help="Only this task. It may be repeated.")] = None,
    limit: Limit = None,
    model: Model = None,
    base_url: BaseUrl = None,
    effort: Effort = None,
    grader: Annotated[str | None, typer.Option(metavar="NAME", help="The model that grades by rubric.")] = None,
    max_calls: Annotated[int | None, typer.Option(min=1, metavar="N", help="For each task.")] = None,
    max_tokens: Annotated[int | None, typer.Option(min=1, metavar="N", help="For each task.")] = None,
    max_cost: Annotated[float | None, typer.Option(metavar="USD", help="For each task.")] = None,
    max_time: Annotated[str | None, typer.Option(metavar="10m", help="For each task.")] = None,
    max_rounds: Annotated[int | None, typer.Option(min=0, metavar="N", help="For each task.")] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Another seed is another trial.")] = 0,
    jobs: Annotated[int, typer.Option(min=1, max=64, metavar="N", help="How many runs go on at once.")] = 1,
    cache: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Replies to identical requests. Default: in the --out folder.")
    ] = None,
    no_cache: Annotated[bool, typer.Option("--no-cache", help="Share no replies, so that times are true.")] = False,
    out: Out = None,
    trust: Trust = False,
    no_sandbox: NoSandbox = False,
    json: Json = False,
) -> None:
    """Run crews on a suite, and grade them by tests that they never see. The same command goes on after a stop.

    To score an arbiter alone, see: crew eval disputes --help
    """
    import asyncio

    from ...evals.entrants import enter_all
    from ...evals.evaluation import Evaluation, Terms
    from ...evals.results import FILE_NAME, load_results
    from ...evals.suite import load_suite
    from ...evals.tables import results_table, score_line
    from ...report.headlines import headline
    from ...settings import load_settings

    limits = _limits(max_time, calls=max_calls, tokens=max_tokens, cost=max_cost, rounds=max_rounds)
    tasks = load_suite(suite, only=task or (), limit=limit)
    entrants = enter_all(crew or ["software"], arbiter or (), trust=trust)
    earlier = [load_results(path) for path in against or ()]
    folder = out or out_folder(None) / "evals" / tasks.name
    shared = None if no_cache else cache or load_settings({}).cache or folder / "cache"
    flags = {"model": model, "base_url": base_url, "effort": effort, "cache": shared}
    with showing_steps(len(tasks.tasks) * len(entrants)) as progress:

        def on_score(entrant: Any, score: Any, kept: bool) -> None:
            progress.step(f"{score.task}  {entrant.label}: {score_line(score)}{' (kept)' if kept else ''}")
            if json:
                print_json({"crew": entrant.label, **score.model_dump()})

        def on_message(entrant: Any, task: Any, message: Any) -> None:
            if message.kind == "working":
                progress.doing(f"{task.id}  {entrant.label}: {message.author} {headline(message, width=60).text}")

        terms = Terms(folder, flags, limits, seed, not no_sandbox, grader, jobs)
        evaluation = Evaluation(tasks, entrants, terms, earlier, on_score=on_score, on_message=on_message)
        with stopping() as stop:
            asyncio.run(evaluation.run())
    results = evaluation.results()
    if json:
        print_json(results.model_dump())
    else:
        print(f"{results_table(results)}\nEach task's score and run: {folder / FILE_NAME}")
    raise typer.Exit(stop.pop() if stop else int(any(results.crews[one.label].figures.errors for one in entrants)))


@_eval.command("disputes")
def _disputes(
    file: Annotated[str, typer.Argument(metavar="[FILE]", help="Labelled disputes.")] = "stateful",
    arbiter: Annotated[str | None, typer.Option(metavar="NAME", help="Default: evidence, or that of --crew.")] = None,
    crew: Annotated[str | None, typer.Option(metavar="PATH", help="The crew whose library has your arbiter.")] = None,
    witnesses: Annotated[int, typer.Option(min=0, metavar="N", help="The most that a dispute may call.")] = 5,
    live: Annotated[bool, typer.Option("--live", help="Have a model write the witnesses and give opinions.")] = False,
    limit: Limit = None,
    model: Model = None,
    base_url: BaseUrl = None,
    max_cost: Annotated[float | None, typer.Option(metavar="USD", help="In all. Default: 2.")] = None,
    out: Out = None,
    trust: Trust = False,
    no_sandbox: NoSandbox = False,
    json: Json = False,
) -> None:
    """Score an arbiter on disputes whose right ruling is known. Without --live, no model is called."""
    import asyncio
    from contextlib import nullcontext

    from ...board import digest
    from ...evals.disputes import score_disputes
    from ...evals.dockets import load_dockets
    from ...evals.entrants import enter
    from ...evals.examiner import open_examiner
    from ...evals.tables import disputes_table
    from ...settings import load_settings
    from ...workspace import choose_sandbox

    if not live and (model or base_url):
        raise UsageError("with recorded witnesses, no model is called", "add --live to use that model")
    limits, dockets = _limits(None, cost=max_cost), load_dockets(file, limit=limit)
    chain = enter(crew or "one-call", arbiter or (None if crew else "evidence"), trust=trust).crew.arbiter
    opening: Any = nullcontext()
    if live:
        settings = load_settings({"model": model, "base_url": base_url})
        journal = f"calls-{digest(settings.model or settings.base_url)[:8]}.sqlite"
        opening = open_examiner(
            (out or out_folder(None) / "evals" / Path(file).stem) / journal, settings, limits=limits
        )

    async def score() -> None:
        sandbox = await choose_sandbox(allow_none=no_sandbox)
        async with opening as examiner:
            with showing_steps(len(dockets)) as progress:
                results = await score_disputes(
                    dockets,
                    chain,
                    sandbox,
                    witnesses=witnesses,
                    examiner=examiner,
                    on_docket=lambda docket: progress.step(f"{docket.id}: {len(docket.disputes)} disputes heard"),
                )
        if not live and not any(one.ruled for one in results.rulings):
            raise UsageError(f"{results.arbiter} made no ruling without a model", "add --live")
        print_json(results.model_dump()) if json else print(disputes_table(results))

    with stopping() as stop:
        asyncio.run(score())
    if stop and json:
        print_json({"format": 1, "status": "paused"})
    raise typer.Exit(stop.pop() if stop else 0)


def _limits(time: str | None, **given: Any) -> "Limits":
    from ...definition import parse_duration
    from ...definition.crew import Limits

    if given["cost"] is not None and not 0 < given["cost"] < float("inf"):
        raise UsageError("--max-cost should be a number of dollars greater than 0")
    try:
        return Limits(time=None if time is None else parse_duration(time), **given)
    except ValueError as error:
        raise UsageError(f"--max-time {error}") from error
