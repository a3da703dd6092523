"""What goes into normalisation, and what comes out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from kg.linking.abbreviations import defined_abbreviations


class Term(NamedTuple):
    text: str
    context: str = ""
    """The document that mentions the term, if there is one."""


class Candidate(NamedTuple):
    entity: str
    name: str
    score: float
    """The chance that the term names this entity, roughly."""


@dataclass(frozen=True)
class Normalized:
    text: str
    candidates: list[Candidate]
    """The best comes first."""
    answers: list[str]
    """One entity; or several for a compound term; or none if nothing matches."""


def spelt_out(terms: Sequence[Term]) -> list[Term]:
    """The terms, with each abbreviation that their context defines replaced by its long form."""
    definitions_of = cache(defined_abbreviations)

    def spell_out(text: str, context: str) -> Term:
        for short_form, long_form in definitions_of(context).items():
            if short_form in text and long_form.lower() not in text.lower():
                text = long_form.join(
                    re.split(rf"(?<![A-Za-z0-9]){re.escape(short_form)}s?(?![A-Za-z0-9])", text)
                )
        return Term(text, context)

    return [spell_out(*term) for term in terms]
