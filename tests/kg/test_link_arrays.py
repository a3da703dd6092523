"""The linker's steps on arrays, each against a plain reference."""

import numpy as np
import pytest

from kg.linking.choosing import without_overlaps
from kg.linking.proper_names import ProperNames
from kg.linking.text_batch import TextBatch
from kg.linking.word_table import WordTable, is_among


def test_overlaps_are_dropped_from_left_to_right():
    rng = np.random.default_rng(0)
    start = np.sort(rng.integers(500, size=300))
    end = start + rng.integers(1, 8, size=300)
    expected = []
    for row in range(300):
        if not expected or start[row] >= end[expected[-1]]:
            expected.append(row)
    assert without_overlaps(start, end).tolist() == expected


def test_a_word_table_finds_what_a_dict_finds():
    numbers = {"ab": 2, "ba": 3, "肺炎": 5, "b": 7}
    batch = TextBatch(["abba 肺炎炎 bab"])
    start, end = np.triu_indices(len(batch.text))
    expected = [numbers.get(batch.text[first:last], 0) for first, last in zip(start, end, strict=True)]
    assert WordTable(numbers).get(batch.hashes(start, end)).tolist() == expected
    assert is_among(start, end[:3]).tolist() == np.isin(start, end[:3]).tolist()


@pytest.mark.parametrize(
    ("text", "runs"),
    [
        ("The Later Han fell. In New York it rained.", ["Han", "New York"]),
        ("Apple CEO Tim Cook met J. R. Smith on Monday", ["Apple", "Tim Cook", "J. R. Smith"]),
        ("An iPhone at In-N-Out in the US", ["In-N-Out", "US"]),
        ("no capitals", []),
    ],
)
def test_runs_of_capitalised_words(text, runs):
    proper = ProperNames(TextBatch([text]))
    assert [text[start:end] for start, end in zip(proper.start, proper.end, strict=True)] == runs
