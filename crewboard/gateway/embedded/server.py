"""Starting and stopping the child process that serves a GGUF file on loopback."""

import asyncio
import json
import os
import secrets
import struct
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from ...errors import CrewError, UsageError
from ...settings import Settings
from . import machine

WINDOW = 16384
"""The context has this many tokens, unless the model was trained on fewer or the user says otherwise."""
# The minutes are for one core. Beyond a few threads, the memory's speed is the limit.
_MINUTES_FOR_A_GIGABYTE, _THREADS_THAT_HELP = 2.2, 6


@dataclass(frozen=True)
class Server:
    url: str
    key: str = field(repr=False)
    slots: int
    threads: int
    process: "subprocess.Popen[bytes]"

    def stop(self) -> None:
        _stop(self.process)


def expected_time(size: float, threads: int) -> str:
    """Say roughly how long a one-line request takes on weights of `size` bytes."""
    minutes = max(1, round(_MINUTES_FOR_A_GIGABYTE * size / 1e9 / min(threads, _THREADS_THAT_HELP)))
    return f"on {threads} free core{'s' * (threads > 1)}, a one-line request takes {minutes} to {3 * minutes} minutes"


def _stop(process: "subprocess.Popen[bytes]") -> None:
    with process:  # It holds nothing worth a gentler end.
        process.kill()


def trained_window(path: Path) -> int | None:
    """Read the context length that a model was trained on from the head of its GGUF file.

    gguf's own reader parses the whole vocabulary first, which takes seconds.
    """
    with path.open("rb") as file:
        head = file.read(1 << 20)
    if not head.startswith(b"GGUF"):
        raise UsageError(f"{path} is not a GGUF file", "write local:FILE.gguf, local:FOLDER or local:OWNER/REPOSITORY")
    _, found, rest = head.partition(b".context_length" + struct.pack("<I", 4))  # 4 is the type uint32.
    return int.from_bytes(rest[:4], "little") if found else None


async def serve(path: Path, settings: Settings) -> Server:
    """Start a server for a GGUF file, and return once the model is loaded.

    The child ends when its stdin closes, so it cannot outlive this process.
    """
    trained = trained_window(path) or WINDOW
    key, slots, threads = (
        secrets.token_urlsafe(24),
        settings.local_slots or 1,
        settings.local_threads or await asyncio.to_thread(machine.free_cores),
    )
    parameters = {
        "n_ctx": slots * min(trained, settings.context_window or WINDOW),
        "n_parallel": slots,
        "cpuparams.n_threads": threads,
        "cpuparams_batch.n_threads": threads,
        "cache_ram_mib": min(8192, machine.memory() // 2**20 // 6),
        "enable_reasoning": 0,
        # Guessing that text repeats the prompt pays well when a file is written out again with a change.
        "speculative.types": ["COMMON_SPECULATIVE_TYPE_NGRAM_SIMPLE"],
        "speculative.ngram_simple.size_n": 3,
        "speculative.ngram_simple.size_m": 6,
        **settings.local_options,
        "model.path": str(path),
        "hostnames": ["127.0.0.1"],
        "port": 0,
        "api_keys": [key],
        "ui": False,
    }
    # Threads that spin less lose less to the tests that run beside them.
    environment = {"GOMP_SPINCOUNT": "20000"} | {k: v for k, v in os.environ.items() if not k.endswith("_API_KEY")}
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            [sys.executable, "-P", str(Path(__file__).with_name("child.py"))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            env=environment,
            bufsize=0,
            start_new_session=True,  # Ctrl-C is for the run to handle.
        )
        try:
            assert process.stdin and process.stdout
            process.stdin.write(json.dumps(parameters).encode() + b"\n")
            address = (await asyncio.to_thread(process.stdout.readline)).decode().strip()
            if not address:
                log.seek(0)
                lines = log.read().decode(errors="replace").strip().splitlines() or ["it was killed"]
                cause = next((line for line in lines if "error" in line.lower()), lines[-1])
                raise CrewError(
                    f"the embedded server could not load {path}: {cause}",
                    "check the file and the free memory, or choose another --model",
                )
        except BaseException:
            _stop(process)
            raise
    return Server(f"{address}/v1", key, slots, threads, process)
