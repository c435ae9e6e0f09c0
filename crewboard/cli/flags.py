"""The flags of the commands that drive a run, and the API's options made from them."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..errors import UsageError

if TYPE_CHECKING:
    from ..api import Options


def option(name: str, metavar: str, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text, show_default=False)


Model = Annotated[
    str | None,
    option("--model", "NAME", "A model, as provider/model or local:REPO. Default: by your settings or keys."),
]
BaseUrl = Annotated[str | None, option("--base-url", "URL", "An OpenAI-compatible endpoint.")]
Effort = Annotated[
    str | None,
    option(
        "--effort",
        "low|medium|high",
        "How hard the models think, how deep review and experiments go, and the default limits.",
    ),
]
MaxCalls = Annotated[int | None, option("--max-calls", "N", "Pause after this many model calls. Default: 400.")]
MaxTokens = Annotated[int | None, option("--max-tokens", "N", "Pause rather than use more tokens. Default: 20000000.")]
MaxCost = Annotated[
    float | None, option("--max-cost", "USD", "Pause rather than spend more. Default: 10, if the price is known.")
]
MaxTime = Annotated[str | None, option("--max-time", "10m", "Pause after this long.")]
MaxRounds = Annotated[int | None, option("--max-rounds", "N", "Revisions allowed to each task. Default: 4.")]
CrewName = Annotated[
    str | None, option("--crew", "NAME|PATH", "A built-in crew, crew file or crewAI project. Default: software.")
]
Inputs = Annotated[list[str] | None, option("--input", "KEY=VALUE", "Fills {KEY} in the crew. May be repeated.")]
ArbiterName = Annotated[
    str | None,
    option("--arbiter", "NAME", "evidence, judge, vote, priority, human or your own. With commas, a chain."),
]
Seed = Annotated[int, option("--seed", "N", "Varies the model's sampling.")]
Repo = Annotated[Path | None, option("--repo", "DIR", "Work on a copy of this project.")]
TestCommand = Annotated[
    str | None, option("--test-command", "CMD", "Runs that project's tests, if crewboard cannot tell how.")
]
SetupCommand = Annotated[
    str | None,
    option("--setup-command", "CMD", "Installs what that project needs: once, sandboxed, with the network."),
]
LintCommand = Annotated[str | None, option("--lint-command", "CMD", "Lints that project. A change may add no finding.")]
WORK = ("crew", "arbiter", "seed", "repo", "test_command", "setup_command", "lint_command")
"""These flags say what a run works on. The Python API has parameters of the same names."""
RequestsPerMinute = Annotated[
    float | None, option("--requests-per-minute", "N", "To each endpoint, from all of this process's runs.")
]
Detach = Annotated[bool, typer.Option("--detach", help="With --db: submit, print the id, and do not wait.")]
Trust = Annotated[bool, typer.Option("--trust", help="Allow a crew that runs local Python or starts a server.")]
NoSandbox = Annotated[bool, typer.Option("--no-sandbox", help="Go on even if this machine has no sandbox.")]


def run_options(given: dict[str, Any]) -> "Options":
    """Build the API's options from a command's parameters, which `given` holds by name."""
    if given.get("detach") and not given.get("db"):
        raise UsageError("--detach leaves a run to a cluster's workers", "give their database with --db URL")
    names = ("calls", "tokens", "cost", "time", "rounds")
    return {
        "model": given.get("model"),
        "base_url": given.get("base_url"),
        "out": given.get("out"),
        "limits": {name: given.get(f"max_{name}") for name in names},
        "settings": {name: given.get(name) for name in ("effort", "requests_per_minute")},
        "trust": given.get("trust", False),
        "sandbox": not given.get("no_sandbox"),
    }
