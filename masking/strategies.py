"""The built-in strategies: ERNIE 1.0's levels (Sun et al. 2019, section 3.2), their mix, and two controls.

Baidu's code picks each span with probability 0.15. Here each level has a budget of tokens, so every batch
has the same masking rate, however many entities it has.
"""

import numpy as np
from numpy.random import Generator

from masking.spans import Spans, clear_of, cover, lengths, positions
from masking.stream import Selection, Stream

MAX_UNIT_RATE = 0.5
"""The highest chance that `mix` hides a unit, unless the masking rate itself is higher.

A name that is always hidden could never be learned as the context of other words.
"""

NGRAM_ODDS = (6 / 11, 3 / 11, 2 / 11)
"""The chances of 1, 2 and 3 words, as in PaddleNLP."""


def draw(units: Spans, budget: float, rng: Generator) -> Spans:
    """Choose whole units at random, until they hold `budget` tokens.

    The last unit may fit only partly in the budget. It is taken with a probability equal to the share of it
    that fits. So the mean number of tokens is exact, even on a stream of a few tokens.
    """
    order = rng.permutation(len(units))
    sizes = lengths(units)[order]
    thresholds = np.cumsum(sizes) - rng.random() * sizes
    return units.take(order[: np.searchsorted(thresholds, budget)], axis=0)


def mix(stream: Stream, rate: float, rng: Generator, levels: dict[str, tuple[Spans, float]]) -> Selection:
    """Share the budget between levels, given as `{name: (units, share)}`, and let words fill the rest.

    Each token belongs to the first level that has a unit on it, so no later level hides part of a unit.
    """
    taken = np.zeros(len(stream), dtype=bool)
    pools = {}
    for name, (units, _) in levels.items():
        pools[name] = clear_of(units, taken)
        taken |= cover(pools[name], len(stream))
    pools["word"] = clear_of(stream.words, taken)

    total = rate * stream.text_tokens
    capacity = {name: max(MAX_UNIT_RATE, rate) * float(lengths(pool).sum()) for name, pool in pools.items()}
    budgets = {name: min(share * total, capacity[name]) for name, (_, share) in levels.items()}
    budgets["word"] = 0.0
    # Words take the rest of the budget. If there are too few words, other levels take what is still left.
    for name in reversed(pools):
        budgets[name] = min(budgets[name] + total - sum(budgets.values()), capacity[name])
    return {name: draw(pool, budgets[name], rng) for name, pool in pools.items()}


def basic(stream: Stream, rate: float, rng: Generator) -> Selection:
    """Single tokens, as in BERT."""
    tokens = positions(stream.words)
    return {"basic": draw(np.stack([tokens, tokens + 1], axis=1), rate * len(tokens), rng)}


def word(stream: Stream, rate: float, rng: Generator) -> Selection:
    """Whole words."""
    return {"word": draw(stream.words, rate * stream.text_tokens, rng)}


def ngram(stream: Stream, rate: float, rng: Generator) -> Selection:
    """Runs of one to three words. This control hides spans as long as phrases, but uses no knowledge."""
    words = stream.words
    cuts = np.cumsum(rng.choice(len(NGRAM_ODDS), size=len(words), p=NGRAM_ODDS) + 1)
    is_boundary = np.ones(len(words) + 1, dtype=bool)
    is_boundary[1:-1] = words[1:, 0] != words[:-1, 1]
    is_boundary[cuts[cuts < len(words)]] = True
    ngrams = np.stack([words[is_boundary[:-1], 0], words[is_boundary[1:], 1]], axis=1)
    return {"ngram": draw(ngrams, rate * stream.text_tokens, rng)}


def phrase(stream: Stream, rate: float, rng: Generator) -> Selection:
    """Whole phrases. Words fill the part of the budget that phrases cannot fill."""
    return mix(stream, rate, rng, {"phrase": (stream.phrases, 1.0)})


def entity(stream: Stream, rate: float, rng: Generator) -> Selection:
    """Whole entities. Words fill the part of the budget that entities cannot fill."""
    return mix(stream, rate, rng, {"entity": (stream.entities, 1.0)})


def knowledge(
    stream: Stream, rate: float, rng: Generator, *, entity: float = 1 / 3, phrase: float = 1 / 3
) -> Selection:
    """Entities, phrases and words in one batch.

    `entity` and `phrase` are shares of the budget. Each is a third by default, because the paper's levels
    have equal budgets.
    """
    if min(entity, phrase) < 0 or entity + phrase > 1:
        raise ValueError("the entity and phrase shares must be at least 0, and add up to at most 1")
    return mix(stream, rate, rng, {"entity": (stream.entities, entity), "phrase": (stream.phrases, phrase)})
