"""A table of text, which a page, a model card and the terminal can all show."""

import sys
from typing import NamedTuple

from rich.console import Console
from rich.table import Table
from rich.text import Text

from ernie_kit.progress import printable


class ReportTable(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]

    def lines(self) -> list[str]:
        """The table as plain text. The first column is aligned to the left, and the others to the right."""
        table = Table(box=None, padding=(0, 0, 0, 2))
        for index, heading in enumerate(self.header):
            table.add_column(_cell(heading), justify="right" if index else "left", no_wrap=True)
        for row in self.rows:
            table.add_row(*map(_cell, row))
        console = Console()
        # The terminal's width is ignored, so that Rich never cuts or wraps a cell.
        options = console.options.update_width(sys.maxsize)
        lines = [self.title]
        for segments in console.render_lines(table, options, pad=False):
            lines.append("".join(segment.text for segment in segments).rstrip())
        return lines


def _cell(text: str) -> Text:
    """The text on one line. It is a `Text` because Rich would read a string as markup."""
    one_line = " ".join(text.replace("\t", " ").splitlines())
    return Text(printable(one_line))
