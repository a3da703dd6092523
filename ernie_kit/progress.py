"""Telling the user what is going on. Everything goes to stderr."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

log = logging.getLogger("ernie_kit")
console = Console(stderr=True, markup=False, highlight=False, emoji=False)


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
