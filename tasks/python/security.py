"""Security findings on the code. They are opinions: raised as objections, and open to contest."""

import ast
import json
import re
import subprocess
from collections.abc import Iterator

from crewboard import Context, Finding, Outcome

from .._files import lines_of, new_lines
from .._outcomes import NO_PYTHON, rulings
from ._source import Function, callee, definitions, sources, tree_of, used_names

# Ruff's port of Bandit, less the rules that mostly flag harmless code (assert, random, try-except-pass).
_RULES = "S102,S103,S105,S106,S107,S301,S302,S304,S305,S306,S307,S323,S324,S501,S505,S506,S602,S604,S605,S608"
_SECRET = re.compile(r"(?i)(?!.*(hashed|encrypted))(.*_)?(pass(word|wd|phrase)|pwd)")
_FAST_HASH = re.compile(r"sha\d\w*|md5|blake2[bs]")
_OF_ACCOUNTS = re.compile(r"(?i)user|account|credential|password")
_INVENTED = "these credentials are made up (CWE-798). Start with none."


def security(context: Context) -> Outcome:
    if not sources(context):
        return Outcome(not_run=NO_PYTHON)
    findings, remarks = {}, []
    for path, source in sources(context).items():
        if context.toolchains["python"].is_test(path):
            continue
        new, lines, tree = new_lines(context, path), lines_of(source), tree_of(source)
        for rule, line, message in (*_linted(source), *_mishandled_secrets(tree), *invented_credentials(tree)):
            if line in new:
                code = lines[line - 1].strip()
                text = f"{path}:{line} `{code[:120]}`: {message}"
                finding = Finding(message=text, key=f"{path} {rule} {code}", subject=f"{path}:{line}", waivable=True)
                if context.small and rule == "CWE-916":
                    # Asked for a better hash, a tiny model breaks the code. So it is the user who is told.
                    remarks.append(("insecure", text))
                else:
                    findings[path, rule, code] = finding
    # Those that were overruled must not crowd out the rest.
    overruled = {key for key, fault in rulings(context).items() if fault == "objection"}
    return Outcome(sorted(findings.values(), key=lambda finding: finding.key in overruled)[:5], attention=remarks[:1])


def _linted(source: str) -> Iterator[tuple[str, int, str]]:
    """Yield the rule, line and message of each of ruff's findings. Ruff runs no code, so it needs no sandbox."""
    from ruff import find_ruff_bin

    flags = ["--isolated", "--no-cache", "--ignore-noqa", "--exit-zero", "--output-format=json", f"--select={_RULES}"]
    ran = subprocess.run(
        [find_ruff_bin(), "check", *flags, "-"], input=source.encode(), capture_output=True, check=True, env={}
    )
    for each in json.loads(ran.stdout):
        if str(each["code"]).startswith("S"):
            yield each["code"], each["location"]["row"], f"{each['message']} ({each['code']})."


def _mishandled_secrets(tree: ast.Module) -> Iterator[tuple[str, int, str]]:
    """Find what ruff misses: a secret parameter that is stored in clear, or behind a hash that is quick to guess."""
    for _, function in definitions(tree):
        if not isinstance(function, Function):
            continue
        parameters = [*function.args.posonlyargs, *function.args.args, *function.args.kwonlyargs]
        for secret in (each.arg for each in parameters if _SECRET.fullmatch(each.arg)):
            rebound = any(
                isinstance(n, ast.Name) and n.id == secret and isinstance(n.ctx, ast.Store) for n in ast.walk(function)
            )
            for node in ast.walk(function):
                if not rebound and isinstance(node, ast.Assign | ast.Call) and _keeps(node, secret):
                    yield "CWE-256", node.lineno, f"`{secret}` is stored in clear (CWE-256). Store a hash of it."
                if isinstance(node, ast.Call) and _FAST_HASH.fullmatch(callee(node)) and secret in used_names(node):
                    yield (
                        "CWE-916",
                        node.lineno,
                        "this hash is too fast for a secret (CWE-916). Use a slow, salted one.",
                    )


def invented_credentials(tree: ast.Module) -> Iterator[tuple[str, int, str]]:
    """Find where code that is given a secret has one of its own to compare it with, or a table of accounts."""
    if not any(isinstance(node, ast.arg) and _SECRET.fullmatch(node.arg) for node in ast.walk(tree)):
        return
    for node in ast.walk(tree):
        match node:
            case ast.Compare(
                left=ast.Name(id=name), ops=[ast.Eq() | ast.NotEq()], comparators=[ast.Constant() as text]
            ):
                if _SECRET.fullmatch(name) and text.value:
                    yield "S105", node.lineno, _INVENTED
            case ast.Assign(targets=[target], value=ast.Dict() as table) | ast.AnnAssign(
                target, _, ast.Dict() as table
            ):
                texts = [each.value for each in (*table.keys, *table.values) if isinstance(each, ast.Constant)]
                is_literal = len(texts) == 2 * len(table.keys) > 0 and all(isinstance(each, str) for each in texts)
                if is_literal and _OF_ACCOUNTS.search(ast.unparse(target)) and not ast.unparse(target).isupper():
                    yield "CWE-798", node.lineno, _INVENTED


def _keeps(node: ast.Assign | ast.Call, secret: str) -> bool:
    if isinstance(node, ast.Call):
        collects = isinstance(node.func, ast.Attribute) and node.func.attr in ("append", "add", "update", "setdefault")
        return collects and any(_holds(each, secret) for each in node.args if not isinstance(each, ast.Name))
    return any(isinstance(target, ast.Subscript | ast.Attribute) for target in node.targets) and _holds(
        node.value, secret
    )


def _holds(value: ast.expr, secret: str) -> bool:
    parts = (
        value.values if isinstance(value, ast.Dict) else value.elts if isinstance(value, ast.Tuple | ast.List) else []
    )
    return (isinstance(value, ast.Name) and value.id == secret) or any(_holds(part, secret) for part in parts)
