"""The scores that we compute ourselves equal those of scikit-learn and torchmetrics."""

import random

import pytest

from ernie_kit.finetuning import metrics

# Few rows make the edge cases common: a label on one side only, no correct row, or nothing to count.
ROW_COUNTS = [1, 1, 2, 2, 3, 3, 5, 5, 20, 100]
WORDS = ["a", "An", "the", "The.", "Nile", "nile!", "river", "it's", "a-b", "theory", "Élan", "?", "", "\t"]

pytestmark = [
    pytest.mark.parametrize("seed", range(3)),
    pytest.mark.filterwarnings("ignore::UserWarning:sklearn"),
]


def random_labels(seed):
    """Yield pairs of gold and predicted labels. Label 0 is never predicted, and label 4 is never gold."""
    generator = random.Random(seed)
    for rows in ROW_COUNTS:
        yield generator.choices(range(4), k=rows), generator.choices(range(1, 5), k=rows)


def reference_micro(gold, predicted, labels):
    sklearn = pytest.importorskip("sklearn.metrics")
    precision, recall, f1, _ = sklearn.precision_recall_fscore_support(
        gold, predicted, labels=labels, average="micro", zero_division=0
    )
    return pytest.approx({"precision": precision, "recall": recall, "f1": f1})


def test_accuracy_and_macro_f1_equal_scikit_learns(seed):
    sklearn = pytest.importorskip("sklearn.metrics")
    for gold, predicted in random_labels(seed):
        accuracy = sklearn.accuracy_score(gold, predicted)
        f1 = sklearn.f1_score(gold, predicted, average="macro")
        assert metrics.single_label(gold, predicted) == pytest.approx({"accuracy": accuracy, "f1": f1})


@pytest.mark.parametrize("labels", [None, [1, 2], [0], [4], [3, 9], [9], []])
def test_micro_scores_equal_scikit_learns(seed, labels):
    for gold, predicted in random_labels(seed):
        assert metrics.micro(gold, predicted, labels) == reference_micro(gold, predicted, labels)


def test_span_scores_equal_scikit_learns(seed):
    generator = random.Random(seed)
    spans = range(8)
    for gold_count in (0, 1, 5):
        for predicted_count in (0, 1, 5):
            gold = set(generator.sample(spans, gold_count))
            predicted = set(generator.sample(spans, predicted_count))
            is_gold = [span in gold for span in spans]
            is_predicted = [span in predicted for span in spans]
            assert metrics.exact_spans(gold, predicted) == reference_micro(is_gold, is_predicted, [True])


def test_exact_match_and_f1_equal_those_of_torchmetrics(seed):
    squad = pytest.importorskip("torchmetrics.functional.text").squad
    generator = random.Random(seed)

    def random_text():
        return " ".join(generator.choices(WORDS, k=generator.randint(0, 5)))

    for rows in ROW_COUNTS:
        gold = [[random_text() for _ in range(generator.randint(1, 3))] for _ in range(rows)]
        predicted = [random_text() for _ in range(rows)]
        percentages = squad(
            [{"id": str(row), "prediction_text": text} for row, text in enumerate(predicted)],
            [{"id": str(row), "answers": {"text": texts}} for row, texts in enumerate(gold)],
        )
        expected = {name: float(percent) / 100 for name, percent in percentages.items()}
        assert metrics.answers(gold, predicted) == pytest.approx(expected, abs=1e-5)
