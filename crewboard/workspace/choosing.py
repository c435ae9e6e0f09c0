"""Finding the strongest sandbox that works on this machine."""

import asyncio
import os
import re
from collections.abc import Mapping

from ..board import SqliteJournal
from ..errors import UsageError
from .environment import default_environment
from .own_programs import own_programs
from .sandbox import Sandbox
from .temporary import temporary_folder
from .tiers import TIERS, UNCONFINED, Tier
from .tree import Tree

_faults: dict[str, str] = {}


async def choose_sandbox(allow_none: bool = False) -> Sandbox:
    """Return the strongest sandbox that works here, or the one that CREW_SANDBOX names.

    If there is none, raise `UsageError` or, with `allow_none`, return one called `none` that confines nothing.
    """
    tiers: Mapping[str, Tier] = {tier.name: tier for tier in (*TIERS, UNCONFINED)}
    forced = os.environ.get("CREW_SANDBOX", "")
    if forced and forced not in tiers:
        raise UsageError(f"CREW_SANDBOX names no sandbox: {forced}", f"use one of {', '.join(tiers)}")
    if os.name != "posix":
        raise UsageError("there is no sandbox for this system", "on Windows, run crewboard in WSL 2")
    environment = await asyncio.to_thread(lambda: default_environment().over(own_programs()))
    wanted = [tier for tier in TIERS if tier.name == forced or (not forced and tier.offered())]
    for tier in wanted:
        if tier.name not in _faults:
            _faults[tier.name] = await _probe(Sandbox(tier, environment))
        if not _faults[tier.name]:
            return Sandbox(tier, environment)
    if allow_none:
        return Sandbox(UNCONFINED, environment)
    causes = "; ".join(f"{tier.name}: {_faults[tier.name]}" for tier in wanted)
    remedy = bubblewrap_remedy() or ("unset CREW_SANDBOX" if forced else "install bubblewrap")
    raise UsageError(
        "there is no sandbox to run model-written code in" + (f" ({causes})" if causes else ""),
        f"{remedy}, or pass --no-sandbox to run that code with your own rights",
    )


def bubblewrap_remedy() -> str:
    """Return what to do if bubblewrap was tried and failed as it does where AppArmor denies it user namespaces."""
    if not re.search(r"uid map: Permission denied|Failed RTM_NEWADDR", _faults.get("bubblewrap", "")):
        return ""
    return (
        "to let bubblewrap run on Ubuntu 24.04: sudo apt install apparmor-profiles && "
        "sudo apparmor_parser -r /usr/share/apparmor/extra-profiles/bwrap-userns-restrict"
    )


async def _probe(sandbox: Sandbox) -> str:
    """Return why a sandbox is unusable, or "" if Python runs in it and cannot read a file outside it."""
    if not sandbox.tier.offered():
        return "not available on this machine"
    script = "python -S -c \"open('made', 'w')\" && ! cat \"$0\" 2>/dev/null && echo confined"
    journal = SqliteJournal(":memory:", create=True)
    try:
        with temporary_folder() as outside:
            (outside / "probe").touch()
            ran = await sandbox.run(["/bin/sh", "-c", script, str(outside / "probe")], Tree(journal, {}), timeout=30)
    except OSError as error:
        return str(error)
    finally:
        journal.close()
    if ran.exit_code == 0 and ran.output.endswith("confined\n"):
        return ""
    return ran.output.strip().rpartition("\n")[2] or "it did not confine the probe"
