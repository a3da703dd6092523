"""Reading facts, and turning each one into sentences with the templates of its relation."""

from pathlib import Path
from typing import NamedTuple

from ernie_kit.config import PathLike
from ernie_kit.records.columns import Columns
from ernie_kit.records.reader import read_records
from ernie_kit.text.document import Span
from kg.errors import InputError

_FACT_COLUMNS = {
    "subject": "sub_label|subject",
    "relation": "relation|predicate_id",
    "object": "obj_label|object",
    "subject id": "sub_uri|subject_id",
    "object id": "obj_uri|object_id",
}
_TEMPLATE_COLUMNS = {"relation": "predicate_id", "template": "pattern"}


class Fact(NamedTuple):
    """A fact as one sentence. `subject` and `answer` are character spans, and the answer is the object."""

    text: str
    subject: Span
    answer: Span
    triple: tuple[str, str, str]


def read_facts(file: PathLike, templates: PathLike | None, encoding: str = "utf-8") -> list[Fact]:
    """Return one sentence for each fact and each template of its relation.

    By default, the templates are read from `templates.jsonl` in the folder of `file`.
    """
    file = Path(file).expanduser()
    templates = Path(templates or file.with_name("templates.jsonl")).expanduser()
    templates_by_relation = _read_templates(templates, encoding)
    facts = []
    for record in read_records(file, Columns(_FACT_COLUMNS), encoding):
        subject = record.text("subject")
        relation = record.text("relation")
        answer = record.text("object")
        if relation not in templates_by_relation:
            raise record.error(f"{templates} has no template for {relation}")
        head = record.text("subject id") if "subject id" in record else subject
        tail = record.text("object id") if "object id" in record else answer
        for template in dict.fromkeys(templates_by_relation[relation]):
            if template.count("[X]") != 1 or template.count("[Y]") != 1:
                raise InputError(f"{templates}: '{template}', for {relation}, needs one [X] and one [Y].")
            facts.append(_fill(template, subject, answer, (head, relation, tail)))
    return facts


def _read_templates(file: Path, encoding: str) -> dict[str, list[str]]:
    if not file.exists():
        raise InputError(f"{file} is missing. Name the facts' templates: a relation and a sentence a row.")
    by_relation: dict[str, list[str]] = {}
    for record in read_records(file, Columns(_TEMPLATE_COLUMNS), encoding):
        by_relation.setdefault(record.text("relation"), []).append(record.text("template"))
    return by_relation


def _fill(template: str, subject: str, answer: str, triple: tuple[str, str, str]) -> Fact:
    """Put the subject in place of `[X]`, and the answer in place of `[Y]`."""
    subject_start = len(template.partition("[X]")[0].replace("[Y]", answer))
    answer_start = len(template.partition("[Y]")[0].replace("[X]", subject))
    text = subject.join(part.replace("[Y]", answer) for part in template.split("[X]"))
    subject_span = (subject_start, subject_start + len(subject))
    answer_span = (answer_start, answer_start + len(answer))
    return Fact(text, subject_span, answer_span, triple)
