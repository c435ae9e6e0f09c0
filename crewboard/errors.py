"""Errors, sorted by who can mend them. Any other exception is a fault of ours."""


class Mistake(Exception):
    """The model made a mistake. The text goes back to the model, so it says what to do instead."""

    refused = False


class Trespass(Mistake):
    """The model tried something that its agent may not do."""

    refused = True


class CrewError(Exception):
    """The user can mend this error. It has one line, and a hint that says how."""

    def __init__(self, message: str, hint: str = "", resume_with: dict[str, str] | None = None) -> None:
        """`resume_with` holds the flags and variables that cure it, if some do."""
        super().__init__(message)
        self.message = message
        self.hint = hint
        self.resume_with = resume_with


class UsageError(CrewError):
    """Bad usage or an invalid crew, found before any model was called."""


class Pause(CrewError):
    """A limit, the provider or a waiting question stops the run for now. It can be resumed."""
