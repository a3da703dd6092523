"""Reading a text in which `[MASK]` stands for a hidden token."""

import re

import numpy as np

from ernie_kit.model.featurizer import Featurizer, TokenizedText, plain_tokens
from masking.spans import Ints

MASK = "[MASK]"
_MASK_AND_SPACE = re.compile(rf"\s*{re.escape(MASK)}")
"""In byte-level BPE and SentencePiece a word's token holds the space before it. The mask hides that too."""


def read_with_masks(featurizer: Featurizer, text: str) -> tuple[TokenizedText, Ints]:
    """The text with the mask token for each `[MASK]`, and the positions of those tokens."""
    masks = [match.span() for match in _MASK_AND_SPACE.finditer(text)]
    bounds = np.reshape([0, *np.ravel(masks), len(text)], (-1, 2)).tolist()
    # The linker sees the whole text. No name holds the mark that takes the place of each mask.
    [whole] = featurizer.read([text.replace(MASK, "|".ljust(len(MASK)))])
    links = [
        [
            mention._replace(start=mention.start - start, end=mention.end - start)
            for mention in whole.mentions
            if start <= mention.start and mention.end <= end
        ]
        for start, end in bounds
    ]
    parts = featurizer.read([text[start:end] for start, end in bounds], links)
    places = np.cumsum([len(part) for part in parts[:-1]])
    offsets = [part.offsets + start for part, (start, _) in zip(parts, bounds, strict=True)]
    mask_token = plain_tokens([featurizer.tokenizer.mask_id])
    joined = TokenizedText(
        text=text,
        tokens=np.insert(np.concatenate([part.tokens for part in parts]), places, mask_token, axis=0),
        offsets=np.insert(np.concatenate(offsets), places, masks, axis=0),
        breaks=np.insert(np.concatenate([part.breaks for part in parts]), places, True),
        cuts=np.insert(np.concatenate([part.cuts for part in parts]), places, True),
        mentions=whole.mentions,
    )
    return joined, places + np.arange(len(places))
