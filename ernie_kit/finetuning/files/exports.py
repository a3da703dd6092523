"""The JSON that labelling tools and data sets export, as rows with the usual field names.

Each function takes a value with its place in the file, and gives the rows that the value holds. A value of
any other form is passed on as it is.
"""

from collections.abc import Iterator
from typing import Any

from ernie_kit.records.reader import Placed, structured
from kg.errors import InputError


def labelled_rows(place: str, value: Any) -> Iterator[Placed]:
    """Label Studio's two exports, Prodigy's and spaCy's, and rows under a `data` key."""
    match value:
        case {"data": dict(data), "annotations": list(annotations)}:
            is_one_text = len(data) == 1 and data.keys().isdisjoint({"query", "question", "问题"})
            only_text = {"text": next(iter(data.values()))} if is_one_text else {}
            yield place, {"id": value.get("id")} | only_text | data | _label_studio_fields(place, annotations)
        case {"annotator": _, "id": _}:
            yield place, _short_export_fields(value)
        case {"_input_hash": _, "answer": "reject" | "ignore"}:
            return
        case {"_input_hash": _}:
            fields = {key: field for key, field in value.items() if key not in ("answer", "tokens")}
            yield place, {"spans": []} | fields
        case [str(text), {"entities": list(entities)}]:
            yield place, {"text": text, "entities": entities}
        case {"classes": list(), "annotations": list(rows)}:
            for number, row in enumerate(rows, 1):
                if row:
                    yield from labelled_rows(f"{place}, item {number}", row)
        case {"data": [dict(), *_] as rows} if "text" not in value:
            for number, row in enumerate(rows, 1):
                yield from labelled_rows(f"{place}, item {number}", row)
        case _:
            yield place, value


def _short_export_fields(row: dict[str, Any]) -> dict[str, Any]:
    """Read a row of Label Studio's minimal JSON or its CSV.

    The labelling project chooses the names of the fields, and a row may omit a field.
    """
    fields: dict[str, Any] = {"entities": []} | row
    spans = []
    for name, cell in row.items():
        match structured(cell):
            case [{"start": _}, *_] as cell_spans:
                spans += cell_spans
            case {"choices": list(choices)}:
                fields[name] = choices
    return fields | {"entities": spans} if spans else fields


def _label_studio_fields(place: str, annotations: list[Any]) -> dict[str, Any]:
    """If a text has several annotations, use the ground truth. If there is none, they must all agree."""
    try:
        kept = [annotation for annotation in annotations if not annotation.get("was_cancelled")]
        kept = [annotation for annotation in kept if annotation.get("ground_truth")] or kept
        answers = [sorted(repr(item.get("value")) for item in annotation["result"]) for annotation in kept]
        results = kept[0]["result"] if kept else []
        values = [{"id": item.get("id")} | item["value"] for item in results if "value" in item]
    except (AttributeError, KeyError, TypeError) as error:
        raise InputError(f"{place}: its annotations are not those of a Label Studio export.") from error
    if any(answer != answers[0] for answer in answers):
        raise InputError(f"{place} has annotations that differ. Mark one as the ground truth, or keep one.")
    if not kept:
        return {}
    fields: dict[str, Any] = {"entities": [value for value in values if "start" in value]}
    if relations := [item for item in results if item.get("type") == "relation"]:
        fields["relations"] = [
            relation | {"type": next(iter(relation.get("labels") or ()), "related")} for relation in relations
        ]
    if choices := [choice for value in values for choice in value.get("choices", ())]:
        fields["label"] = choices
    return fields


def question_rows(place: str, value: Any) -> Iterator[Placed]:
    """Read the rows of a file in SQuAD's format, or in the original format of CMRC 2018."""
    match value:
        case {"data": list(parts)} | {"paragraphs": list(parts)}:
            for part in parts:
                yield from question_rows(place, part)
        case {"context": context, "qas": list(questions)} | {"context_text": context, "qas": list(questions)}:
            for question in questions:
                row = question if isinstance(question, dict) else {"question": question}
                yield (
                    f"{place}, question {row.get('id') or row.get('query_id', '')}",
                    row | {"context": context},
                )
        case _:
            yield place, value


def relation_rows(place: str, value: Any) -> Iterator[Placed]:
    """TACRED's file, whose ends are inclusive, and FewRel's, which lists the rows under their relation."""
    match value:
        case {"subj_start": int(), "subj_end": int(), "obj_start": int(), "obj_end": int()}:
            head = [value["subj_start"], value["subj_end"] + 1]
            tail = [value["obj_start"], value["obj_end"] + 1]
            yield place, value | {"h": head, "t": tail}
        case dict() if value and all(map(_is_list_of_objects, value.values())) and "data" not in value:
            for relation, rows in value.items():
                for number, row in enumerate(rows, 1):
                    yield f"{place}, {relation} {number}", row | {"relation": relation}
        case _:
            yield from labelled_rows(place, value)


def _is_list_of_objects(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)
