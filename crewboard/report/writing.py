"""The files that describe a run, in its folder."""

import json
from pathlib import Path
from typing import Any

from ..board import Board
from .atomic import write_atomically
from .junit import junit_xml
from .markdown import decisions_document, spec_document
from .next_steps import Commands
from .page import report_page
from .pull_request import SUMMARY, summary_document
from .record import summary


def write_report(board: Board, folder: Path) -> dict[str, Any]:
    """Write run.json and the reports beside it, each atomically. Returns run.json's content."""
    record = summary(board)
    # First, because on a full disk it is the one that scripts need.
    write_atomically(folder / "run.json", json.dumps(record, indent=2, ensure_ascii=False) + "\n")
    write_atomically(folder / "SPEC.md", spec_document(board))
    write_atomically(folder / "DECISIONS.md", decisions_document(board))
    if "change" in record:
        write_atomically(folder / SUMMARY, summary_document(board, record))
    write_atomically(folder / "junit.xml", junit_xml(board))
    write_atomically(folder / "report.html", report_page(board, record, Commands(record["id"], folder)))
    return record
