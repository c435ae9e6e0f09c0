"""Running commands and Python in the sandbox."""

from crewboard import Context, Ran, tool


# The sandbox enforces `timeout`. The tool's own is only a backstop.
@tool(group="code", timeout=3600, retries=0)
def shell(command: str, context: Context, *, timeout: float = 60) -> str:
    """Run a shell command on a scratch copy of the files, with no network. Not for editing: its changes are lost."""
    return _report(context.run(command, timeout=timeout), timeout)


@tool(group="code", timeout=3600, retries=0)
def python(code: str, context: Context, *, timeout: float = 60) -> str:
    """Run Python to try something or work with data; print what you want to see. No network, and nothing is kept."""
    return _report(context.run(["python", "-c", code], timeout=timeout), timeout)


def _report(ran: Ran, timeout: float) -> str:
    ending = f"stopped after {timeout:g} s" if ran.timed_out else f"exit code {ran.exit_code}"
    return f"{ending}\n{ran.output.rstrip() or '(no output)'}"
