"""Running commands and Python in the sandbox."""

from crewboard import Context, Ran, tool


# The sandbox enforces `timeout`. The tool's own is only a backstop.
@tool(group="code", timeout=3600, retries=0)
def shell(command: str, context: Context, *, timeout: float = 60) -> str:
    """Run a command at the root of your checkout, with no network. What it changes counts as your edit."""
    return _report(context.shell(command, timeout=timeout))


@tool(group="code", timeout=3600, retries=0)
def compare_shell(command: str, context: Context, before: bool = False, *, timeout: float = 60) -> str:
    """Run a command at the project's root, with no network: on the changed code or, with `before`, on the old code.
    Files that you make are there for both, until your turn ends.
    """
    return _report(context.shell(command, timeout=timeout, before=before))


@tool(group="code", timeout=3600, retries=0)
def python(code: str, context: Context, *, timeout: float = 60) -> str:
    """Run Python to try something or work with data; print what you want to see. No network, and nothing is kept."""
    return _report(context.run(["python", "-c", code], timeout=timeout))


def _report(ran: Ran) -> str:
    ending = f"stopped after {ran.seconds:.0f} s" if ran.timed_out else f"exit code {ran.exit_code}"
    return f"{ending}\n{ran.output.rstrip() or '(no output)'}"
