"""Learning to normalise from labelled terms."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kg.terms import weights
from kg.terms.evidence import Evidence
from kg.terms.index import NameIndex
from kg.terms.memory import NO_MATCH, Memory, gather_aliases
from kg.terms.normalizer import TERMS_AT_ONCE, Normalizer
from kg.terms.ranker import Lesson, fit_ranker
from kg.terms.term import Term, spelt_out
from kg.terms.vocabulary import Vocabulary

RIVALS = 3


class LabelledTerm(NamedTuple):
    term: Term
    entities: tuple[int, ...]
    """Any of these is right. There are none if the term names nothing."""
    document: int


class Contest(NamedTuple):
    """A training term with the names that an encoder must learn to tell apart for it."""

    text: str
    right: str
    wrong: list[str]
    """The best name of each of the likeliest wrong entities, the likeliest first."""


def train(labelled: Sequence[LabelledTerm], vocabulary: Vocabulary) -> tuple[Normalizer, list[Contest]]:
    """A normalizer without an encoder, and a contest for each distinct pair of a text and its entities.

    Each term is ranked without the aliases of its own document. Otherwise the ranker would learn that every
    term is remembered, and would fail on a new one.
    """
    terms = spelt_out([example.term for example in labelled])
    examples = list(
        dict.fromkeys(example._replace(term=term) for example, term in zip(labelled, terms, strict=True))
    )
    aliases = gather_aliases(
        (term.text, entity, document)
        for term, entities, document in examples
        for entity in entities or [NO_MATCH]
    )
    memory = Memory(aliases, NameIndex.build([alias.text for alias in aliases]))
    examples = [example for example in examples if example.entities]
    lessons = []
    contests: dict[tuple[str, tuple[int, ...]], Contest] = {}
    for start in range(0, len(examples), TERMS_AT_ONCE):
        group, answers, documents = zip(*examples[start : start + TERMS_AT_ONCE], strict=True)
        evidence = Evidence(group, vocabulary, memory=memory, own_documents=np.array(documents))
        lessons.append(Lesson(evidence, answers, with_words=True))
        for entities, contest in zip(answers, _contests(evidence, answers, vocabulary), strict=True):
            contests.setdefault((contest.text.casefold(), entities), contest)
    ranker = fit_ranker(lessons, weights.WITHOUT_VECTORS | weights.MEMORY)
    return Normalizer(vocabulary, None, ranker, memory), list(contests.values())


def _contests(evidence: Evidence, answers: Sequence[Sequence[int]], vocabulary: Vocabulary) -> list[Contest]:
    log_odds = Normalizer(vocabulary).ranker.log_odds(evidence)
    order = np.lexsort((-log_odds, evidence.term))
    bounds = evidence.term.searchsorted(np.arange(len(answers) + 1))
    rng = np.random.default_rng(0)
    contests = []
    for index, entities in enumerate(answers):
        pairs = order[bounds[index] : bounds[index + 1]]
        best_names: dict[int, str] = {}
        for entity, name in zip(evidence.entity[pairs].tolist(), evidence.name[pairs].tolist(), strict=True):
            best_names.setdefault(entity, vocabulary.texts[name])
        if len(best_names) <= RIVALS:  # The term resembles few names, so it also meets some random ones.
            for name in rng.integers(len(vocabulary.texts), size=4 * RIVALS).tolist():
                if (entity := int(vocabulary.owners[name])) not in entities:
                    best_names.setdefault(entity, vocabulary.texts[name])
        main_name = vocabulary.texts[vocabulary.main_names[entities[0]]]
        right = next((name for entity, name in best_names.items() if entity in entities), main_name)
        wrong = [
            name
            for entity, name in best_names.items()
            if entity not in entities and name.casefold() != right.casefold()
        ]
        contests.append(Contest(evidence.terms[index].text, right, wrong[:RIVALS]))
    return contests
