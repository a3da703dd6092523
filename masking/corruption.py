"""BERT's 80/10/10 rule."""

import numpy as np

from masking.spans import Ints, lengths, positions
from masking.stream import Selection, Stream, selected_spans

MASKED = 0.8
REPLACED = 0.1


def corrupt(
    stream: Stream,
    selection: Selection,
    rng: np.random.Generator,
    *,
    mask_id: int,
    replacements: Ints,
    per_token: bool = False,
) -> tuple[Ints, Ints]:
    """The model's input ids, and the positions to predict, in order.

    A chosen span is masked (80%), filled with ids drawn from `replacements` (10%) or left as it is (10%).
    It draws once, so that no piece gives the rest away; with `per_token` each draws, as in Baidu's code.
    """
    spans = selected_spans(selection)
    targets = positions(spans)
    fate = rng.random(len(targets)) if per_token else np.repeat(rng.random(len(spans)), lengths(spans))
    ids = stream.ids.astype(np.int64)
    ids[targets[fate < MASKED]] = mask_id
    replaced = targets[fate >= 1 - REPLACED]
    ids[replaced] = rng.choice(replacements, size=len(replaced))
    return ids, targets
