"""Facts, put into sentences by their relations' templates."""

from pathlib import Path
from typing import NamedTuple

from ernie_kit.config import PathLike
from ernie_kit.corpus.columns import Columns
from ernie_kit.corpus.records import read_records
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
    """By default the templates are `templates.jsonl` beside the facts."""
    file = Path(file).expanduser()
    if not (templates := Path(templates or file.with_name("templates.jsonl")).expanduser()).exists():
        raise InputError(
            f"{templates} is missing. Name the facts' templates: a relation and a sentence a row."
        )
    forms = {
        row.text("relation"): row.text("template")
        for row in read_records(templates, Columns(_TEMPLATE), encoding)
    }
    facts = []
    for record in read_records(file, Columns(_FACT), encoding):
        subject, relation, answer = (record.text(role) for role in ("subject", "relation", "object"))
        form = forms.get(relation, "")
        if not form.count("[X]") == form.count("[Y]") == 1:
            raise record.error(f"{templates} has no template for {relation} with one [X] and one [Y]")
        head, tail = (
            record.text(f"{role} id" if f"{role} id" in record else role) for role in ("subject", "object")
        )
        at, blank = form.index("[X]"), form.index("[Y]")
        at, blank = at + (len(answer) - 3) * (blank < at), blank + (len(subject) - 3) * (at < blank)
        text = subject.join(part.replace("[Y]", answer) for part in form.split("[X]"))
        facts.append(
            Fact(text, (at, at + len(subject)), (blank, blank + len(answer)), (head, relation, tail))
        )
    return facts
