"""The test that every strategy must pass. Plugin authors call `check_strategy` from their own tests."""

from copy import deepcopy

import numpy as np

from masking.spans import as_spans, count_inside, cover, lengths
from masking.stream import Strategy, Stream, selected_spans, selected_tokens

RATE_TOLERANCE = 0.005


def random_stream(
    rng: np.random.Generator, units: int, *, entities: float = 0.1, phrases: float = 0.1, row: int = 40
) -> Stream:
    """A random stream of `units` words, phrases and entities.

    `entities` and `phrases` are their shares of the units. About one unit in `row` follows a special token.
    """
    word_spans = []
    entity_spans = []
    phrase_spans = []
    end = 0
    for kind in rng.random(units):
        if rng.random() < 1 / row:
            end += 1  # Leave a position for a special token.
        start = end
        word_count = rng.integers(1, 4) if kind < entities + phrases else 1
        for size in rng.integers(1, 4, size=word_count):
            word_spans.append((end, end + size))
            end += size
        if kind < entities:
            entity_spans.append((start, end))
        elif kind < entities + phrases:
            phrase_spans.append((start, end))
    ids = rng.integers(5, 1000, size=end + 1)
    return Stream(ids, as_spans(word_spans), as_spans(phrase_spans), as_spans(entity_spans))


def check_strategy(strategy: Strategy, *, whole_words: bool = True, whole_entities: bool = False) -> None:
    """Raise `AssertionError` unless the strategy keeps the contract, on streams from empty to dense.

    The strategy must choose disjoint spans of text tokens, at the rate that is asked for. It must give the
    same result for the same seed and another result for another seed. It must not change the stream. With
    `whole_words` it must never hide only part of a word, and with `whole_entities` part of an entity.
    """
    rng = np.random.default_rng(0)
    shapes = [(0, 0, 0), (1, 0, 0), (1, 1, 0), (5, 0.3, 0.3), (3000, 0, 0), (3000, 0.1, 0.1), (3000, 1, 0)]
    for units, entities, phrases in shapes:
        stream = random_stream(rng, units, entities=entities, phrases=phrases)
        indivisible = []
        if whole_words:
            indivisible.append(stream.words)
        if whole_entities:
            indivisible.append(stream.entities)
        for rate in (0.15, 0.4):
            draws = [_checked_draw(strategy, stream, rate, seed) for seed in range(20)]
            for hidden in draws:
                for spans in indivisible:
                    inside = count_inside(spans, hidden)
                    _require(np.all((inside == 0) | (inside == lengths(spans))), "a unit is partly hidden")
            if units > 1000:
                measured = np.sum(draws) / len(draws) / stream.text_tokens
                _require(abs(measured - rate) <= RATE_TOLERANCE, f"asked for {rate:.1%}, hid {measured:.1%}")
                _require(not np.array_equal(draws[0], draws[1]), "two seeds hide the same tokens")


def _checked_draw(strategy: Strategy, stream: Stream, rate: float, seed: int) -> np.typing.NDArray[np.bool_]:
    stream_copy = deepcopy(stream)
    selection = strategy(stream_copy, rate, np.random.default_rng(seed))
    unchanged = all(np.array_equal(value, vars(stream_copy)[name]) for name, value in vars(stream).items())
    _require(unchanged, "the stream was changed")
    for level, spans in selection.items():
        _require(spans.shape[1:] == (2,) and spans.dtype.kind == "i", f"'{level}' is not [spans, 2] integers")
    spans = selected_spans(selection)
    _require(np.all(lengths(spans) > 0), "a span is empty")
    _require(np.all(spans[1:, 0] >= spans[:-1, 1]), "two spans overlap")
    _require(np.all((spans >= 0) & (spans <= len(stream))), "a span lies outside the stream")
    hidden = cover(spans, len(stream))
    _require(np.all(cover(stream.words, len(stream))[hidden]), "a special token is hidden")
    second_selection = strategy(stream, rate, np.random.default_rng(seed))
    _require(
        np.array_equal(selected_tokens(second_selection), np.flatnonzero(hidden)),
        "one seed gives two results",
    )
    return hidden


def _require(holds: bool | np.bool_, fault: str) -> None:
    if not holds:
        raise AssertionError(f"The strategy breaks the masking contract: {fault}")
