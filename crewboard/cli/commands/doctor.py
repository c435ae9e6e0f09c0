"""`crew doctor` checks whether a run could start here, and shows the settings that it would use."""

import json
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ...errors import CrewError, UsageError
from ..flags import BaseUrl, Effort, Model
from ..options import Json, print_json

if TYPE_CHECKING:
    from ...settings import Settings

app = typer.Typer()


@app.command()
def doctor(
    crew: Annotated[str, typer.Option(metavar="NAME|PATH", help="The crew whose models to check.")] = "software",
    model: Model = None,
    base_url: BaseUrl = None,
    effort: Effort = None,
    as_json: Json = False,
) -> None:
    """Try each model, check the sandbox, and show the settings."""
    import asyncio

    from ...settings import load_settings

    settings = load_settings({"model": model, "base_url": base_url, "effort": effort})

    async def examine() -> list[dict[str, Any]]:
        return [
            await _check("model", lambda: _models(settings, crew)),
            await _check("sandbox", _sandbox),
            await _check("output", lambda: _output(settings.out)),
        ]

    checks, shown = asyncio.run(examine()), _shown(settings)
    healthy = all(check["ok"] for check in checks)
    if as_json:
        print_json({"format": 1, "ok": healthy, "checks": checks, "settings": shown})
    else:
        _print(checks, shown)
    raise typer.Exit(0 if healthy else 1)


async def _check(name: str, look: Callable[[], Awaitable[list[str]]]) -> dict[str, Any]:
    try:
        return {"name": name, "ok": True, "details": await look(), "hint": ""}
    except CrewError as error:
        return {"name": name, "ok": False, "details": error.message.splitlines(), "hint": error.hint}


async def _models(settings: "Settings", crew_name: str) -> list[str]:
    from ...definition import load_crew
    from ...gateway.checkup import check_models

    return await check_models(settings, load_crew(crew_name))


async def _sandbox() -> list[str]:
    from ...workspace.choosing import bubblewrap_remedy, choose_sandbox

    return list(filter(None, [(await choose_sandbox()).name, bubblewrap_remedy()]))


async def _output(folder: Path) -> list[str]:
    import tempfile

    folder = folder.absolute()
    try:
        tempfile.TemporaryFile(dir=next(path for path in (folder, *folder.parents) if path.exists())).close()
    except OSError as error:
        raise UsageError(f"cannot write to {folder}: {error.strerror}", "give another --out, or set CREW_OUT") from None
    return [str(folder)]


def _shown(settings: "Settings") -> dict[str, dict[str, Any]]:
    values = settings.model_dump(mode="json") | dict.fromkeys(sorted(settings.keys), "set")
    values["api_key"] = "set" if settings.api_key else None
    return {name: {"value": value, "source": settings.sources[name]} for name, value in values.items()}


def _print(checks: list[dict[str, Any]], shown: dict[str, dict[str, Any]]) -> None:
    for check in checks:
        lines = [*check["details"], *([f"hint: {check['hint']}"] if check["hint"] else [])]
        print(f"{'ok' if check['ok'] else 'FAIL':<5}{check['name']:<9}" + f"\n{'':<14}".join(lines))
    rows = [("setting", "value", "from")]
    for name, entry in shown.items():
        value = entry["value"]
        text = "-" if value in (None, [], {}) else value if isinstance(value, str) else json.dumps(value)
        rows.append((name, text, entry["source"]))
    names, values = (min(40, max(len(row[column]) for row in rows)) for column in (0, 1))
    print("", *(f"{name:<{names}}  {value:<{values}}  {source}" for name, value, source in rows), sep="\n")
