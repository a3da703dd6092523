"""Files with one token on each row: CoNLL, and tables of a sentence id, a word and its tag."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise
from pathlib import Path

from ernie_kit.finetuning.files.options import FileOptions
from ernie_kit.finetuning.files.tags import is_tag, standard_tags
from ernie_kit.records.columns import Columns
from ernie_kit.records.reader import Record
from kg.characters import HAN_CLASS
from kg.errors import InputError
from kg.table import Row
from kg.table.contents import SAMPLE_ROWS, Cells, commonest_width, report_reading, shortened

_HEADER_WORDS = {"text": "words?|tokens?|form|char|字|词|text", "label": "ner|ner_?tags?|labels?|tags?|标签"}
_SENTENCE_ID = re.compile(r"sent(ence)?[ _]?(id|idx|index|no|num|#)|句子?编号", re.IGNORECASE)
_RUNNING_TEXT = re.compile(rf"\S+ \S+ \S|[{HAN_CLASS}]{{8}}")
_LONE_TOKEN = re.compile(rf"[^\s{HAN_CLASS}]{{1,30}}|\S")
_COMMENT = re.compile(r"#\s*[\w. ]+ = |#\s*new(doc|par)\b|-DOCSTART-")
_QUOTED = re.compile(r'"([^"]*""(?:[^"]|"")*)"')
_PHRASE_TAGS = frozenset({"B-NP", "I-NP"})
"""A column with these holds phrases and not entities, as CoNLL-2003's third does."""


def split_lines(lines: Iterable[str]) -> Iterator[Row]:
    """The rows of a CoNLL file, without its comments. A gap in the rows' numbers ends a sentence."""
    opens_sentence = True
    for number, line in enumerate(lines, 1):
        cells = _cells(line)
        is_note = opens_sentence and re.match(r"#(\s|$)", line) and not any(map(is_tag, cells[1:]))
        opens_sentence = bool(not line.strip() or is_note or _COMMENT.match(line))
        if not opens_sentence:
            yield Row(number, cells)


def _cells(line: str) -> Cells:
    """Split a line at tabs, or else spaces, or else its last comma. A token may be a space or a comma."""
    line = line.rstrip()
    if "\t" in line:
        cells = [cell.strip() for cell in line.split("\t")]
        return [
            match[1].replace('""', '"') if (match := _QUOTED.fullmatch(quoted_cell)) else quoted_cell
            for quoted_cell in cells
        ]
    if " " in line.strip() or "," not in line[1:]:
        return [cell.strip() for cell in re.split(" +", line)]
    return line.rsplit(",", 1)


def has_a_token_a_row(sample: Sequence[Cells]) -> bool:
    """Whether the sample has a column of tags that follows tokens and not running text.

    A table of texts may also have a column that looks like tags, such as blood groups.
    """
    if not (tag_columns := _tag_columns(sample)):
        return False
    before_tags = (cells[tag_columns[0] - 1 : tag_columns[0]] for cells in sample)
    return 2 * sum(any(map(_RUNNING_TEXT.search, cells)) for cells in before_tags) < len(sample)


def has_bare_tokens(lines: Sequence[str]) -> bool:
    """Whether each line is a token with no tag, and blank lines part sentences of several."""
    sentences = [block.split("\n") for block in re.split(r"\n{2,}", "\n".join(map(str.strip, lines)).strip())]
    tokens = list(chain.from_iterable(sentences))
    return 1 < len(sentences) <= len(tokens) / 3 and all(map(_LONE_TOKEN.fullmatch, tokens))


def names_bare_tokens(header: Cells, sample: Sequence[Cells]) -> bool:
    """Whether a table with no tags has a column of tokens, and one of the sentences' ids."""
    ids = next((index for index, name in enumerate(header) if _SENTENCE_ID.fullmatch(name)), None)
    has_tokens = any(re.fullmatch("words?|tokens?", name, re.IGNORECASE) for name in header)
    return has_tokens and ids is not None and 2 * len({cells[ids] for cells in sample}) <= len(sample)


def tagged_outside(rows: Iterable[Row]) -> Iterator[Row]:
    """Add the tag `O` to each row, so that tokens for prediction have the form of a training file."""
    return (Row(number, [*cells, "O"]) for number, cells in rows)


def _tag_columns(sample: Sequence[Cells]) -> list[int]:
    """The columns in which nearly every cell is a tag. The first row may be a header."""
    found = []
    width = max(map(len, sample), default=0)
    for index in range(1, min(width, 30)):
        column = [cells[index] for cells in sample if index < len(cells)]
        tags = [cell for cell in column if is_tag(cell)]
        is_sure = any(tag == "O" or len(tag) > 2 for tag in tags)  # The word `I` has the form of a tag.
        is_bare = len(column) >= len(sample) - 1 and 4 * column.count("O") >= len(column) > 0
        if is_bare or (is_sure and len(tags) >= max(0.8 * len(sample) - 1, len(sample) / 2)):
            found.append(index)
    return found


class TokenRows:
    """Finds the columns of the tokens, tags and sentence ids, and gives one record for each sentence."""

    def __init__(self, path: Path, rows: Iterable[Row], header: Cells, options: FileOptions) -> None:
        self._path = path
        remaining = iter(rows)
        head = list(islice(remaining, SAMPLE_ROWS))
        tag_columns = _tag_columns([row.cells for row in head])
        if not header and options.header is not False and (options.header or _is_header(head, tag_columns)):
            header = head.pop(0).cells
        self._rows = [*head, *remaining]
        self._has_header = bool(header)
        sample = [row.cells for row in head]
        # In a file that is parted by spaces, the tag `B-Place Name` is two cells.
        self._width = len(header) or commonest_width(
            [cells for cells in sample if cells[-1] == "O"] or sample
        )
        names = header or [str(index + 1) for index in range(self._width)]
        self._shown = ", ".join(
            f"{name} ({shortened(cell)!r})"
            for name, cell in zip(names, sample[0] if sample else [], strict=False)
        )
        asked = {"text" if role == "tokens" else role: name for role, name in options.columns.items()}
        columns = Columns(_HEADER_WORDS, asked)
        columns.require_named(names, path, self._shown)
        named = {role: names.index(name) for role, name in columns.find(names).items()}
        is_tag_named = "label" in asked or named.get("label") in tag_columns
        self._tag = named["label"] if is_tag_named else self._entity_column(tag_columns)
        leading = self._leading_columns(sample)
        self._token = named["text"] if "text" in named and named["text"] not in leading else len(leading)
        self._sentence_ids = [index for index in leading if index != self._token and leading[index]]
        named_ids = [index for index, name in enumerate(header) if _SENTENCE_ID.fullmatch(name)]
        self._sentence_ids = sorted({*self._sentence_ids, *named_ids})
        self._gaps_end_sentences = not named_ids
        self._counters = [index for index in leading if index != self._token and not leading[index]]

    def records(self) -> Iterator[Record]:
        tags = [self._tag_of(row) for row in self._rows]
        standard = standard_tags(Counter(tags))
        tokens = [_cell(row, self._token) or " " for row in self._rows]
        # The Weibo corpus writes each character's place in its word after it: 北0 京1.
        if all(re.fullmatch(r".\d+", token) for token in tokens) and not "".join(tokens).isascii():
            tokens = [token[0] for token in tokens]
        for row, tag in zip(self._rows, tags, strict=True):
            if tag not in standard:
                raise InputError(
                    f"{self._path}, line {row.number}: column {self._tag + 1} is {tag!r}, "
                    "and not a tag such as O or B-PER."
                )
        bounds = [*self._sentence_starts(), len(tokens)]
        for first, end in pairwise(bounds):
            fields = {"tokens": tokens[first:end], "label": [standard[tag] for tag in tags[first:end]]}
            yield Record(f"{self._path}, line {self._rows[first].number}", fields)

    def report(self, sentences: int, *details: str) -> None:
        header = "a header" if self._has_header else "no header"
        roles = [f"token = column {self._token + 1}", f"tag = column {self._tag + 1}"]
        roles += [f"sentence = column {index + 1}" for index in self._sentence_ids]
        summary = f"a token a row, {sentences:,} sentences, {header}"
        report_reading(self._path, summary, ", ".join(roles), *details)

    def _tag_of(self, row: Row) -> str:
        return " ".join(row.cells[self._tag :]) if self._tag == self._width - 1 else _cell(row, self._tag)

    def _entity_column(self, candidates: list[int]) -> int:
        """Choose the column of tags whose entities contain the entities of all the other columns."""
        tagged = {
            index: {row.number for row in self._rows if _cell(row, index) != "O"}
            for index in candidates
            if _PHRASE_TAGS.isdisjoint(_cell(row, index) for row in self._rows[:SAMPLE_ROWS])
        }
        if not tagged:
            return candidates[-1]
        outer = max(tagged, key=lambda index: len(tagged[index]))
        if tagged[outer] and not all(
            rows < tagged[outer] for other, rows in tagged.items() if other != outer
        ):
            raise InputError(
                f"{self._path} has several columns of tags: {self._shown}. Name one with --label-column, "
                f"such as {outer + 1}."
            )
        return outer

    def _leading_columns(self, sample: Sequence[Cells]) -> dict[int, bool]:
        """Find the columns before the tokens.

        A column maps to True if it is a sentence id, and to False if it counts tokens.
        """
        leading = {}
        for index in range(self._tag - 1):
            column = [cells[index] if index < len(cells) else "" for cells in sample]
            repeats = sum(cell in (previous, "") for previous, cell in pairwise(column))
            is_numbered = all(re.search(r"\d", cell) for cell in column if cell)
            has_numbered_runs = is_numbered and 3 * repeats >= len(column) - 1
            if has_numbered_runs or 2 * repeats > len(column) > 4:
                leading[index] = True
            elif all(re.fullmatch(r"\d+([-.]\d+)?", cell) for cell in column):
                leading[index] = False
            else:
                break
        return leading

    def _sentence_starts(self) -> Iterator[int]:
        """A sentence starts after a blank line, at a new id, or where the count of tokens starts again."""
        ids: Cells = []
        for position, (previous, row) in enumerate(pairwise(chain([Row(-1, [])], self._rows))):
            row_ids = [_cell(row, index) for index in self._sentence_ids]
            has_new_id = any(row_ids) and row_ids != ids
            ids = row_ids if any(row_ids) else ids
            counts = [(_cell(previous, index), _cell(row, index)) for index in self._counters]
            restarts = any(
                before.isdecimal() and after.isdecimal() and int(after) <= int(before)
                for before, after in counts
            )
            follows_gap = self._gaps_end_sentences and row.number != previous.number + 1
            if position == 0 or follows_gap or has_new_id or restarts:
                yield position


def _is_header(head: Sequence[Row], tag_columns: list[int]) -> bool:
    """Whether the first row is a header.

    A header holds no tag. If the tags are bare types with no prefix, it must also give their column a name
    such as `tag` or `label`.
    """
    cells = [_cell(head[0], index) for index in tag_columns]
    if any(map(is_tag, cells)):
        return False
    has_prefixes = any(
        len(_cell(row, tag_columns[-1])) > 2 and is_tag(_cell(row, tag_columns[-1])) for row in head
    )
    return has_prefixes or "label" in Columns(_HEADER_WORDS).find(cells)


def _cell(row: Row, index: int) -> str:
    return row.cells[index] if index < len(row.cells) else ""
