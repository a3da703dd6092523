"""The one rule that aligns mentions to tokens, in pretraining, fine-tuning and prediction."""

import numpy as np

from ernie_kit.text.encoding import Encoding
from masking.spans import Flags, Ints, Spans, first_come, lengths


def align_mentions(encoding: Encoding, mentions: Spans, ranks: Ints | None = None) -> tuple[Spans, Flags]:
    """The token span of each mention's characters, and which mentions to keep so that none overlap.

    Of two that overlap, the one with the lower rank wins. With equal ranks the longer one wins, and then the
    one that starts first. A mention with no token is not kept.
    """
    spans = encoding.token_spans(mentions)
    ranks = np.zeros(len(spans), dtype=np.int64) if ranks is None else ranks
    order = np.lexsort((spans[:, 0], -lengths(spans), ranks))
    kept = np.zeros(len(spans), dtype=bool)
    kept[order] = first_come(spans.take(order, axis=0), len(encoding))
    return spans, kept
