"""How lines look in a terminal. Text is always passed as `Text`, so none is read as markup."""

from typing import TYPE_CHECKING

from rich.console import Console
from rich.text import Text

from ..report.words import one_line

if TYPE_CHECKING:
    from ..board.messages import Message

TONES = {"good": "green", "bad": "red", "warn": "yellow", "quiet": "dim", "plain": ""}
STATUSES = {
    "accepted": ("✓", "green"),
    "rejected": ("✗", "red"),
    "unproven": ("?", "yellow"),
    "error": ("!", "red"),
    "paused": ("‖", "yellow"),
    "running": ("●", "cyan"),
}


class Terminal(Console):
    def __init__(self, *, stderr: bool = False) -> None:
        super().__init__(stderr=stderr, markup=False, emoji=False, highlight=False)

    def on_broken_pipe(self) -> None:
        """Stop printing and raise. Rich's default is to exit the process, which would end the run."""
        self.quiet = True
        raise BrokenPipeError

    def say(self, *lines: Text | str) -> None:
        """Print lines whole. The terminal may fold them, but a copied command stays one line."""
        if self.is_terminal:
            self.print(Text("\n").join(Text(line) if isinstance(line, str) else line for line in lines), soft_wrap=True)
        else:
            print(*lines, sep="\n", file=self.file, flush=True)

    def hanging_indent(self, lead: Text, body: Text, *, lines: int | None = None) -> Text:
        """Join `lead` and `body`. On a terminal, wrap `body` with a hanging indent, and cut it after `lines`."""
        room = self.width - lead.cell_len
        if not self.is_terminal or room < 20 or body.cell_len <= room:
            return lead + body
        folded = list(body.wrap(self, room))
        for line in folded:
            line.rstrip()
        if lines and len(folded) > lines:
            folded[lines - 1 :] = [Text(" ").join(folded[lines - 1 :])]
            folded[-1].truncate(room, overflow="ellipsis")
        return lead + Text("\n" + " " * lead.cell_len).join(folded)

    def message_line(
        self, message: "Message", elapsed: float, *, numbered: bool = False, lines: int | None = None
    ) -> Text:
        from ..report.headlines import headline

        said = headline(message, width=600)
        lead = Text.assemble(
            (f"{'#' + str(message.id):>5} " if numbered else "", "dim"),
            (f"{clock(elapsed):>5} ", "dim"),
            (f"{one_line(message.author, 24):<9} ", "dim" if said.tone == "quiet" else "bold"),
            (f"{said.verb:<9} ", TONES[said.tone]),
        )
        return self.hanging_indent(lead, Text(said.text, "dim" if said.tone == "quiet" else ""), lines=lines)


def clock(seconds: float) -> str:
    return f"{int(seconds) // 60}:{int(seconds) % 60:02}"
