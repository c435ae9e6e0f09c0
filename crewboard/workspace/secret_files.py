"""Which of a project's files hold secrets, and so stay out of the journal and of every checkout."""

import re
from collections.abc import Iterable
from fnmatch import translate

_NAMES = (
    *(".env", ".env.*", ".env-*", "*.env", ".envrc", ".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".htpasswd"),
    *(".git-credentials", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "*.key", "*.p12", "*.pfx", "*.jks", "*.ppk"),
    *("*.keystore", "*.kdbx", "*.tfvars", "*.tfstate", "*.tfstate.*", "kubeconfig", "credentials", ".secrets*"),
    *(
        f"{stem}.{kind}"
        for stem in ("secret", "secrets", "credentials")
        for kind in ("json", "y*ml", "toml", "ini", "txt")
    ),
    *("client_secret*.json", "service[-_]account*.json"),
)
_NAME = re.compile("|".join(map(translate, _NAMES)), re.IGNORECASE)
_FOLDERS = {".ssh", ".aws", ".gnupg", ".kube", ".secrets"}
_EXAMPLE = re.compile(r"\b(example|sample|template|dist)\b")
_PRIVATE_KEY = re.compile(rb'^-----BEGIN [A-Z ]*PRIVATE KEY|"private_key": *"-----BEGIN', re.MULTILINE)
_PUBLIC_PEM = re.compile(rb"-----BEGIN (CERTIFICATE|[A-Z ]*PUBLIC KEY)")
# Code that holds a key, such as a test, stays: without it the project would not run.
_CODE = (".py", ".js", ".mjs", ".cjs", ".ts", ".go", ".rs", ".java", ".rb", ".md", ".rst")


def has_secret_name(name: str, is_folder: bool) -> bool:
    return name in _FOLDERS if is_folder else bool(_NAME.match(name)) and not _EXAMPLE.search(name)


def holds_secret(path: str, content: bytes, keys: Iterable[str]) -> bool:
    """Tell whether a file holds a private key, or one of the user's own `keys`."""
    if b"PRIVATE KEY" in content and not path.endswith(_CODE) and _PRIVATE_KEY.search(content):
        return True
    return any(key.encode() in content for key in keys) or (path.endswith(".pem") and not _PUBLIC_PEM.search(content))


def is_secret(path: str, content: bytes) -> bool:
    """Tell whether a file would be left out of a checkout, by its name, its folders or its content."""
    *folders, name = path.split("/")
    return not _FOLDERS.isdisjoint(folders) or has_secret_name(name, is_folder=False) or holds_secret(path, content, ())
