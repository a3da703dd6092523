"""The usual scores of each task, as fractions and not as percentages.

The scores that only count matches are computed here, and the tests compare them with scikit-learn and
torchmetrics. The correlations, ROUGE and BLEU come from libraries, which are imported on first use.
"""

import re
import string
import unicodedata
import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence, Set
from dataclasses import dataclass
from difflib import SequenceMatcher

import numpy as np
from numpy.typing import ArrayLike

from kg.characters import HAN_CLASS

_HAN = re.compile(f"[{HAN_CLASS}]")
_ARTICLE = re.compile(r"\b(a|an|the)\b")
_REMOVE_ASCII_PUNCTUATION = str.maketrans("", "", string.punctuation)


def single_label(gold: Sequence[int], predicted: Sequence[int]) -> dict[str, float]:
    """Accuracy and macro F1, which is the mean F1 of the labels that are in `gold` or in `predicted`."""
    correct = _correct_by_label(gold, predicted)
    occurrences = Counter(gold) + Counter(predicted)
    f1_by_label = [2 * correct[label] / occurrences[label] for label in sorted(occurrences)]
    return {"accuracy": correct.total() / len(gold), "f1": float(np.mean(f1_by_label))}


def micro(
    gold: Sequence[Hashable], predicted: Sequence[Hashable], labels: Iterable[Hashable] | None = None
) -> dict[str, float]:
    """Micro-averaged precision, recall and F1. Only `labels` are counted, or all labels if it is None."""
    counted = {*gold, *predicted} if labels is None else set(labels)
    correct = _correct_by_label(gold, predicted)
    return _precision_recall_f1(
        correct=sum(correct[label] for label in counted),
        gold=sum(label in counted for label in gold),
        predicted=sum(label in counted for label in predicted),
    )


def multi_label(gold: Sequence[Set[str]], predicted: Sequence[Set[str]]) -> dict[str, float]:
    """Strict accuracy, and the loose micro and macro scores that are usual in entity typing.

    `macro_f1` is the F1 of two means over the rows: the mean precision and the mean recall.
    """
    pairs = zip(gold, predicted, strict=True)
    correct_counts = np.array([len(labels & prediction) for labels, prediction in pairs])
    gold_counts = np.array([len(labels) for labels in gold])
    predicted_counts = np.array([len(labels) for labels in predicted])
    is_exact = (correct_counts == gold_counts) & (correct_counts == predicted_counts)
    precision = float(correct_counts.sum() / max(int(predicted_counts.sum()), 1))
    recall = float(correct_counts.sum() / max(int(gold_counts.sum()), 1))
    macro_precision = float(np.mean(correct_counts / predicted_counts.clip(1)))
    macro_recall = float(np.mean(correct_counts / gold_counts.clip(1)))
    return {
        "accuracy": float(np.mean(is_exact)),
        "precision": precision,
        "recall": recall,
        "f1": _f1(precision, recall),
        "macro_f1": _f1(macro_precision, macro_recall),
    }


def regression(gold: ArrayLike, predicted: ArrayLike) -> dict[str, float]:
    """The mean squared error and two correlations. A correlation that is not defined is given as 0."""
    from scipy import stats

    scores = {"mse": float(np.mean((np.asarray(gold) - np.asarray(predicted)) ** 2))}
    if np.size(gold) <= 1:
        return scores | {"pearson": 0.0, "spearman": 0.0}
    with warnings.catch_warnings(action="ignore"):  # SciPy warns if all the values are equal.
        for name, correlation in (("pearson", stats.pearsonr), ("spearman", stats.spearmanr)):
            scores[name] = float(np.nan_to_num(correlation(gold, predicted).statistic))
    return scores


def exact_spans(gold: Set[Hashable], predicted: Set[Hashable]) -> dict[str, float]:
    """CoNLL's scores: an entity is correct only if its start, its end and its type are all correct."""
    return _precision_recall_f1(correct=len(gold & predicted), gold=len(gold), predicted=len(predicted))


def answers(gold: Sequence[Sequence[str]], predicted: Sequence[str]) -> dict[str, float]:
    """SQuAD's exact match and F1. Each prediction is scored against the gold answer that suits it best.

    A Chinese character counts as a word. If most answers are Chinese, CMRC's `substring_f1` is added.
    """
    gold = [[_separate_words(answer) for answer in accepted] for accepted in gold]
    predicted = [_separate_words(prediction) for prediction in predicted]

    def mean_of_best(score: Callable[[str, str], float]) -> float:
        best_scores = [
            max(score(answer, prediction) for answer in accepted)
            for accepted, prediction in zip(gold, predicted, strict=True)
        ]
        return float(np.mean(best_scores))

    scores = {"exact_match": mean_of_best(_exact_match), "f1": mean_of_best(_word_f1)}
    if _is_mostly_chinese([accepted[0] for accepted in gold]):
        scores["substring_f1"] = mean_of_best(_substring_f1)
    return scores


def _separate_words(text: str) -> str:
    """Remove the punctuation that is not ASCII, and put spaces around each Chinese character."""
    kept = (char for char in text if char.isascii() or not unicodedata.category(char).startswith("P"))
    return _HAN.sub(r" \g<0> ", "".join(kept))


def _squad_words(text: str) -> list[str]:
    """The words after SQuAD's normalisation: lower case, no punctuation and no English articles."""
    text = text.lower().translate(_REMOVE_ASCII_PUNCTUATION)
    return _ARTICLE.sub(" ", text).split()


def _exact_match(answer: str, prediction: str) -> float:
    return float(_squad_words(answer) == _squad_words(prediction))


def _word_f1(answer: str, prediction: str) -> float:
    """SQuAD's rule: every word that the two texts share counts, in any order."""
    answer_words = _squad_words(answer)
    predicted_words = _squad_words(prediction)
    shared = Counter(answer_words) & Counter(predicted_words)
    return _overlap_f1(shared.total(), answer_words, predicted_words)


def _substring_f1(answer: str, prediction: str) -> float:
    """CMRC 2018's rule: only the longest run of words that the two texts share counts."""
    answer_words = re.findall(r"\w+", answer.lower())
    predicted_words = re.findall(r"\w+", prediction.lower())
    longest = SequenceMatcher(None, answer_words, predicted_words, autojunk=False).find_longest_match()
    return _overlap_f1(longest.size, answer_words, predicted_words)


def _overlap_f1(shared: int, answer_words: Sequence[str], predicted_words: Sequence[str]) -> float:
    """If a text has no words, the score is 1 when the other text has none either, and 0 otherwise."""
    if not answer_words or not predicted_words:
        return float(answer_words == predicted_words)
    return _f1(shared / len(predicted_words), shared / len(answer_words))


@dataclass(frozen=True)
class _PatternTokenizer:
    """A tokenizer with the interface that `rouge_score` expects."""

    pattern: str

    def tokenize(self, text: str) -> list[str]:
        return re.findall(self.pattern, text.lower())


def generation(gold: Sequence[str], predicted: Sequence[str]) -> dict[str, float]:
    """ROUGE's F-measure and smoothed sentence BLEU, both on lower-case text.

    As in WoBERT, Chinese is scored by character. Other text is scored by word.
    """
    from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu
    from rouge_score.rouge_scorer import RougeScorer

    tokenizer = _PatternTokenizer(r"\S" if _is_mostly_chinese(gold) else r"\w+")
    pairs = list(zip(gold, predicted, strict=True))

    rouge_types = {"rouge_1": "rouge1", "rouge_2": "rouge2", "rouge_l": "rougeL"}
    scorer = RougeScorer(list(rouge_types.values()), tokenizer=tokenizer)
    rouges = [scorer.score(target, prediction) for target, prediction in pairs]
    scores = {}
    for name, rouge_type in rouge_types.items():
        scores[name] = float(np.mean([row[rouge_type].fmeasure for row in rouges]))

    smoothing = SmoothingFunction().method1
    bleus = []
    for target, prediction in pairs:
        references = [tokenizer.tokenize(target)]
        bleus.append(sentence_bleu(references, tokenizer.tokenize(prediction), smoothing_function=smoothing))
    return scores | {"bleu": float(np.mean(bleus))}


def _is_mostly_chinese(texts: Sequence[str]) -> bool:
    chinese = sum(1 for text in texts if _HAN.search(text))
    return 2 * chinese > len(texts)


def _correct_by_label(gold: Sequence[Hashable], predicted: Sequence[Hashable]) -> Counter[Hashable]:
    return Counter(label for label, prediction in zip(gold, predicted, strict=True) if label == prediction)


def _precision_recall_f1(*, correct: int, gold: int, predicted: int) -> dict[str, float]:
    """The scores for three counts. A score whose denominator is 0 is given as 0."""
    return {
        "precision": correct / max(predicted, 1),
        "recall": correct / max(gold, 1),
        "f1": 2 * correct / max(gold + predicted, 1),
    }


def _f1(precision: float, recall: float) -> float:
    if precision + recall == 0:
        return 0.0
    return 2 * precision * recall / (precision + recall)
