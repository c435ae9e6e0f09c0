"""Services that start in the sandbox before each command, such as a database, and die with it."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace

from ..errors import Pause
from ..plugin import Ran
from .environment import INSIDE, Environment, Service, real_python
from .inside.services import ALL_READY
from .tiers import Tier

_SUPERVISOR = INSIDE / "services.py"
_HINT = "mend [project.services] in crewboard.toml, then resume"


def service_environment(services: Iterable[Service]) -> Environment:
    """Return an environment in which these services run beside each command."""
    wanted = tuple(services)
    return Environment(readable=(_SUPERVISOR,) if wanted else (), services=wanted)


def with_services(words: list[str], services: Sequence[Service], tier: Tier) -> list[str]:
    """Return the words that start the services and then the command."""
    if not tier.has_sockets:
        raise Pause(
            f"the service {services[0].name} cannot start, as the {tier.name} sandbox allows no sockets",
            "services need Linux with user namespaces, as bubblewrap does; or remove them from crewboard.toml",
        )
    return [str(real_python()), "-I", "-S", str(_SUPERVISOR), json.dumps([*map(asdict, services)]), *words]


def startup_seconds(services: Sequence[Service]) -> float:
    """Return the seconds that may pass before the command begins. The supervisor gives up sooner, with the cause."""
    return sum(service.timeout for service in services) + 30 if services else 0


def after_services(ran: Ran) -> Ran:
    """Take the supervisor's line off the output. It comes before the command starts, so no command can forge it."""
    if not ran.output.startswith(ALL_READY):
        raise Pause(ran.output.strip() or f"the services did not start (exit code {ran.exit_code})", _HINT)
    return replace(ran, output=ran.output.removeprefix(ALL_READY))
