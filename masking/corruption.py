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
    """Return the model's input ids, and the positions to predict, in order.

    A chosen span is masked (80%), filled with ids drawn from `replacements` (10%) or left as it is (10%). The
    choice is made once for the whole span, so that a visible token cannot reveal the rest of its span. With
    `per_token`, the choice is made for each token, as in Baidu's code.
    """
    spans = selected_spans(selection)
    targets = positions(spans)
    if per_token:
        draws = rng.random(len(targets))
    else:
        draw_per_span = rng.random(len(spans))
        draws = np.repeat(draw_per_span, lengths(spans))
    ids = stream.ids.astype(np.int64)
    ids[targets[draws < MASKED]] = mask_id
    replaced = targets[draws >= 1 - REPLACED]
    ids[replaced] = rng.choice(replacements, size=len(replaced))
    return ids, targets
