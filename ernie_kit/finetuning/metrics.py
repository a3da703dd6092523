"""Each field's usual scores, as fractions. The libraries are imported when a score is asked for."""

import re
import unicodedata
import warnings
from collections.abc import Hashable, Sequence, Set
from difflib import SequenceMatcher
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kg.characters import HAN_CLASS

_HAN = re.compile(f"[{HAN_CLASS}]")


def single_label(gold: ArrayLike, guessed: ArrayLike) -> dict[str, float]:
    from sklearn.metrics import accuracy_score, f1_score

    return {
        "accuracy": float(accuracy_score(gold, guessed)),
        "f1": float(f1_score(gold, guessed, average="macro")),
    }


def micro(gold: Any, guessed: Any, labels: Sequence[Any] | None = None) -> dict[str, float]:
    from sklearn.metrics import precision_recall_fscore_support

    scores = precision_recall_fscore_support(gold, guessed, labels=labels, average="micro", zero_division=0)
    return dict(zip(("precision", "recall", "f1"), map(float, scores[:3]), strict=True))


def multi_label(gold: Sequence[Set[str]], guessed: Sequence[Set[str]]) -> dict[str, float]:
    """Strict accuracy and entity typing's loose scores. `macro_f1` joins the rows' mean P and R."""
    right = np.array([len(labels & guesses) for labels, guesses in zip(gold, guessed, strict=True)])
    wanted = np.array([len(labels) for labels in gold])
    given = np.array([len(guesses) for guesses in guessed])
    precision = float(right.sum() / max(given.sum(), 1))
    recall = float(right.sum() / max(wanted.sum(), 1))
    return {
        "accuracy": float(np.mean((right == wanted) & (right == given))),
        "precision": precision,
        "recall": recall,
        "f1": _f1(precision, recall),
        "macro_f1": _f1(float(np.mean(right / given.clip(1))), float(np.mean(right / wanted.clip(1)))),
    }


def regression(gold: ArrayLike, guessed: ArrayLike) -> dict[str, float]:
    from scipy import stats

    figures = {"mse": float(np.mean(np.subtract(gold, guessed) ** 2))}
    with warnings.catch_warnings(action="ignore"):  # A constant has no correlation.
        for name, measure in (("pearson", stats.pearsonr), ("spearman", stats.spearmanr)):
            figures[name] = (
                float(np.nan_to_num(measure(gold, guessed).statistic)) if np.size(gold) > 1 else 0.0
            )
    return figures


def exact_spans(gold: Set[Hashable], found: Set[Hashable]) -> dict[str, float]:
    """CoNLL's scores: an entity counts if its edges and its type are right."""
    every = [*gold | found, None]
    return micro([span in gold for span in every], [span in found for span in every], [True])


def answers(gold: Sequence[Sequence[str]], guessed: Sequence[str]) -> dict[str, float]:
    """SQuAD's scores, against the best of each question's answers. A Chinese character counts as a word."""
    from torchmetrics.functional.text import squad

    def words(text: str) -> str:
        plain = (char for char in text if char.isascii() or not unicodedata.category(char).startswith("P"))
        return _HAN.sub(r" \g<0> ", "".join(plain))

    scores = squad(
        [{"id": str(row), "prediction_text": words(guess)} for row, guess in enumerate(guessed)],
        [{"id": str(row), "answers": {"text": list(map(words, own))}} for row, own in enumerate(gold)],
    )
    figures = {name: float(percent) / 100 for name, percent in scores.items()}
    if 2 * sum(bool(_HAN.search(own[0])) for own in gold) > len(gold):
        pairs = zip(gold, guessed, strict=True)
        best = [max(_substring_f1(words(answer), words(guess)) for answer in own) for own, guess in pairs]
        figures["substring_f1"] = float(np.mean(best))
    return figures


def _substring_f1(answer: str, guess: str) -> float:
    """CMRC 2018's rule: only the longest run of words that the two have in common counts."""
    wanted, given = (re.findall(r"\w+", text.lower()) for text in (answer, guess))
    common = SequenceMatcher(None, wanted, given, autojunk=False).find_longest_match().size
    return _f1(common / max(len(given), 1), common / max(len(wanted), 1)) if wanted or given else 1.0


def generation(gold: Sequence[str], guessed: Sequence[str]) -> dict[str, float]:
    """ROUGE's F and smoothed sentence BLEU, in lower case. As in WoBERT, Chinese is scored by character."""
    from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu
    from rouge_score.rouge_scorer import RougeScorer

    class Units:
        pattern = re.compile(r"\S" if 2 * sum(map(bool, map(_HAN.search, gold))) > len(gold) else r"\w+")

        def tokenize(self, text: str) -> list[str]:
            return self.pattern.findall(text.lower())

    units = Units()
    names = {"rouge_1": "rouge1", "rouge_2": "rouge2", "rouge_l": "rougeL"}
    scorer = RougeScorer(list(names.values()), tokenizer=units)
    smoothing = SmoothingFunction().method1
    rouges = [scorer.score(*pair) for pair in zip(gold, guessed, strict=True)]
    bleus = [
        sentence_bleu([units.tokenize(target)], units.tokenize(guess), smoothing_function=smoothing)
        for target, guess in zip(gold, guessed, strict=True)
    ]
    figures = {
        ours: float(np.mean([row[theirs].fmeasure for row in rouges])) for ours, theirs in names.items()
    }
    return figures | {"bleu": float(np.mean(bleus))}


def _f1(precision: float, recall: float) -> float:
    return 2 * precision * recall / (precision + recall or 1)
