"""Documents with entities and relations, as one row for each pair of entities that might be related."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations, product

from ernie_kit.finetuning.examples import Example, text_of
from ernie_kit.finetuning.files.entities import StatedEntity, read_entities
from ernie_kit.finetuning.files.offsets import StatedRow, locate_spans
from ernie_kit.records.reader import Record
from ernie_kit.text.document import Span
from kg.errors import InputError
from kg.linking.contract import Mention

UNRELATED = "NA"


@dataclass(frozen=True)
class Argument:
    """What a relation holds between: one mention, or a concept with all its mentions."""

    type: str
    spans: list[Span]
    is_concept: bool


@dataclass(frozen=True)
class AnnotatedDocument:
    record: Record
    arguments: dict[str, Argument]
    relations: dict[tuple[str, str], list[str]]


def read_entity_pairs(records: Sequence[Record], offsets: str | None) -> tuple[list[Example], list[str]]:
    """Return the rows, and notes on how they were made.

    A pair of entities becomes a row if the file has a relation between their two types anywhere. A pair that
    has no relation gets the label `NA`.
    """
    entities = [read_entities(record, "entities") for record in records]
    stated = [
        StatedRow(record.place, text_of(record, "text"), [entity.span for entity in record_entities])
        for record, record_entities in zip(records, entities, strict=True)
    ]
    spans, offsets_note = locate_spans(stated, offsets)
    documents = [_document(*parts) for parts in zip(records, entities, spans, strict=True)]
    related_types = {
        (document.arguments[head].type, document.arguments[tail].type)
        for document in documents
        for head, tail in document.relations
    }
    if not related_types:
        raise InputError(
            f"{records[0].place} and every other document have no relation, so it is not known which "
            "entities to pair. Give rows of a text, a head and a tail."
        )
    examples = [example for document in documents for example in _pairs(document, related_types)]
    types = ", ".join(f"{head} to {tail}" for head, tail in sorted(related_types))
    return examples, [offsets_note, f"{len(examples):,} pairs of entities ({types})"]


def _document(record: Record, entities: list[StatedEntity], spans: list[Span]) -> AnnotatedDocument:
    arguments: dict[str, Argument] = {}
    for entity, span in zip(entities, spans, strict=True):
        keys = entity.concepts
        if not keys and entity.id is not None:
            keys = (str(entity.id),)
        for key in keys:
            argument = arguments.setdefault(key, Argument(entity.label, [], bool(entity.concepts)))
            argument.spans.append(span)
    relations = defaultdict(list)
    for relation in record.items("relations") if "relations" in record else ():
        match relation:
            case {"from_id": head, "to_id": tail, "type": label} if {
                str(head),
                str(tail),
            } <= arguments.keys():
                relations[str(head), str(tail)].append(str(label))
            case _:
                raise record.error(
                    f"{relation!r} is not a relation between two of its entities. "
                    'Give {"from_id": …, "to_id": …, "type": …}'
                )
    return AnnotatedDocument(record, arguments, dict(relations))


def _pairs(document: AnnotatedDocument, related_types: set[tuple[str, str]]) -> Iterator[Example]:
    record = document.record
    text = text_of(record, "text")
    for head_id, tail_id in dict.fromkeys([*permutations(document.arguments, 2), *document.relations]):
        head = document.arguments[head_id]
        tail = document.arguments[tail_id]
        if (head.type, tail.type) not in related_types:
            continue
        nearest = min(product(head.spans, tail.spans), key=lambda pair: abs(pair[0][0] - pair[1][0]))
        links = None
        if head.is_concept:
            links = [Mention(*nearest[0], head_id, 1.0), Mention(*nearest[1], tail_id, 1.0)]
        row_id = " ".join(
            str(part) for part in (record.fields.get("id"), head_id, tail_id) if part is not None
        )
        for label in dict.fromkeys(document.relations.get((head_id, tail_id), [UNRELATED])):
            yield Example(record.place, text, marked=nearest, links=links, gold=label, id=row_id)
