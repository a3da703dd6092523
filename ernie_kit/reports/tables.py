"""A table of text, which a page, a model card and the terminal can all show."""

from typing import NamedTuple

from rich.cells import cell_len


class ReportTable(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]

    def lines(self) -> list[str]:
        """The first column to the left, and the others to the right."""
        widths = [max(map(cell_len, column)) for column in zip(self.header, *self.rows, strict=True)]
        lines = [self.title]
        for name, *cells in (self.header, *self.rows):
            padded = (
                " " * (width + 2 - cell_len(cell)) + cell
                for cell, width in zip(cells, widths[1:], strict=True)
            )
            lines.append(f"  {name}{' ' * (widths[0] - cell_len(name))}{''.join(padded)}".rstrip())
        return lines
