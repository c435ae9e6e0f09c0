"""The ways of confining a command, strongest first. Each turns a request into a command line."""

import json
import os
import shutil
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from .environment import INSIDE, Environment, real_python
from .inside import syscalls

# Not all of /usr or /etc: projects live in /usr/src, and credentials in /etc.
_SYSTEM_PARTS = ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "share", "include")
_SYSTEM = (
    *(f"{prefix}/{part}" for prefix in ("/usr", "/usr/local", "") for part in _SYSTEM_PARTS),
    *(f"/etc/{name}" for name in ("alternatives", "ld.so.cache", "mime.types", "os-release", "protocols", "services")),
    "/etc/debian_version",  # pip fails if this is there and cannot be read.
    *("/etc/ssl/certs", "/etc/ssl/openssl.cnf", "/etc/crypto-policies", "/nix/store", "/sys/devices/system/cpu"),
)
_MACOS = (
    *("/System", "/Library/Apple", "/Library/Frameworks", "/Library/Developer/CommandLineTools", "/private/var/select"),
    *("/private/var/db/timezone", "/private/var/db/dyld", "/private/etc/ssl", "/opt/homebrew/Cellar"),
    *("/opt/homebrew/opt", "/opt/homebrew/lib", "/usr/local/Cellar", "/usr/local/opt", "/dev/fd"),
    # Homebrew's programs read their configuration here. The rest of the folder holds its servers' passwords.
    *(f"/opt/homebrew/etc/{name}" for name in ("ca-certificates", "clang", "fonts", "gitconfig", "php")),
    *(f"/opt/homebrew/etc/openssl@3/{name}" for name in ("cert.pem", "certs", "openssl.cnf")),
)
_NETWORK = (
    *(f"/etc/{name}" for name in ("resolv.conf", "hosts", "nsswitch.conf", "host.conf", "gai.conf")),
    *("/etc/ssl/cert.pem", "/etc/pki/tls/certs", "/etc/pki/tls/cert.pem", "/etc/pki/ca-trust", "/etc/ca-certificates"),
)
_ORDINARY_USER = 1000
_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")
# Not /workspace: projects live there, and their environments are mounted at their own paths.
_MOUNT = "/crew-scratch"

FOLDERS = ("workspace", "tmp", "report", "cache")
"""What a scratch folder holds for the command to write in."""
FILTER = "seccomp"
"""The file in a scratch folder that bubblewrap reads on its standard input."""


@dataclass(frozen=True)
class Tier:
    name: str
    description: str
    wrap: Callable[[Path, Environment], list[str]]
    """Takes a scratch folder and an environment, and returns the words to put before a command."""
    offered: Callable[[], bool]
    mount: str = ""
    """Where the command sees the scratch folder, if not at its real place."""
    has_sockets: bool = True
    kills_daemons: bool = True


def _readable(environment: Environment) -> list[Path]:
    return [*map(Path, _SYSTEM + _NETWORK * environment.network), *environment.readable]


def _identity(scratch: Path, environment: Environment) -> tuple[int, int]:
    """Choose the command's user and group, and write the files that name them. Many servers refuse to run as root."""
    disguised = environment.services and os.getuid() == 0
    user, group = (_ORDINARY_USER, _ORDINARY_USER) if disguised else (os.getuid(), os.getgid())
    (scratch / "passwd").write_text(f"crew:x:{user}:{group}::/tmp:/bin/sh\n")
    (scratch / "group").write_text(f"crew:x:{group}:\n")
    return user, group


def _bubblewrap(scratch: Path, environment: Environment) -> list[str]:
    words = [shutil.which("bwrap") or "bwrap", "--unshare-all", "--die-with-parent", "--new-session"]
    user, group = _identity(scratch, environment)
    words += ["--unshare-user", "--uid", str(user), "--gid", str(group)] * (user != os.getuid())
    words += ["--share-net"] * environment.network
    words += ["--cap-drop", "ALL", "--hostname", "sandbox", "--proc", "/proc", "--dev", "/dev"]
    words += ["--ro-bind", str(scratch), _MOUNT, "--bind", str(scratch / "tmp"), "/tmp"]
    for name in FOLDERS:
        words += ["--bind", str(scratch / name), f"{_MOUNT}/{name}"]
    links, real = _follow(_readable(environment))
    for path in real:
        words += ["--ro-bind", str(path), str(path)]
    for link, target in links.items():
        words += ["--symlink", target, str(link)]
    for folder in environment.hidden:
        if any(folder.is_relative_to(path) for path in real):
            # crewboard itself may be installed there, and with it the probes.
            spared = [str(path) for path in environment.readable if path.is_relative_to(folder) and path.exists()]
            words += ["--tmpfs", str(folder), *(word for path in spared for word in ("--ro-bind", path, path))]
            words += ["--remount-ro", str(folder)]
    for folder in environment.writable:
        words += ["--bind", str(folder), str(folder)]
    (scratch / "hosts").write_text("127.0.0.1 localhost sandbox\n::1 localhost\n")
    for name in ("passwd", "group") if environment.network else ("passwd", "group", "hosts"):
        words += ["--ro-bind", str(scratch / name), f"/etc/{name}"]
    if syscalls.supported():
        # The machine's network comes with its abstract Unix sockets, such as those of the user's desktop.
        families = (syscalls.UNIX,) * (not environment.network) + syscalls.INTERNET
        (scratch / FILTER).write_bytes(syscalls.program(families, syscalls.NEVER))
        words += ["--seccomp", "0"]
    return [*words, "--remount-ro", "/", "--chdir", f"{_MOUNT}/workspace", "--"]


def _follow(paths: Iterable[Path]) -> tuple[dict[Path, str], list[Path]]:
    """Return the symbolic links on the way to these paths, and the outermost real places where they end."""
    links: dict[Path, str] = {}
    ends: set[Path] = set()
    pending = [path.absolute() for path in paths if os.access(path, os.F_OK)]
    while pending:
        path = pending.pop()
        link = next((step for step in (*reversed(path.parents), path) if step.is_symlink()), None)
        if link is None:
            ends.add(Path(os.path.normpath(path)))
        else:
            links[Path(os.path.normpath(link))] = target = str(link.readlink())
            pending.append(link.parent / target / path.relative_to(link))
    real = sorted(path for path in ends if ends.isdisjoint(path.parents))
    return {link: target for link, target in links.items() if ends.isdisjoint(link.parents)}, real


def _writable(scratch: Path, environment: Environment) -> list[Path]:
    return [*map(Path, _DEVICES), *(scratch / name for name in FOLDERS), *environment.writable]


def _launcher(mode: str, grants: Iterable[str] = ()) -> list[str]:
    return [str(real_python()), "-I", "-S", str(INSIDE / "launcher.py"), mode, *grants, "--"]


def _landlock(mode: str) -> Callable[[Path, Environment], list[str]]:
    def wrap(scratch: Path, environment: Environment) -> list[str]:
        names = ("/etc/hosts", "/etc/nsswitch.conf") if mode == "namespaces" else ()
        grants = [f"r{path}" for path in (*_readable(environment), *names)]
        grants += [f"w{path}" for path in _writable(scratch, environment)]
        if mode == "namespaces":
            user, group = _identity(scratch, environment)
            grants += [f"u{user}:{group}", *(f"e{scratch / name}" for name in ("passwd", "group"))]
        return _launcher(mode, grants + ["n"] * environment.network)

    return wrap


def seatbelt_profile(scratch: Path, environment: Environment) -> str:
    """Write the profile for macOS's `sandbox-exec`. What it does not allow is denied, the network included."""

    def within(paths: Iterable[Path | str]) -> str:
        real = sorted({os.path.realpath(path) for path in paths})
        return " ".join(f"(subpath {json.dumps(path, ensure_ascii=False)})" for path in real)

    rules = [
        "(version 1)",
        "(deny default)",
        "(allow process-fork process-exec file-read-metadata ipc-posix-sem)",
        "(allow signal process-info* (target same-sandbox))",
        # Not kern.procargs2, which holds other processes' environments.
        '(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") '
        '(sysctl-name-prefix "kern.os") (sysctl-name "kern.version" "kern.hostname" "kern.argmax" '
        '"kern.maxfilesperproc" "kern.usrstack64" "kern.secure_kernel" "vm.loadavg"))',
        '(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))',
        f'(allow file-read* file-map-executable (literal "/") {within((*_MACOS, *_readable(environment)))})',
        '(deny file-read-data (subpath "/System/Volumes/Data"))',
        f"(allow file-read* file-write* file-map-executable {within(_writable(scratch, environment))})",
    ]
    if environment.network:
        rules += [
            '(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))',
            "(allow system-socket)",
            '(allow mach-lookup (global-name "com.apple.dnssd.service" "com.apple.trustd" "com.apple.trustd.agent" '
            '"com.apple.SystemConfiguration.configd" "com.apple.SystemConfiguration.DNSConfiguration"))',
        ]
    return "\n".join(rules)


def _seatbelt(scratch: Path, environment: Environment) -> list[str]:
    return [*_launcher("unconfined"), "/usr/bin/sandbox-exec", "-p", seatbelt_profile(scratch, environment)]


def _has_landlock() -> bool:
    return sys.platform == "linux" and syscalls.supported()


TIERS = (
    Tier(
        "bubblewrap",
        "its own file system, processes and loopback network",
        _bubblewrap,
        lambda: shutil.which("bwrap") is not None,
        _MOUNT,
    ),
    Tier("namespaces", "Landlock and seccomp, with its own loopback network", _landlock("namespaces"), _has_landlock),
    Tier(
        "landlock",
        "Landlock and seccomp, with no sockets at all",
        _landlock("landlock"),
        _has_landlock,
        has_sockets=False,
    ),
    Tier(
        "sandbox-exec",
        "the macOS sandbox, with no network",
        _seatbelt,
        lambda: sys.platform == "darwin",
        has_sockets=False,
        kills_daemons=False,
    ),
)
UNCONFINED = Tier(
    "none",
    "model-written code runs with your rights",
    lambda *_: _launcher("unconfined"),
    lambda: True,
    kills_daemons=False,
)
