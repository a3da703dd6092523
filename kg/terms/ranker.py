"""A log-linear model that ranks the candidates of a term, and its training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from kg.matching import Flags
from kg.terms.bags import COLUMNS
from kg.terms.evidence import Evidence, largest
from kg.terms.index import Floats

PULL = 0.3
WORD_PULL = 0.5
"""The strength of the L2 penalties. They pull a feature's weight to its start, and a word's weight to 0."""
ITERATIONS = 80


@dataclass(frozen=True)
class Ranker:
    weights: Mapping[str, float]
    """The log odds that each of `Evidence.features` adds."""
    word_weights: Floats | None = None
    """The same for each column of `Evidence.word_features`. Only a trained ranker has them."""

    def log_odds(self, evidence: Evidence) -> Floats:
        log_odds = np.zeros(len(evidence.term), np.float32)
        for name, weight in self.weights.items():
            if name in evidence.features:
                log_odds += weight * evidence.features[name]
        if self.word_weights is not None:
            log_odds += evidence.word_features @ self.word_weights
        return log_odds


class Lesson:
    """The evidence for some labelled terms, in the form that training needs."""

    def __init__(self, evidence: Evidence, answers: Sequence[Sequence[int]], with_words: bool) -> None:
        """`answers` has the right entities of each term. A term teaches nothing if none is a candidate."""
        right_keys = [term << 32 | entity for term, entities in enumerate(answers) for entity in entities]
        self.is_right: Flags = np.isin(evidence.term << 32 | evidence.entity, right_keys)
        self.feature_names = list(evidence.features)
        self.features = np.stack(list(evidence.features.values()), axis=1)
        self.words = evidence.word_features if with_words else sparse.csr_array((len(evidence.term), COLUMNS))
        self._term = evidence.term
        self._terms = len(evidence.terms)

    def loss(self, log_odds: Floats) -> tuple[float, Floats]:
        """The summed negative log of the chance of any right name, and its gradient by the log odds."""
        shifted = log_odds - largest(log_odds, self._term, self._terms, -np.inf)[self._term]
        odds = np.exp(shifted, dtype=np.float64)
        total = np.bincount(self._term, odds, self._terms)
        right = np.bincount(self._term, odds * self.is_right, self._terms)
        teaches = right > 0
        total[~teaches] = 1
        right[~teaches] = 1
        gradient = odds * (teaches[self._term] / total[self._term] - self.is_right / right[self._term])
        return float(np.log(total / right).sum()), gradient.astype(np.float32)


def fit_ranker(lessons: Sequence[Lesson], start: Mapping[str, float]) -> Ranker:
    """The ranker that best explains the lessons. With few labels, it stays near the weights of `start`."""
    from scipy import optimize

    names = lessons[0].feature_names
    columns = np.unique(np.concatenate([lesson.words.indices for lesson in lessons]))
    words = [lesson.words[:, columns] for lesson in lessons]
    centre = np.r_[[start.get(name, 0.0) for name in names], np.zeros(len(columns))]
    pull = np.r_[np.full(len(names), PULL), np.full(len(columns), WORD_PULL)]

    def objective(parameters: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        gradient = pull * (parameters - centre)
        total = float(gradient @ (parameters - centre)) / 2
        weights, word_weights = np.split(parameters.astype(np.float32), [len(names)])
        for lesson, lesson_words in zip(lessons, words, strict=True):
            loss, by_pair = lesson.loss(lesson.features @ weights + lesson_words @ word_weights)
            total += loss
            gradient[: len(names)] += by_pair @ lesson.features
            gradient[len(names) :] += by_pair @ lesson_words
        return total, gradient

    fitted = optimize.minimize(
        objective, centre, jac=True, method="L-BFGS-B", options={"maxiter": ITERATIONS}
    ).x
    all_word_weights = np.zeros(COLUMNS, np.float32)
    all_word_weights[columns] = fitted[len(names) :]
    return Ranker(dict(zip(names, fitted.tolist(), strict=False)), all_word_weights)
