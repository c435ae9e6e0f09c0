"""The cores and memory that this process may really use, a container's quota included."""

import contextlib
import math
import os
from pathlib import Path

import psutil

_CGROUP = Path("/sys/fs/cgroup")


def cores() -> int:
    """llama.cpp's threads spin, so one too many is far slower than one too few."""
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


def memory() -> int:
    """In bytes."""
    sizes = [psutil.virtual_memory().total]
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with contextlib.suppress(OSError, ValueError):
            sizes.append(int((_CGROUP / name).read_text()))
    return min(sizes)
