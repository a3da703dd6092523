"""ERNIE 2.0's IR relevance task: a query, then a title that is relevant (0), weakly so (1), or not (2)."""

import re
from pathlib import Path

import numpy as np
from numpy.random import Generator

from ernie_kit.corpus.store import Split
from ernie_kit.objectives.contract import ObjectiveSetting
from ernie_kit.objectives.pairs import marked_pairs
from ernie_kit.objectives.sentence_level import (
    CANDIDATES,
    Examples,
    SentenceObjective,
    closest_in_length,
    draw_by_class,
    sentence_spans,
)
from ernie_kit.progress import log
from ernie_kit.records.columns import Columns
from ernie_kit.records.reader import read_records
from kg.errors import InputError
from masking.spans import Ints

LONGEST_TITLE = 24

_COLUMNS = {
    "query": "query|question|text_?a|查询|搜索词",
    "title": "title|document|doc|passage|text_?b|标题",
    "label": "label|clicks?|clicked|relevance|grade|score|标签|点击",
}


class Relevance(SentenceObjective):
    """From a search log, with the classes drawn alike.

    Of three or more grades the best is 0, the worst 2, and the rest 1. A click log's two are 0 and 1, and
    class 2 is then another query's title, of about the same length.
    """

    classes = 3

    def __init__(self, setting: ObjectiveSetting) -> None:
        super().__init__(setting)
        self._pairs: dict[bool, Examples] = {}
        if file := setting.recipe.tasks.relevance:
            records = read_records(Path(file), Columns(_COLUMNS), setting.recipe.corpus.encoding)
            rows = [[record.text(role) for role in _COLUMNS] for record in records]
            if re.search(
                "click|点击", Columns(_COLUMNS).find(records[0].names).get("label", ""), re.IGNORECASE
            ):
                rows = [
                    [query, title, "1" if label.isdecimal() and int(label) else label]
                    for query, title, label in rows
                ]
            order = _order({row[2] for row in rows}, setting.recipe.tasks.relevance_order, file)
            log.info("Relevance labels, from the most relevant down: %s", ", ".join(order))
            self._graded = len(order) > 2
            classes = dict.fromkeys(order, 1) | {order[-1]: 2 if self._graded else 1, order[0]: 0}
            self._pairs = marked_pairs(
                setting, [(query, title, classes[label]) for query, title, label in rows]
            )

    def obstacle(self) -> str | None:
        return super().obstacle() if self._pairs else "it needs a search log (--relevance)"

    def draw(self, split: Split, count: int, rng: Generator) -> Examples:
        if not (pairs := self._pairs[split.held_out]):
            return pairs
        drawn = pairs[draw_by_class(pairs.labels, count, rng)]
        texts = pairs.split
        if self._graded:
            return drawn
        # Texts alternate, query and title. Two queries that open and close alike are taken for the same.
        own = texts.sentences.searchsorted(drawn.spans[:, 1, 0], "right").clip(max=2 * len(pairs)) - 1 | 1
        others = 2 * rng.integers(len(pairs), size=(count, CANDIDATES)) + 1
        asked, other = (
            texts.ids.take(sentence_spans(texts, some - 1) - np.arange(2), mode="clip")
            for some in (own, others)
        )
        foreign, found = closest_in_length(texts, own, others, (other != asked[:, None]).any(axis=-1))
        unrelated = rng.random(count) < 1 / (len(set(drawn.labels.tolist())) + 1)
        drawn.spans[unrelated, 1] = sentence_spans(texts, foreign[unrelated])
        drawn.labels[unrelated] = 2
        return drawn[found]


def _order(labels: set[str], stated: list[str] | None, file: str) -> list[str]:
    advice = "List them from the most relevant down, such as --set 'tasks.relevance_order=[2, 1, 0]'."
    if stated:
        if unknown := labels.difference(stated):
            raise InputError(
                f"tasks.relevance_order lacks {file}'s labels {', '.join(sorted(unknown))}. {advice}"
            )
        return stated
    try:
        return sorted(
            labels, key=lambda label: (-float({"true": "1", "false": "0"}.get(label.lower()) or label), label)
        )
    except ValueError as error:
        raise InputError(
            f"{file}'s labels are not numbers: {', '.join(sorted(labels)[:6])}. {advice}"
        ) from error


class WeakRelevance(SentenceObjective):
    """A stand-in for a search log. The query is a document's title: a short first line with no full stop.

    It is paired with that document's first sentence (0), a later one (1), or another document's (2). Those
    of class 2 are first sentences half of the time, so that the form of an opening decides nothing.
    """

    classes = 3
    scarcity = "it needs documents that open with a title line"

    def obstacle(self) -> str | None:
        recipe = self.setting.recipe
        if recipe.tasks.relevance and self.setting.name in recipe.optional:
            return "the search log takes its place"
        return super().obstacle()

    def draw(self, split: Split, count: int, rng: Generator) -> Examples:
        total = len(split.sentences) - 1
        firsts = split.first_sentences
        document = rng.integers(len(firsts) - 1, size=count)
        title = firsts[document]
        end = firsts[document + 1]
        lead = np.minimum(title + 1, total - 1)

        def inner(documents: Ints) -> Ints:
            return rng.integers(firsts[documents], firsts[documents + 1], size=(count, CANDIDATES))

        own = inner(document[:, None])
        later, has_later = closest_in_length(split, lead, own, own > lead[:, None])
        others = rng.integers(len(firsts) - 1, size=(count, CANDIDATES))
        theirs = np.where(
            rng.random((count, 1)) < 0.5, np.minimum(firsts[others] + 1, total - 1), inner(others)
        )
        usable = (others != document[:, None]) & (theirs > firsts[others]) & (theirs < firsts[others + 1])
        foreign, has_foreign = closest_in_length(split, lead, theirs, usable)

        labels = rng.integers(3, size=count)
        spans = sentence_spans(split, np.stack([title, np.choose(labels, [lead, later, foreign])], axis=1))
        stops = self.setting.tokenizer.encode(*'.!?。！？…"”').ids
        titled = (spans[:, 0, 1] - spans[:, 0, 0] <= LONGEST_TITLE) & ~np.isin(
            split.ids[spans[:, 0, 1] - 1], stops
        )
        return Examples(split, spans, labels)[titled & (lead < end) & has_later & has_foreign]
