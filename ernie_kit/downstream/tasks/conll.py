"""CoNLL files: a token a line, with tags in BIO, BIOES, BMES or BILOU."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

from kg.errors import InputError
from kg.tables import SAMPLE

_TAG = re.compile(r"O|[BIMESLU](?:[-_].+)?")
_COMMENT = re.compile(r"#\s*[\w. ]+ = |#\s*new(doc|par)\b|-DOCSTART-")


def is_conll(lines: Sequence[str]) -> bool:
    rows = [_cells(line) for line in lines[:SAMPLE] if line.strip() and not _COMMENT.match(line)]
    tagged = [cells for cells in rows if any(map(_TAG.fullmatch, cells[1:]))]
    # The word `I` has the form of a tag.
    sure = any(
        cell == "O" or (len(cell) > 2 and _TAG.fullmatch(cell)) for cells in tagged for cell in cells[1:]
    )
    return sure and len(tagged) >= 0.8 * len(rows) - 1 and 2 * len(tagged) >= len(rows)


def read_conll(path: Path, lines: Sequence[str]) -> Iterator[tuple[str, list[str], list[str]]]:
    """Each sentence's place, tokens and tags. The tags are the last column that holds them."""
    rows = [
        (n, _cells(line) if line.strip() else [])
        for n, line in enumerate(lines, 1)
        if not _COMMENT.match(line)
    ]
    sample = [cells for _, cells in rows if cells][:SAMPLE]

    def fits(column: int) -> int:
        return sum(len(cells) > column and bool(_TAG.fullmatch(cells[column])) for cells in sample)

    tag = max(reversed(range(1, max(map(len, sample)))), key=fits)
    token = int(tag > 1 and 2 * sum(cells[0].isdecimal() for cells in sample) > len(sample))
    if re.fullmatch("words?|tokens?", sample[0][token], re.IGNORECASE) and not _TAG.fullmatch(sample[0][-1]):
        rows.pop(next(index for index, (_, cells) in enumerate(rows) if cells))
    for filled, group in groupby(rows, key=lambda row: bool(row[1])):
        if filled:
            sentence = list(group)
            for number, cells in sentence:
                if len(cells) <= tag or not _TAG.fullmatch(cells[tag]):
                    raise InputError(
                        f"{path}, line {number}: column {tag + 1} is not a tag such as O or B-PER."
                    )
            yield (
                f"{path}, line {sentence[0][0]}",
                [c[token] for _, c in sentence],
                [c[tag] for _, c in sentence],
            )


def _cells(line: str) -> list[str]:
    """A token may itself be a space."""
    cells = (
        line.rstrip().split("\t")
        if "\t" in line.rstrip()
        else re.split(
            " +" if " " in line.strip() or "," not in line[1:] else "(?<=.),(?=[^,]+$)", line.rstrip()
        )
    )
    return [cell.strip() or " " for cell in cells]


def chunks(tags: Iterable[str]) -> list[tuple[int, int, str]]:
    """Each entity's first tag, end and type. As in conlleval, a stray inner tag opens one."""
    found: list[tuple[int, int, str]] = []
    previous = "O"
    for index, tag in enumerate(tags):
        if tag[0] in "IMEL" and previous[0] in "BIM" and previous[2:] == tag[2:]:
            found[-1] = found[-1][0], index + 1, found[-1][2]
        elif tag != "O":
            found.append((index, index + 1, tag[2:] or "entity"))
        previous = tag
    return found


def is_tag(value: object) -> bool:
    return isinstance(value, str) and bool(_TAG.fullmatch(value))
