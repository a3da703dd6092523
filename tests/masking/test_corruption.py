import numpy as np
import pytest

from masking import Stream, corrupt
from masking.spans import as_spans

MASK = 1
RANDOM = 2
ORIGINAL = 7


def corrupted(**options):
    spans = as_spans([(start, start + 3) for start in range(0, 80_000, 4)])
    stream = Stream(np.full(80_000, ORIGINAL, np.uint16), spans)
    selection = {"odd": spans[1::2], "even": spans[::2]}
    ids, targets = corrupt(
        stream, selection, np.random.default_rng(0), mask_id=MASK, replacements=np.array([RANDOM]), **options
    )
    assert np.array_equal(targets, np.flatnonzero(np.arange(80_000) % 4 < 3))
    assert np.all(stream.ids == ORIGINAL) and np.all(ids[3::4] == ORIGINAL)
    return ids[targets].reshape(-1, 3)


@pytest.mark.parametrize("per_token", [False, True])
def test_targets_are_masked_replaced_and_kept_80_10_10(per_token):
    ids = corrupted(per_token=per_token)
    assert [np.mean(ids == kind) for kind in (MASK, RANDOM, ORIGINAL)] == pytest.approx(
        [0.8, 0.1, 0.1], abs=0.01
    )


def test_a_span_draws_once_unless_told_otherwise():
    assert not np.ptp(corrupted(), axis=1).any()
    assert np.ptp(corrupted(per_token=True), axis=1).any()
