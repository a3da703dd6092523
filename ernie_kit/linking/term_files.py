"""Files of terms: a term on each line, a table of terms and their answers, or documents with mentions."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from ernie_kit.finetuning.examples import TEXT, Example, text_of
from ernie_kit.finetuning.files.entities import LABEL_KEYS, first_value, is_cblue, stated_span
from ernie_kit.finetuning.files.offsets import StatedRow, StatedSpan, locate_spans
from ernie_kit.finetuning.files.opening import open_task_file
from ernie_kit.finetuning.files.options import FileOptions
from ernie_kit.progress import log
from ernie_kit.records.columns import Columns
from ernie_kit.records.reader import Record, RecordReader, structured
from kg.errors import InputError
from kg.names import Names
from kg.table import Table
from kg.table.contents import as_text
from kg.terms.term import Term

_COLUMNS = {
    "text": rf"terms?|mention|raw|raw_\w+|source|verbatim|query|原始词|原词|原始\w+|术语|{TEXT}|name|名称",
    "label": r"answers?|normali[sz]ed(_\w+)?|standard(_\w+)?|标准词|归一词|标准\w+|entity(_id)?|concept(_id)?"
    "|cui|code|编码|labels?|target|gold",
    "mentions": "mentions|entities|spans",
}
_ID_KEYS = ("entity", "kb_id", "concepts")
_BETWEEN_ANSWERS = re.compile(r"##|[|;；]")
_NOTHING = re.compile(r"|nil|null|none|nan|n/?a|-1|cui-less|no match|无", re.IGNORECASE)
UNTYPED = "Entity"
"""The label of a mention that has none."""

Answer = tuple[str, ...]
"""The ids of which any is right."""


class FileTerm(NamedTuple):
    start: int
    end: int
    label: str
    answers: tuple[Answer, ...] | None
    """A compound term has several, and a term that names nothing has none. None means not labelled."""


@dataclass(frozen=True)
class TermFile:
    examples: list[Example]
    """The `gold` of each is a list of `FileTerm`."""
    has_documents: bool
    """Whether the terms are mentions in documents. Otherwise each example is one term."""

    def terms(self) -> list[tuple[Term, FileTerm, int]]:
        """Each term, with its labels and the index of its example."""
        return [
            (
                Term(example.text[term.start : term.end], example.text if self.has_documents else ""),
                term,
                index,
            )
            for index, example in enumerate(self.examples)
            for term in example.gold
        ]


class AnswerKey:
    """Finds the entities that a file's answers mean. An answer is an id or a name."""

    def __init__(self, names: Names) -> None:
        self.names = names

    def answers(self, value: Any) -> tuple[Answer, ...]:
        """An answer that is neither an id nor a name stays as it is, so that it counts as an error."""
        if isinstance(listed := structured(value), list) and not self._entities(as_text(value)):
            return tuple(dict.fromkeys(answer for item in listed for answer in self.answers(item)))
        text = as_text(value)
        if entities := self._entities(text):
            return (entities,)
        if _NOTHING.fullmatch(text):
            return ()
        parts = _BETWEEN_ANSWERS.split(text)
        # A name may hold a semicolon, so `##` alone cuts a cell that has it.
        return self.answers(text.split("##") if "##" in text else parts) if len(parts) > 1 else ((text,),)

    def _entities(self, text: str) -> Answer:
        return (text,) if text in self.names else tuple(self._by_name.get(text.casefold(), ()))

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        """A name means the entities whose main name it is, or else those that have it as an alias."""
        by_main_name: dict[str, list[str]] = {}
        by_alias: dict[str, list[str]] = {}
        for entity, names in self.names.items():
            for position, name in enumerate(names):
                (by_alias if position else by_main_name).setdefault(name.casefold(), []).append(entity)
        return by_alias | by_main_name


def read_term_file(path: Path, options: FileOptions, key: AnswerKey | None = None) -> TermFile:
    """With a `key`, the file must have answers. Without one, its answers are ignored."""
    columns = Columns(_COLUMNS, options.columns)
    table = open_task_file(
        path, columns, replace(options, keep_indent=True), labelled=bool(key), takes_tokens=False
    )
    assert isinstance(table, Table)
    reader = RecordReader(table, columns)
    _assign_free_columns(reader)
    records = list(reader)
    has_documents = "mentions" in reader.roles
    if key and not has_documents and "label" not in reader.roles:
        raise InputError(
            f"{path} has no answers. Its columns are {reader.show_columns()}. "
            "Name the column of the answers with --label-column."
        )
    if has_documents:
        examples, note = _documents(records, options, key)
    else:
        examples, note = [_lone_term(record, key) for record in records], ""
    if not any(example.text for example in examples):
        raise InputError(f"Every term of {path} is empty. Name the terms' column with --text-column.")
    table.report(*reader.describe(), note)
    file = TermFile(examples, has_documents)
    if key:
        _check_answers(path, file, key.names)
    return file


def _assign_free_columns(reader: RecordReader) -> None:
    if not reader.has_names:
        if len(reader.names) <= 2:
            reader.assign_in_order()
        elif "text" not in reader.roles:
            raise InputError(
                f"{reader.table.path} has no header of the usual names, and its columns are "
                f"{reader.show_columns()}. Name the terms' column with --text-column."
            )


def _lone_term(record: Record, key: AnswerKey | None) -> Example:
    text = text_of(record, "text").strip()
    answers = key.answers(record.fields.get("label")) if key else None
    return Example(record.place, text, gold=[FileTerm(0, len(text), UNTYPED, answers)])


def _documents(
    records: Sequence[Record], options: FileOptions, key: AnswerKey | None
) -> tuple[list[Example], str]:
    mentions = [record.items("mentions") if "mentions" in record else [] for record in records]
    rows = [
        StatedRow(record.place, text_of(record, "text"), [_span(record, mention) for mention in listed])
        for record, listed in zip(records, mentions, strict=True)
    ]
    located, note = locate_spans(rows, options.offsets)
    examples = []
    for row, listed, spans in zip(rows, mentions, located, strict=True):
        terms = [
            FileTerm(*span, as_text(first_value(mention, LABEL_KEYS)) or UNTYPED, _answers(mention, key))
            for mention, span in zip(listed, spans, strict=True)
        ]
        examples.append(Example(row.place, row.text, gold=terms))
    return examples, note


def _span(record: Record, mention: Any) -> StatedSpan:
    if not isinstance(mention, dict):
        raise record.error(f'{mention!r} is not a mention. Give {{"start": …, "end": …, "entity": …}}')
    return stated_span(record, mention)


def _answers(mention: Mapping[str, Any], key: AnswerKey | None) -> tuple[Answer, ...] | None:
    """A mention has one answer. Any of its ids is right, including those in `also`."""
    if not key or is_cblue(mention) or mention.keys().isdisjoint(_ID_KEYS):
        return None
    answers = key.answers([first_value(mention, _ID_KEYS), mention.get("also")])
    entities = tuple(dict.fromkeys(entity for answer in answers for entity in answer))
    return (entities,) if entities else ()


def _check_answers(path: Path, file: TermFile, names: Names) -> None:
    answers = [
        (example.place, answer)
        for example in file.examples
        for term in example.gold
        for answer in term.answers or ()
    ]
    if not answers:
        raise InputError(f"No term of {path} has an answer. Give each its entity's id or name.")
    unknown = [(place, answer[0]) for place, answer in answers if names.keys().isdisjoint(answer)]
    if unknown:
        fault = f"{len(unknown):,} of the {len(answers):,} answers are not an id or a name of your entities"
        first = f"The first is {unknown[0][1]!r}, in {unknown[0][0]}."
        if 2 * len(unknown) > len(answers):
            raise InputError(f"{fault}. {first} Check the names, and the column of the answers.")
        log.warning("%s, so no model can give them. %s", fault, first)
