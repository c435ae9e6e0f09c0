"""A crew that runs code outside the sandbox needs the user's word, once for each version of that code."""

import hashlib
import os
import shlex
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from ..errors import UsageError
from ..folders import config_folder
from .crew import Crew, Importing, McpServer, Ref
from .references import BUILT_IN, local_files
from .values import shown


def powers(crew: Crew) -> list[str]:
    """List in words what the crew would do outside the sandbox. The list is empty if it needs no trust."""
    modules: dict[str, dict[str, None]] = {}
    for ref in _foreign_refs(crew):
        modules.setdefault(ref.module, {})[ref.name] = None
    found = [
        f"{f'run {shown(Path(module))}' if Path(module).is_absolute() else f'import {module}'} ({', '.join(names)})"
        for module, names in modules.items()
    ]
    if crew.project:
        found.append(f"import the crewAI project {shown(Path(crew.project.importing.root))}, and run its tools")
    for name, server in _servers_needing_trust(crew).items():
        if server.command:
            words = [*(f"{key}={value}" for key, value in server.env.items()), server.command, *server.args]
            found.append(f"start the server `{name}`: {shlex.join(words)}")
        else:
            found.append(f"send values from your environment to the server `{name}` at {server.url}")
    return found


def is_trusted(crew: Crew) -> bool:
    return all(marker.is_file() for marker in _markers(crew))


def require_trust(crew: Crew, *, trust: bool = False, confirm: Callable[[str], bool] | None = None) -> None:
    """Return if the crew needs no trust, has it, or is given it now: by `trust`, or by a yes from `confirm`.

    Trust is remembered until the code or a server's command changes. Raises `UsageError` otherwise.
    """
    if is_trusted(crew):
        return
    wanted = powers(crew)
    statement = "\n  ".join([f"crew `{crew.name}` would, outside the sandbox:", *wanted])
    if not trust and not (confirm and confirm(f"The {statement}\nTrust it?")):
        raise UsageError(f"the {statement}", "read that code and, if you trust it, add --trust (in Python, trust=True)")
    # Where nothing can be remembered, the user is only asked again.
    with suppress(OSError):
        for marker in _markers(crew):
            marker.parent.mkdir(parents=True, exist_ok=True)
            marker.write_text(f"{crew.source}\n" + "".join(f"{line}\n" for line in wanted), encoding="utf-8")


def project_marker(importing: Importing) -> Path:
    """Return the file that says that a crewAI project is trusted, with its Python as it is now."""
    from .crewai_projects.layout import version_of

    return config_folder() / "trusted" / version_of(Path(importing.root), importing.scripts)


def _markers(crew: Crew) -> Iterator[Path]:
    if crew.project:
        yield project_marker(crew.project.importing)
    if any(_foreign_refs(crew)) or _servers_needing_trust(crew):
        yield _marker(crew)


def _foreign_refs(crew: Crew) -> Iterator[Ref]:
    refs: list[Ref | None] = [*crew.arbiter, *(tool for agent in crew.agents.values() for tool in agent.tools)]
    for task in crew.tasks.values():
        refs += [*task.tools, *task.arbiter, task.output, task.compute, task.tidy, *(c.use for c in task.checks)]
    return (ref for ref in refs if ref and not ref.module.startswith(BUILT_IN))


def _servers_needing_trust(crew: Crew) -> dict[str, McpServer]:
    return {name: each for name, each in crew.mcp_servers.items() if each.command or "${" in each.model_dump_json()}


def _marker(crew: Crew) -> Path:
    facts, files = set[str](), set[Path]()
    for ref in _foreign_refs(crew):
        facts.add(ref.model_dump_json())
        files.update(local_files(Path(ref.module)) if Path(ref.module).is_absolute() else ())
    for server in _servers_needing_trust(crew).values():
        facts.add(server.model_dump_json())
        # An argument can be any text, which os.path takes and pathlib does not.
        files.update(Path(word) for word in server.args if os.path.isfile(word))  # noqa: PTH113
        if server.command and crew.source and Path(server.command).is_relative_to(Path(crew.source).parent):
            files.update(filter(Path.is_file, [Path(server.command)]))
    for file in files:
        with file.open("rb") as content:
            facts.add(f"{file} {hashlib.file_digest(content, 'sha256').hexdigest()}")
    digest = hashlib.sha256("\n".join(sorted(facts)).encode(errors="surrogateescape"))
    return config_folder() / "trusted" / digest.hexdigest()
