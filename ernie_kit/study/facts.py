"""Facts, put into sentences by their relations' templates."""

from pathlib import Path
from typing import NamedTuple

from ernie_kit.config import PathLike
from ernie_kit.records.columns import Columns
from ernie_kit.records.reader import read_records
from ernie_kit.text.document import Span
from kg.errors import InputError

_FACT = {
    "subject": "sub_label|subject",
    "relation": "relation|predicate_id",
    "object": "obj_label|object",
    "subject id": "sub_uri|subject_id",
    "object id": "obj_uri|object_id",
}
_TEMPLATE = {"relation": "predicate_id", "template": "pattern"}


class Fact(NamedTuple):
    text: str
    subject: Span
    answer: Span
    triple: tuple[str, str, str]


def read_facts(file: PathLike, templates: PathLike | None, encoding: str = "utf-8") -> list[Fact]:
    """Each fact in each of its relation's templates, which by default are in `templates.jsonl` beside it."""
    file = Path(file).expanduser()
    if not (templates := Path(templates or file.with_name("templates.jsonl")).expanduser()).exists():
        raise InputError(
            f"{templates} is missing. Name the facts' templates: a relation and a sentence a row."
        )
    forms: dict[str, list[str]] = {}
    for row in read_records(templates, Columns(_TEMPLATE), encoding):
        forms.setdefault(row.text("relation"), []).append(row.text("template"))
    facts = []
    for record in read_records(file, Columns(_FACT), encoding):
        subject, relation, answer = (record.text(role) for role in ("subject", "relation", "object"))
        if relation not in forms:
            raise record.error(f"{templates} has no template for {relation}")
        head, tail = (
            record.text(f"{role} id" if f"{role} id" in record else role) for role in ("subject", "object")
        )
        for form in dict.fromkeys(forms[relation]):
            if not form.count("[X]") == form.count("[Y]") == 1:
                raise InputError(f"{templates}: '{form}', for {relation}, needs one [X] and one [Y].")
            facts.append(_fill(form, subject, answer, (head, relation, tail)))
    return facts


def _fill(form: str, subject: str, answer: str, triple: tuple[str, str, str]) -> Fact:
    subject_at = len(form.partition("[X]")[0].replace("[Y]", answer))
    answer_at = len(form.partition("[Y]")[0].replace("[X]", subject))
    text = subject.join(part.replace("[Y]", answer) for part in form.split("[X]"))
    return Fact(text, (subject_at, subject_at + len(subject)), (answer_at, answer_at + len(answer)), triple)
