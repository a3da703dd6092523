"""Telling the user what is going on. Everything goes to stderr."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

log = logging.getLogger("ernie_kit")
console = Console(stderr=True, markup=False, highlight=False, emoji=False)

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """The text with a visible mark for each control character, since those could drive a terminal."""
    return _CONTROL.sub("\ufffd", text)


def _make_printable(record: logging.LogRecord) -> bool:
    """Messages quote the user's labels and names. This is on the logger, so it holds for any handler."""
    record.msg = printable(record.getMessage())
    record.args = ()
    return True


log.addFilter(_make_printable)


class Update(Protocol):
    def __call__(self, done: float, status: str = "") -> None: ...


@contextmanager
def progress_bar(title: str, total: float | None, done: float = 0, quiet: bool = False) -> Iterator[Update]:
    """A live bar on a terminal. Elsewhere, each new status is a line of the log."""
    status_column = TextColumn("{task.fields[status]}", markup=False)
    columns = TextColumn(title), BarColumn(20), TaskProgressColumn(), TimeRemainingColumn(), status_column
    live = (console.is_terminal or console.is_jupyter) and not quiet
    with Progress(*columns, console=console, disable=not live, speed_estimate_period=300) as bar:
        task = bar.add_task(title, total=total, completed=int(done), status="")

        def update(done: float, status: str = "") -> None:
            bar.update(task, completed=done)
            if status:
                bar.update(task, status=status)
                if not live:
                    log.info("%s: %s", title, status)

        yield update
