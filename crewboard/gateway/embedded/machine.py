"""The cores and memory that this process may really use, a container's quota included."""

import contextlib
import math
import os
from pathlib import Path

import psutil

_CGROUP = Path("/sys/fs/cgroup")
_WATCH_SECONDS = 0.5


def cores() -> int:
    """Count the usable cores, erring low: llama.cpp's threads spin, so one too many is far slower than one too few."""
    counts = [psutil.cpu_count() or 1]
    if (physical := psutil.cpu_count(logical=False) or 0) >= 4:
        counts.append(physical)
    if hasattr(os, "sched_getaffinity"):
        counts.append(len(os.sched_getaffinity(0)))
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with contextlib.suppress(OSError, ValueError):
            quota, period = map(int, " ".join((_CGROUP / name).read_text() for name in files).split())
            counts += [math.ceil(quota / period)] if quota > 0 else []
    return min(counts)


def free_cores() -> int:
    """Watch the machine for a moment, and count the cores that other programs leave. There is always one."""
    own = psutil.Process()
    own.cpu_percent()
    loads = psutil.cpu_percent(_WATCH_SECONDS, percpu=True)
    usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(len(loads))
    idle = sum(100 - load for number, load in enumerate(loads) if number in usable) + own.cpu_percent()
    return max(1, min(cores(), round(idle / 100)))


def memory() -> int:
    """Return the bytes of memory that this process may use."""
    sizes = [psutil.virtual_memory().total]
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with contextlib.suppress(OSError, ValueError):
            sizes.append(int((_CGROUP / name).read_text()))
    return min(sizes)
