import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from masking.spans import as_spans, first_come, positions, runs

spans = st.lists(st.tuples(st.integers(0, 20), st.integers(0, 5)).map(lambda pair: (pair[0], sum(pair))))


@given(spans)
def test_positions_equal_a_loop(pairs):
    assert positions(as_spans(pairs)).tolist() == [at for pair in pairs for at in range(*pair)]


@given(st.lists(st.tuples(st.booleans(), st.booleans())))
def test_runs_equal_a_loop(flags):
    expected = []
    for at, (starts, inside) in enumerate(flags):
        if inside and not starts and expected and expected[-1][1] == at:
            expected[-1][1] += 1
        elif inside:
            expected.append([at, at + 1])
    assert runs(*np.array(flags, dtype=bool).reshape(-1, 2).T).tolist() == expected


def test_the_earlier_of_two_overlapping_spans_wins():
    kept = first_come(as_spans([(2, 4), (3, 6), (5, 7), (0, 2), (4, 4)]), 8)
    assert kept.tolist() == [True, False, True, True, False]
