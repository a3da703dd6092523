"""The one rule that aligns mentions to tokens, in pretraining, fine-tuning and prediction."""

import numpy as np

from ernie_kit.text.encoding import Encoding
from masking.spans import Flags, Ints, Spans, first_come, lengths


def align_mentions(encoding: Encoding, mentions: Spans, ranks: Ints | None = None) -> tuple[Spans, Flags]:
    """Return the token span of each mention, and flags for the mentions to keep so that none overlap.

    `mentions` are character spans. When two mentions overlap, the mention with the lower rank wins. With
    equal ranks the mention with more tokens wins, and then the mention that starts first. A mention that
    covers no token is not kept.
    """
    spans = encoding.token_spans(mentions)
    ranks = np.zeros(len(spans), dtype=np.int64) if ranks is None else ranks
    order = np.lexsort((spans[:, 0], -lengths(spans), ranks))
    kept = np.zeros(len(spans), dtype=bool)
    kept[order] = first_come(spans.take(order, axis=0), len(encoding))
    return spans, kept
