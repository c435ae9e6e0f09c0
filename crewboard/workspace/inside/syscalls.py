"""The seccomp filter: it closes what Landlock and namespaces leave open."""

import errno
import os
import struct

UNIX, INET, INET6, NETLINK = 1, 2, 10, 16
INTERNET = (INET, INET6, NETLINK)

_MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
# Each call's number on x86-64 and on arm64.
NEVER = {
    "add_key": (248, 217),
    "bpf": (321, 280),
    "io_uring_setup": (425, 425),
    "keyctl": (250, 219),
    "perf_event_open": (298, 241),
    "process_vm_readv": (310, 270),
    "process_vm_writev": (311, 271),
    "ptrace": (101, 117),
    "request_key": (249, 218),
    "setns": (308, 268),
    "unshare": (272, 97),
    "userfaultfd": (323, 282),
}
SHARED_IPC = {
    "mq_open": (240, 180),
    "mq_unlink": (241, 181),
    "msgctl": (71, 187),
    "msgget": (68, 186),
    "msgrcv": (70, 188),
    "msgsnd": (69, 189),
    "semctl": (66, 191),
    "semget": (64, 190),
    "semop": (65, 193),
    "semtimedop": (220, 192),
    "shmat": (30, 196),
    "shmctl": (31, 195),
    "shmget": (29, 194),
}
TRUNCATE = {"truncate": (76, 45)}
SIGNALS = {"kill": (62, 129), "tkill": (200, 130), "tgkill": (234, 131), "pidfd_open": (434, 434)}
SOCKETS = {"socket": (41, 198), "socketpair": (53, 199)}

_LOAD, _AND, _EQUAL, _AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT, _SECOND_ARGUMENT = 0, 4, 16, 24
_ALLOW, _REFUSE = 0x7FFF0000, 0x00050000 | errno.EPERM
_X32 = 0x40000000
_STREAM, _SEQPACKET = 1, 5


def supported() -> bool:
    return os.uname().machine in _MACHINES


def program(
    families: tuple[int, ...],
    refused: dict[str, tuple[int, int]],
    protected_pids: tuple[int, ...] = (),
    machine: str = "",
) -> bytes:
    """Compile a BPF filter that allows only these socket families, and refuses these calls and signals to the pids."""
    column, architecture = _MACHINES[machine or os.uname().machine]
    code = [_step(_LOAD, _ARCHITECTURE), _step(_EQUAL, architecture, 1), _step(_RETURN, _REFUSE)]
    code += [_step(_LOAD, _NUMBER), _step(_AT_LEAST, _X32, 0, 1), _step(_RETURN, _REFUSE)]

    def on(numbers: tuple[int, int], body: list[bytes]) -> None:
        code.extend([_step(_EQUAL, numbers[column], 0, len(body)), *body])

    for numbers in refused.values():
        on(numbers, [_step(_RETURN, _REFUSE)])
    on(SOCKETS["socket"], [_step(_LOAD, _FIRST_ARGUMENT), *_among(families, _ALLOW, _REFUSE)])
    if UNIX not in families:
        # One of a pair of datagram sockets could still send to any path.
        kinds = _among((_STREAM, _SEQPACKET), _ALLOW, _REFUSE)
        on(SOCKETS["socketpair"], [_step(_LOAD, _SECOND_ARGUMENT), _step(_AND, 0xF), *kinds])
    for numbers in SIGNALS.values() if protected_pids else ():
        on(numbers, [_step(_LOAD, _FIRST_ARGUMENT), *_among(protected_pids, _REFUSE, _ALLOW)])
    return b"".join([*code, _step(_RETURN, _ALLOW)])


def _among(values: tuple[int, ...], then: int, otherwise: int) -> list[bytes]:
    tests = [_step(_EQUAL, value, len(values) - index) for index, value in enumerate(values)]
    return [*tests, _step(_RETURN, otherwise), _step(_RETURN, then)]


def _step(operation: int, value: int, if_true: int = 0, if_false: int = 0) -> bytes:
    return struct.pack("HBBI", operation, if_true, if_false, value & 0xFFFFFFFF)
