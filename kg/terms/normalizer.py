"""From terms to their ranked candidates and their answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from kg.terms import weights
from kg.terms.compounds import readings_of_parts
from kg.terms.evidence import Evidence
from kg.terms.index import Encode
from kg.terms.memory import Memory
from kg.terms.ranker import Ranker
from kg.terms.term import Candidate, Normalized, Term, spelt_out
from kg.terms.vocabulary import Vocabulary

TERMS_AT_ONCE = 1024
WHOLE_NAME = 0.95
"""A term whose n-gram cosine with a name is above this is not cut into parts."""


class _Ranking(NamedTuple):
    candidates: list[Candidate]
    is_match: bool
    cosine: float
    """The n-gram cosine of the term with its nearest name."""


@dataclass(frozen=True)
class Normalizer:
    vocabulary: Vocabulary
    encode: Encode | None = None
    """It must be the encoder that made the vectors of the vocabulary's index."""
    trained: Ranker | None = None
    memory: Memory | None = None

    def normalize(self, terms: Sequence[Term | str], top: int = 10) -> list[Normalized]:
        """Each term with its `top` candidates. A term's result does not depend on the other terms."""
        if isinstance(terms, str):
            raise TypeError("`normalize` takes a list of terms.")
        given = [Term(term) if isinstance(term, str) else term for term in terms]
        queries = spelt_out(given)
        rankings = self._rank(queries, top)
        parts = {
            term: [
                [Term(text, term.context) for text in readings] for readings in readings_of_parts(term.text)
            ]
            for term, ranking in rankings.items()
            if ranking.cosine < WHOLE_NAME
        }
        part_rankings = self._rank([term for split in parts.values() for part in split for term in part], 1)
        results = []
        for term, query in zip(given, queries, strict=True):
            best_readings = [
                max((part_rankings[reading] for reading in part), key=lambda ranking: ranking.cosine)
                for part in parts.get(query, ())
            ]
            results.append(_result(term.text, rankings[query], best_readings, top))
        return results

    @property
    def ranker(self) -> Ranker:
        return self.trained or Ranker(weights.WITH_VECTORS if self.encode else weights.WITHOUT_VECTORS)

    def _rank(self, terms: Sequence[Term], top: int) -> dict[Term, _Ranking]:
        distinct = list(dict.fromkeys(terms))
        rankings: dict[Term, _Ranking] = {}
        for start in range(0, len(distinct), TERMS_AT_ONCE):
            group = distinct[start : start + TERMS_AT_ONCE]
            evidence = Evidence(group, self.vocabulary, self.encode, self.memory)
            rankings.update(zip(group, self._rankings(evidence, top), strict=True))
        return rankings

    def _rankings(self, evidence: Evidence, top: int) -> list[_Ranking]:
        closeness = evidence.closeness()
        match_weights = weights.MATCH_WITH_VECTORS if self.encode else weights.MATCH_WITHOUT_VECTORS
        log_odds = match_weights["bias"] + sum(
            match_weights[name] * values for name, values in closeness.items()
        )
        match_chances = 1 / (1 + np.exp(-np.asarray(log_odds)))
        if self.memory:
            match_chances[[term.text.casefold() in self.memory.unmatched for term in evidence.terms]] = 0
        shares = evidence.shares(self.ranker.log_odds(evidence))
        order = np.lexsort((-shares, evidence.choice_terms))
        entities = evidence.choice_entities[order]
        scores = (shares * match_chances[evidence.choice_terms])[order]
        bounds = evidence.choice_terms.searchsorted(np.arange(len(evidence.terms) + 1)).tolist()

        ids = self.vocabulary.entities
        names = self.vocabulary.names
        rankings = []
        for term, (first, end) in enumerate(pairwise(bounds)):
            best = slice(first, min(end, first + top))
            candidates = [
                Candidate(ids[entity], names[ids[entity]][0], round(score, 4))
                for entity, score in zip(entities[best].tolist(), scores[best].tolist(), strict=True)
            ]
            is_match = bool(candidates) and match_chances[term] >= 0.5
            rankings.append(_Ranking(candidates, bool(is_match), float(closeness["gram_cosine"][term])))
        return rankings


def _result(text: str, whole: _Ranking, parts: Sequence[_Ranking], top: int) -> Normalized:
    """The answers of the term's parts if those fit better, and otherwise the answer of the whole term."""
    answers = {part.candidates[0].entity: part.candidates[0] for part in parts if part.is_match}
    if len(answers) < 2 or sum(part.cosine for part in parts) / len(parts) <= whole.cosine:
        return Normalized(text, whole.candidates, [whole.candidates[0].entity] if whole.is_match else [])
    best_scores: dict[str, Candidate] = {}
    for candidate in sorted([*answers.values(), *whole.candidates], key=lambda candidate: -candidate.score):
        best_scores.setdefault(candidate.entity, candidate)
    return Normalized(text, list(best_scores.values())[:top], list(answers))
