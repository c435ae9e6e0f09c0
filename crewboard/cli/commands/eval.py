"""`crew eval`: score crews on a suite, an arbiter on disputes, or a verifier on patches."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperGroup

from ...errors import UsageError
from ..flags import BaseUrl, Effort, Model, NoSandbox, SetupCommand, TestCommand, Trust
from ..options import Json, out_folder, print_json
from ..steps import showing_steps, stopping

if TYPE_CHECKING:
    from ...definition.crew import Limits
    from ...evals.running import EvalConfig


class _SuiteByDefault(TyperGroup):
    """`crew eval X` means `crew eval suite X`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        return super().parse_args(ctx, args if args and args[0] in self.commands else ["suite", *args])


app = typer.Typer()
_eval = typer.Typer(cls=_SuiteByDefault, help="Score a crew, an arbiter or a verifier on known cases.")
app.add_typer(_eval, name="eval")

Limit = Annotated[int | None, typer.Option(min=1, metavar="N", help="Only the first N tasks.")]
Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Where all is kept. Default: ./crew-output/evals/<suite>.")
]
MaxCalls = Annotated[int | None, typer.Option(min=1, metavar="N", help="For each run.")]
MaxTokens = Annotated[int | None, typer.Option(min=1, metavar="N", help="For each run.")]
MaxCost = Annotated[float | None, typer.Option(metavar="USD", help="For each run.")]
MaxTime = Annotated[str | None, typer.Option(metavar="10m", help="For each run.")]
MaxRounds = Annotated[int | None, typer.Option(min=0, metavar="N", help="For each run.")]
Seed = Annotated[int, typer.Option(metavar="N", help="Another seed is another trial.")]
Jobs = Annotated[int, typer.Option(min=1, max=64, metavar="N", help="How many runs go on at once.")]
Cache = Annotated[
    Path | None, typer.Option(metavar="DIR", help="What identical requests share. Default: in the --out folder.")
]
NoCache = Annotated[bool, typer.Option("--no-cache", help="Share no replies or test runs, so that times are true.")]
Clones = Annotated[
    Path | None,
    typer.Option("--repo", metavar="DIR", help="For SWE-bench: a clone, or a folder of OWNER__NAME clones."),
]


@_eval.command("suite")
def _suite(
    suite: Annotated[
        str | None,
        typer.Argument(metavar="[SUITE]", help="A suite's file or folder, or HumanEval, Exercism or SWE-bench."),
    ] = None,
    add: Annotated[
        str | None, typer.Option(metavar="RUN", help="Only add this run to SUITE, by default regressions.yaml.")
    ] = None,
    test: Annotated[list[Path] | None, typer.Option(metavar="FILE", help="With --add: a hidden test for it.")] = None,
    rubric: Annotated[list[str] | None, typer.Option(metavar="TEXT", help="With --add: a point to grade.")] = None,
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
    repo: Clones = None,
    test_command: TestCommand = None,
    setup_command: SetupCommand = None,
    max_calls: MaxCalls = None,
    max_tokens: MaxTokens = None,
    max_cost: MaxCost = None,
    max_time: MaxTime = None,
    max_rounds: MaxRounds = None,
    seed: Seed = 0,
    jobs: Jobs = 1,
    cache: Cache = None,
    no_cache: NoCache = False,
    out: Out = None,
    trust: Trust = False,
    no_sandbox: NoSandbox = False,
    json: Json = False,
) -> None:
    """Run crews on a suite, and grade them by tests that they never see. The same command goes on after a stop.

    To score an arbiter or a verifier, see: crew eval disputes --help, crew eval patches --help
    """
    given = dict(locals())
    if add is not None:
        return _add(add, suite, test or [], rubric or [], out, as_json=json)
    if test or rubric:
        raise UsageError("--test and --rubric belong to --add", "to choose among a suite's tasks, use --task")
    import asyncio

    from ...evals.entrants import load_entrants
    from ...evals.evaluation import Evaluation
    from ...evals.results import FILE_NAME, load_results
    from ...evals.suite import load_suite
    from ...evals.tables import results_table, score_line
    from ...report.headlines import headline

    tasks = load_suite(suite or "basics", only=task or (), limit=limit)
    entrants = load_entrants(crew or ["software"], arbiter or (), trust=trust)
    earlier = [load_results(path) for path in against or ()]
    config = _config(given, tasks.name)
    with showing_steps(len(tasks.tasks) * len(entrants)) as progress:

        def on_score(entrant: Any, score: Any, kept: bool) -> None:
            progress.step(f"{score.task}  {entrant.label}: {score_line(score)}{' (kept)' if kept else ''}")
            if json:
                print_json({"crew": entrant.label, **score.model_dump()})

        def on_message(entrant: Any, task: Any, message: Any) -> None:
            if message.kind == "working":
                progress.doing(f"{task.id}  {entrant.label}: {message.author} {headline(message, width=60).text}")

        evaluation = Evaluation(tasks, entrants, config, earlier, on_score=on_score, on_message=on_message)
        with stopping() as stop:
            asyncio.run(evaluation.run())
    results = evaluation.results()
    if json:
        print_json(results.model_dump())
    else:
        print(f"{results_table(results)}\nEach task's score and run: {config.folder / FILE_NAME}")
    raise typer.Exit(stop.pop() if stop else int(any(results.crews[one.label].figures.errors for one in entrants)))


def _add(run: str, suite: str | None, tests: list[Path], rubric: list[str], out: Path | None, *, as_json: bool) -> None:
    from ...evals.regressions import DEFAULT_SUITE, add_case
    from ...report import find_run
    from ...report.next_steps import program

    case = add_case(find_run(out_folder(out), run), Path(suite or DEFAULT_SUITE), tests, rubric)
    task, words = case.task, ["eval", str(case.suite), "--task", case.task.id, "--crew", case.crew]
    command = f"{program()} {shlex.join(words)}"
    if as_json:
        print_json(
            {"format": 1, "suite": str(case.suite), "task": task.id, "graded_by": task.graded_by, "next": command}
        )
        return
    ways = {"tests": "its hidden tests", "model": "its rubric", "verdict": "its verdict alone, as it has no --test"}
    print(f"Added `{task.id}` to {case.suite}. It is graded by {ways[task.graded_by]}.")
    if task.project:
        print(f"The files that it starts from were copied to {task.project.folder} beside it, with any tokens in them.")
    print(f"next: {command}")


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
    from ...evals.dispute_sets import load_dispute_sets
    from ...evals.disputes import score_disputes
    from ...evals.entrants import load_entrant
    from ...evals.eval_model import open_eval_model
    from ...evals.tables import disputes_table
    from ...settings import load_settings
    from ...workspace import choose_sandbox

    if not live and (model or base_url):
        raise UsageError("with recorded witnesses, no model is called", "add --live to use that model")
    limits, dispute_sets = _limits(None, cost=max_cost), load_dispute_sets(file, limit=limit)
    chain = load_entrant(crew or "one-call", arbiter or (None if crew else "evidence"), trust=trust).crew.arbiter
    opening: Any = nullcontext()
    if live:
        settings = load_settings({"model": model, "base_url": base_url})
        journal = f"calls-{digest(settings.model or settings.base_url)[:8]}.sqlite"
        opening = open_eval_model(
            (out or out_folder(None) / "evals" / Path(file).stem) / journal, settings, limits=limits
        )

    async def score() -> None:
        sandbox = await choose_sandbox(allow_none=no_sandbox)
        async with opening as eval_model:
            with showing_steps(len(dispute_sets)) as progress:
                results = await score_disputes(
                    dispute_sets,
                    chain,
                    sandbox,
                    witnesses=witnesses,
                    eval_model=eval_model,
                    on_dispute_set=lambda dispute_set: progress.step(
                        f"{dispute_set.id}: {len(dispute_set.disputes)} disputes heard"
                    ),
                )
        if not live and not any(one.ruled for one in results.rulings):
            raise UsageError(f"{results.arbiter} made no ruling without a model", "add --live")
        print_json(results.model_dump()) if json else print(disputes_table(results))

    with stopping() as stop:
        asyncio.run(score())
    if stop and json:
        print_json({"format": 1, "status": "paused"})
    raise typer.Exit(stop.pop() if stop else 0)


@_eval.command("patches")
def _patches(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Tasks in SWE-bench's format.", show_default=False)],
    predictions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Patches in SWE-bench's format. Default: the tasks' `changes`.")
    ] = None,
    repo: Clones = None,
    test_command: Annotated[
        str | None, typer.Option(metavar="CMD", help="{packages} stands for the tests nearest to what a patch touches.")
    ] = None,
    setup_command: SetupCommand = None,
    no_model: Annotated[bool, typer.Option("--no-model", help="Measure crew verify --no-model.")] = False,
    recorded_tests: Annotated[
        bool, typer.Option("--recorded-tests", help="No model: the tasks' `blind_tests` stand in for the tester.")
    ] = False,
    witnesses: Annotated[
        int, typer.Option(min=0, metavar="N", help="Other patches that may overrule such a test.")
    ] = 5,
    crew: Annotated[str | None, typer.Option(metavar="PATH", help="A crew of yours that builds on verify.")] = None,
    group: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only `changes` or `older_changes`.")] = None,
    task: Annotated[list[str] | None, typer.Option(metavar="ID", help="Only this task or patch.")] = None,
    right: Annotated[int | None, typer.Option(min=0, metavar="N", help="Only N of the resolved patches.")] = None,
    model: Model = None,
    base_url: BaseUrl = None,
    effort: Effort = None,
    max_calls: MaxCalls = None,
    max_tokens: MaxTokens = None,
    max_cost: MaxCost = None,
    max_time: MaxTime = None,
    max_rounds: MaxRounds = None,
    seed: Seed = 0,
    jobs: Jobs = 1,
    cache: Cache = None,
    no_cache: NoCache = False,
    out: Out = None,
    trust: Trust = False,
    no_sandbox: NoSandbox = False,
    json: Json = False,
) -> None:
    """Measure crew verify on patches whose worth is known: its precision, recall and cost."""
    given = dict(locals())
    import asyncio

    from ...evals.entrants import load_entrant
    from ...evals.given_patches import choose, load_patches
    from ...evals.results import FILE_NAME
    from ...evals.tables import verdict_line, verifier_table
    from ...evals.verifier import RECORDED_TESTS, VerifierEvaluation
    from ...report.headlines import headline

    if crew and (no_model or recorded_tests):
        raise UsageError("--crew, --no-model and --recorded-tests each name the verifier", "give only one of them")
    entrant = load_entrant(
        crew or (RECORDED_TESTS if recorded_tests else "verify-no-model" if no_model else "verify"), trust=trust
    )
    patches, config = load_patches(file, predictions), _config(given, f"{file.name.partition('.')[0]}-{entrant.label}")
    chosen = choose(patches, group or (), task or (), right)
    with showing_steps(len(chosen)) as progress:

        def on_verdict(verdict: Any, kept: bool) -> None:
            progress.step(f"{verdict.patch}: {verdict_line(verdict)}{' (kept)' if kept else ''}")
            if json:
                print_json(verdict.model_dump())

        def on_message(patch: Any, message: Any) -> None:
            if message.kind == "working":
                progress.doing(f"{patch.id}: {message.author} {headline(message, width=60).text}")

        evaluation = VerifierEvaluation(patches, chosen, entrant, config, witnesses, on_verdict, on_message)
        with stopping() as stop:
            asyncio.run(evaluation.run())
    results = evaluation.results()
    if json:
        print_json(results.model_dump())
    else:
        print(f"{verifier_table(results)}\nEach patch's verdict and run: {config.folder / FILE_NAME}")
    raise typer.Exit(stop.pop() if stop else int(any(each.status == "error" for each in results.verdicts)))


def _config(given: dict[str, Any], name: str) -> "EvalConfig":
    """Build the configuration of an evaluation from a command's parameters, which `given` holds by name."""
    from ...evals.running import EvalConfig
    from ...evals.swe_bench import Projects
    from ...settings import load_settings

    limits = _limits(
        given["max_time"], **{each: given[f"max_{each}"] for each in ("calls", "tokens", "cost", "rounds")}
    )
    folder = given["out"] or out_folder(None) / "evals" / name
    shared = None if given["no_cache"] else given["cache"] or load_settings({}).cache or folder / "cache"
    flags = {each: given[each] for each in ("model", "base_url", "effort")} | {"cache": shared}
    projects = Projects(given["repo"], given["test_command"], given["setup_command"])
    return EvalConfig(
        folder, flags, limits, given["seed"], not given["no_sandbox"], given.get("grader"), given["jobs"], projects
    )


def _limits(time: str | None, **given: Any) -> "Limits":
    from ...definition import parse_duration
    from ...definition.crew import Limits

    if given["cost"] is not None and not 0 < given["cost"] < float("inf"):
        raise UsageError("--max-cost should be a number of dollars greater than 0")
    try:
        return Limits(time=None if time is None else parse_duration(time), **given)
    except ValueError as error:
        raise UsageError(f"--max-time {error}") from error
