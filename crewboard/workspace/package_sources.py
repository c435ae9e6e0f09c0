"""The user's proxies, package indexes and certificates, which a project's set-up needs and no other command gets."""

import os
import re
from contextlib import suppress
from pathlib import Path

from .environment import Environment

_VARIABLE = re.compile(
    r"(https?|all|no)_proxy|ssl_cert_(file|dir)|(requests|curl)_ca_bundle|node_extra_ca_certs|git_ssl_cainfo"
    r"|(pip|uv|npm_config|yarn|corepack|cargo)_\w*(index|registr|proxy|cert|cafile|cainfo|find_links|constraint"
    r"|timeout|retries|trusted_host|native_tls|version_check|config_file|userconfig)\w*"
    r"|go(proxy|noproxy|private|sumdb|nosumdb|insecure)",
    re.IGNORECASE,
)
_FOR_PUBLISHING = ("CARGO_REGISTRY_TOKEN",)
_SYSTEM_FILES = (
    *("/etc/pip.conf", "/etc/xdg/pip/pip.conf", "/etc/uv/uv.toml", "/etc/npmrc", "/usr/etc/npmrc"),
    "/etc/gitconfig",  # Build tools call git without our variables, and it then fails if it cannot read this.
)
_HOME_FILES = (".config/pip/pip.conf", ".pip/pip.conf", ".config/uv/uv.toml", ".npmrc", ".yarnrc", ".yarnrc.yml")
# A value may go on over indented lines.
_SETTING_WITH_PATHS = re.compile(r"^[\w-]*(?:cert|cafile|links|index.url|constraint)\w* *[=:](.*(?:\n[ \t].*)*)", re.M)
_PATH = re.compile(r"""(?:^|file://|(?<=[\s"']))(/[^\s"',]+)""")


def package_sources() -> Environment:
    """Return an environment with the network, the settings of pip, uv and npm, and the local files that those name."""
    variables = {
        name: value for name, value in os.environ.items() if _VARIABLE.fullmatch(name) and name not in _FOR_PUBLISHING
    }
    links = {f"tmp/{name}": file for name in _HOME_FILES if os.access(file := Path.home() / name, os.R_OK)}
    files = [*map(Path, _SYSTEM_FILES), *links.values()]
    files += [Path(value) for name, value in variables.items() if name.upper().endswith(("CONFIG_FILE", "USERCONFIG"))]
    values = list(variables.values())
    for file in files:
        with suppress(OSError):
            values += _SETTING_WITH_PATHS.findall(file.read_text("utf-8", "replace"))
    named = [Path(path) for value in values for path in _PATH.findall(value)]
    # The pages of an index on disk link to files beside it.
    named += [path.with_name(name) for path in named if path.name == "simple" for name in ("packages", "files")]
    # A setting may name the null device to mean "none", and the sandbox has its own.
    readable = tuple(path for path in (*files, *named) if path != Path(os.devnull))
    return Environment(readable=readable, links=links, variables=variables, network=True)


def without_passwords(output: str) -> str:
    """Remove the user and password from each address in an installer's output."""
    return re.sub(r"://[^/\s]*@", "://", output)
