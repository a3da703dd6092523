"""A row's entities, under the field names of the various tools."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ernie_kit.finetuning.files.offsets import StatedSpan
from ernie_kit.records.reader import Record, structured

START_KEYS = ("start", "start_offset", "start_idx", "startOffset", "start_char", "start_pos", "begin")
END_KEYS = ("end", "end_offset", "end_idx", "endOffset", "end_char", "end_pos")
LABEL_KEYS = ("label", "labels", "type", "entity_type", "label_type", "entity_group", "tag", "category")
TEXT_KEYS = ("text", "word", "mention")
NAME_KEYS = ("entity", "name", "value")
"""Some files keep a span's text under these, and others an id or a standard name."""


@dataclass(frozen=True, slots=True)
class StatedEntity:
    span: StatedSpan
    label: str
    id: Any = None
    """The id by which the document's relations refer to the entity."""
    concepts: tuple[str, ...] = ()
    """The entity's ids in a controlled vocabulary. In PubTator files, relations hold between these ids."""


def read_entities(record: Record, role: str) -> list[StatedEntity]:
    given = structured(record[role])
    if isinstance(given, dict) and isinstance(given.get("entities"), list):  # spaCy's annotations
        return [_entity(record, item) for item in given["entities"]]
    if isinstance(given, dict):
        return list(_cluener_entities(record, given))
    return [] if given == "" else [_entity(record, item) for item in record.items(role)]


def _entity(record: Record, item: Any) -> StatedEntity:
    match item:
        case [start, end, str(label) | int(label)]:
            return StatedEntity(StatedSpan.of(record, start, end), str(label))
        case [start, end, str(label), str(text)]:
            return StatedEntity(StatedSpan.of(record, start, end, text), label)
        case dict() if all(
            first_value(item, keys) not in (None, []) for keys in (START_KEYS, END_KEYS, LABEL_KEYS)
        ):
            span = stated_span(record, item)
            if span.text is None:
                span = replace(span, text=_name_in_text(record, item, span))
            label = first_value(item, LABEL_KEYS)
            if isinstance(label, list) and len(label) > 1:
                raise record.error(f"{item!r} has several labels, and an entity can have only one")
            name = str(label[0] if isinstance(label, list) else label)
            return StatedEntity(span, name, item.get("id"), tuple(item.get("concepts", ())))
    raise record.error(f'{item!r} is not an entity. Give {{"start": …, "end": …, "label": …}}')


def stated_span(record: Record, item: Mapping[str, Any]) -> StatedSpan:
    text = item.get("entity") if is_cblue(item) else first_value(item, TEXT_KEYS)
    return StatedSpan.of(record, first_value(item, START_KEYS), first_value(item, END_KEYS), text)


def is_cblue(item: Mapping[str, Any]) -> bool:
    """CBLUE keeps a mention's text under `entity`, where others keep an id."""
    return "start_idx" in item


def _name_in_text(record: Record, item: Mapping[str, Any], span: StatedSpan) -> str | None:
    """Return the value of one of the `NAME_KEYS` if the text has it at the span, within one character."""
    around = str(record.fields.get("text"))[max(span.start - 1, 0) : span.end + 1]
    size = span.end - span.start
    names = (item[key] for key in NAME_KEYS if isinstance(item.get(key), str))
    return next((name for name in names if name in around and len(name) >= size), None)


def _cluener_entities(record: Record, given: Mapping[str, Any]) -> Iterator[StatedEntity]:
    """Read entities in CLUENER's form: `{"address": {"北京": [[0, 1]]}}`."""
    try:
        for label, texts in given.items():
            for text, spans in texts.items():
                for start, end in spans:
                    yield StatedEntity(StatedSpan.of(record, start, end, text), label)
    except (AttributeError, TypeError, ValueError) as error:
        raise record.error(f"the entities must be a list, not {str(given)[:40]!r}") from error


def first_value(item: Mapping[str, Any], keys: tuple[str, ...]) -> Any:
    return next((item[key] for key in keys if item.get(key) is not None), None)
