"""Runs a command confined, and outlives all that it starts.

    python -I -S launcher.py namespaces|landlock|unconfined GRANT... -- COMMAND...

A grant is rPATH to read, wPATH to write or n for the machine's network. In namespaces, uUSER:GROUP says who the command
is, and ePATH puts a file over the one of its name in /etc.

Standard input is a lifeline: when it closes, because crewboard is done waiting or has died, the whole tree is killed.
"""

# Importing pathlib would slow the start of every command.
# ruff: noqa: PTH109, PTH112, PTH123, PTH208

import ctypes
import os
import select
import signal
import stat
import struct
import sys

if __package__:
    from . import syscalls
else:
    sys.path.append(__file__.rpartition("/")[0])
    syscalls = __import__("syscalls")

CANNOT_CONFINE = 125
LINUX = sys.platform == "linux"

_NEW_NAMESPACES = 0x10000000 | 0x20000000 | 0x08000000 | 0x00020000  # user, pid, ipc, mount
_NEW_NETWORK = 0x40000000
_SET_DEATH_SIGNAL, _SET_SECCOMP, _SET_SUBREAPER, _SET_NO_NEW_PRIVILEGES = 1, 22, 36, 38
_MOUNT_SETATTR, _CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 442, 444, 445, 446
_BIND, _RECURSIVE, _PRIVATE = 0x1000, 0x4000, 0x40000
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_FOLDER, _TRUNCATE, _IOCTL = 1, 2, 4, 8, 1 << 14, 1 << 15
_RIGHTS_BY_VERSION = {1: 13, 2: 14, 3: 15, 4: 15}
_PUBLIC_PROC = ("self", "cpuinfo", "meminfo", "stat", "loadavg", "uptime")

Grants = dict[str, list[str]]

libc = ctypes.CDLL(None, use_errno=True)


def call(name: str, *arguments: int | bytes | None) -> int:
    result: int = getattr(libc, name)(*(ctypes.c_long(each) if isinstance(each, int) else each for each in arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")
    return result


def enter_namespaces(grants: Grants) -> None:
    """Enter new namespaces, in which the next child is process 1 and the network, unless granted, is loopback only."""
    user, group = grants["u"][0].split(":")
    maps = (("setgroups", "deny"), ("uid_map", f"{user} {os.getuid()} 1"), ("gid_map", f"{group} {os.getgid()} 1"))
    call("unshare", _NEW_NAMESPACES | (0 if grants["n"] else _NEW_NETWORK))
    for name, text in maps:
        os.write(descriptor := os.open(f"/proc/self/{name}", os.O_WRONLY), text.encode())
        os.close(descriptor)
    if grants["n"]:
        return
    descriptor = call("socket", syscalls.INET, 2, 0)
    call("ioctl", descriptor, 0x8914, struct.pack("16sH22x", b"lo", 1))  # SIOCSIFFLAGS: up
    os.close(descriptor)


def mount_privately(readable: list[str], writable: list[str], covers: list[str]) -> None:
    """Remount all but the writable folders read-only, because Landlock does not govern chmod or utime."""

    def set_read_only(path: str, on: bool) -> None:
        change = struct.pack("4Q", on, not on, 0, 0)
        call("syscall", _MOUNT_SETATTR, -100, os.fsencode(path), 0x8000 if on else 0, change, len(change))

    call("mount", None, b"/", None, _RECURSIVE | _PRIVATE, None)
    folders = [path for path in writable if os.path.isdir(path)]
    for folder in folders:
        call("mount", os.fsencode(folder), os.fsencode(folder), None, _BIND, None)
    for path in covers:
        covered = f"/etc/{path.rpartition('/')[2]}"
        if libc.mount(os.fsencode(path), os.fsencode(covered), None, ctypes.c_long(_BIND), None) == 0:
            readable.append(covered)
    set_read_only("/", True)
    for folder in folders:
        set_read_only(folder, False)
    os.chdir(os.getcwd())
    # A container may refuse either; the command then does without.
    if libc.mount(b"proc", b"/proc", b"proc", ctypes.c_long(0xF), None) == 0:
        readable.append("/proc")
    covers_workspace = os.getcwd().startswith("/dev/shm/")
    if not covers_workspace and libc.mount(b"shm", b"/dev/shm", b"tmpfs", ctypes.c_long(6), b"size=64m") == 0:
        writable.append("/dev/shm")


def restrict_files(readable: list[str], writable: list[str]) -> int:
    """Apply Landlock, and return the version of it that the kernel has."""
    version = call("syscall", _CREATE_RULESET, None, 0, 1)
    everything = (1 << _RIGHTS_BY_VERSION.get(version, 16)) - 1
    # From version 6, signals and abstract sockets can be kept within the sandbox too.
    handled = struct.pack("3Q", everything, 0, 3) if version >= 6 else struct.pack("Q", everything)
    ruleset = call("syscall", _CREATE_RULESET, handled, len(handled), 0)
    for paths, rights in ((readable, _EXECUTE | _READ_FILE | _READ_FOLDER), (writable, everything)):
        for path in paths:
            try:
                descriptor = os.open(path, os.O_PATH)
            except OSError:
                continue
            is_folder = stat.S_ISDIR(os.fstat(descriptor).st_mode)
            fitting = everything if is_folder else _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _IOCTL
            call("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", rights & fitting, descriptor), 0)
            os.close(descriptor)
    call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
    return version


def confine(private: bool, grants: Grants, protected_pids: tuple[int, ...]) -> None:
    call("prctl", _SET_NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    version = restrict_files([*grants["r"], *(f"/proc/{name}" for name in _PUBLIC_PROC)], grants["w"])
    # With no new privileges, not even root gets its capabilities back at exec.
    call("capset", struct.pack("Ii", 0x20080522, 0), bytes(24))
    refused = syscalls.NEVER | ({} if private else syscalls.SHARED_IPC) | (syscalls.TRUNCATE if version < 3 else {})
    families = syscalls.INTERNET if private or grants["n"] else ()
    code = syscalls.program(families, refused, (-1, *protected_pids) if version < 6 and not private else ())
    held = ctypes.create_string_buffer(code)
    call("prctl", _SET_SECCOMP, 2, struct.pack("HP", len(code) // 8, ctypes.addressof(held)), 0, 0)


def exit_code(status: int) -> int:
    code = os.waitstatus_to_exitcode(status)
    return code if code >= 0 else 128 - code


def start(mode: str, grants: Grants, command: list[str], protected_pids: tuple[int, ...]) -> None:
    os.setsid()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    if mode == "namespaces":
        call("prctl", _SET_DEATH_SIGNAL, signal.SIGKILL, 0, 0, 0)
        mount_privately(grants["r"], grants["w"], grants["e"])
        # Process 1 ignores signals and must reap orphans, so the command cannot be it.
        if child := os.fork():
            while (ended := os.wait())[0] != child:
                pass
            os._exit(exit_code(ended[1]))
    if mode != "unconfined":
        confine(mode == "namespaces", grants, protected_pids)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(command[0], command)


def supervise(child: int) -> int:
    """Wait until the command ends or standard input closes, and return the exit code."""
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    while True:
        ended, status = os.waitpid(-1, os.WNOHANG)
        if ended == child:
            return exit_code(status)
        if not ended:
            if 0 in select.select([0, woken], [], [])[0]:
                return 128 + signal.SIGKILL
            os.read(woken, 4096)


def children() -> list[int]:
    found = []
    for name in filter(str.isdigit, os.listdir("/proc") if LINUX else ()):
        try:
            with open(f"/proc/{name}/stat", "rb") as file:
                if int(file.read().rpartition(b")")[2].split()[1]) == os.getpid():
                    found.append(int(name))
        except (OSError, IndexError):
            continue
    return found


def kill_tree(child: int) -> None:
    """Kill all that the command started.

    Orphans fall to this process even after `setsid`, so killing its children until none is left is enough.
    """
    victims = [-child]
    while True:
        for victim in victims:
            try:
                os.kill(victim, signal.SIGKILL)
            except OSError:
                continue
        try:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            return
        victims = [target for found in children() for target in (-found, found)] if LINUX else [-child, child]


def main(mode: str, *arguments: str) -> None:
    end = arguments.index("--")
    grants = {kind: [grant[1:] for grant in arguments[:end] if grant[0] == kind] for kind in "rwnue"}
    protected_pids = (os.getpid(), -os.getpid(), os.getppid(), -os.getpgid(os.getppid()))
    try:
        if LINUX:
            call("prctl", _SET_SUBREAPER, 1, 0, 0, 0)
        if mode == "namespaces":
            enter_namespaces(grants)
        if not (child := os.fork()):
            start(mode, grants, list(arguments[end + 1 :]), protected_pids)
    except (OSError, KeyError) as error:
        os.write(2, f"cannot confine the command: {error}\n".encode())
        os._exit(CANNOT_CONFINE)
    code = supervise(child)
    kill_tree(child)
    os._exit(code)


if __name__ == "__main__":
    main(*sys.argv[1:])
