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
    """Classify pairs of a query and a title from a search log. All classes are drawn equally often.

    If the log has three or more grades, the best grade is class 0, the worst is class 2, and the others are
    class 1. A click log has only two grades, which are classes 0 and 1. Class 2 is then made by pairing the
    query with the title of another query, of about the same length as the true title.
    """

    classes = 3

    def __init__(self, setting: ObjectiveSetting) -> None:
        super().__init__(setting)
        self._pairs: dict[bool, Examples] = {}
        if file := setting.recipe.tasks.relevance:
            records = read_records(Path(file), Columns(_COLUMNS), setting.recipe.corpus.encoding)
            rows = [[record.text(role) for role in _COLUMNS] for record in records]
            label_column = Columns(_COLUMNS).find(records[0].names).get("label", "")
            if re.search("click|点击", label_column, re.IGNORECASE):
                rows = [
                    [query, title, "1" if label.isdecimal() and int(label) else label]
                    for query, title, label in rows
                ]
            order = _order({row[2] for row in rows}, setting.recipe.tasks.relevance_order, file)
            log.info("Relevance labels, from the most relevant down: %s", ", ".join(order))
            self._graded = len(order) > 2
            classes = dict.fromkeys(order, 1)
            if self._graded:
                classes[order[-1]] = 2
            classes[order[0]] = 0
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
        # Queries and titles alternate in `texts`, so every title has an odd sentence number.
        sentences = texts.sentences.searchsorted(drawn.spans[:, 1, 0], "right").clip(max=2 * len(pairs)) - 1
        true_titles = sentences | 1
        candidates = 2 * rng.integers(len(pairs), size=(count, CANDIDATES)) + 1
        # Two queries count as the same if they have the same first token and the same last token.
        true_queries = _query_edges(texts, true_titles)
        candidate_queries = _query_edges(texts, candidates)
        has_other_query = (candidate_queries != true_queries[:, None]).any(axis=-1)
        foreign, found = closest_in_length(texts, true_titles, candidates, has_other_query)
        classes_in_log = len(set(drawn.labels.tolist()))
        unrelated = rng.random(count) < 1 / (classes_in_log + 1)
        drawn.spans[unrelated, 1] = sentence_spans(texts, foreign[unrelated])
        drawn.labels[unrelated] = 2
        return drawn[found]


def _query_edges(texts: Split, titles: Ints) -> Ints:
    """Return the ids of the first and the last token of the query before each title."""
    first_and_last = sentence_spans(texts, titles - 1) - np.arange(2)
    ids: Ints = texts.ids.take(first_and_last, mode="clip").astype(np.int64)
    return ids


def _grade(label: str) -> float:
    return float({"true": "1", "false": "0"}.get(label.lower(), label))


def _order(labels: set[str], stated: list[str] | None, file: str) -> list[str]:
    """Return the labels from the most relevant to the least relevant."""
    advice = "List them from the most relevant down, such as --set 'tasks.relevance_order=[2, 1, 0]'."
    if stated:
        if unknown := labels.difference(stated):
            raise InputError(
                f"tasks.relevance_order lacks {file}'s labels {', '.join(sorted(unknown))}. {advice}"
            )
        return stated
    try:
        return sorted(labels, key=lambda label: (-_grade(label), label))
    except ValueError as error:
        raise InputError(
            f"{file}'s labels are not numbers: {', '.join(sorted(labels)[:6])}. {advice}"
        ) from error


class WeakRelevance(SentenceObjective):
    """A substitute for a search log, in which the query is the title of a document.

    A title is a short first line with no full stop. It is paired with the first sentence of its document (0),
    a later sentence of that document (1), or a sentence of another document (2). Half of the sentences in
    class 2 are first sentences, so that the style of a first sentence does not reveal the class.
    """

    classes = 3
    scarcity = "it needs documents that start with a title line"

    def obstacle(self) -> str | None:
        recipe = self.setting.recipe
        if recipe.tasks.relevance and self.setting.name in recipe.optional:
            return "the search log takes its place"
        return super().obstacle()

    def draw(self, split: Split, count: int, rng: Generator) -> Examples:
        total = len(split.sentences) - 1
        first_sentences = split.first_sentences
        document = rng.integers(len(first_sentences) - 1, size=count)
        title = first_sentences[document]
        end = first_sentences[document + 1]
        lead = np.minimum(title + 1, total - 1)

        def draw_sentences(documents: Ints) -> Ints:
            return rng.integers(
                first_sentences[documents], first_sentences[documents + 1], size=(count, CANDIDATES)
            )

        same_document = draw_sentences(document[:, None])
        later, has_later = closest_in_length(split, lead, same_document, same_document > lead[:, None])
        other_documents = rng.integers(len(first_sentences) - 1, size=(count, CANDIDATES))
        takes_lead = rng.random((count, 1)) < 0.5
        other_leads = np.minimum(first_sentences[other_documents] + 1, total - 1)
        candidates = np.where(takes_lead, other_leads, draw_sentences(other_documents))
        usable = (
            (other_documents != document[:, None])
            & (candidates > first_sentences[other_documents])
            & (candidates < first_sentences[other_documents + 1])
        )
        foreign, has_foreign = closest_in_length(split, lead, candidates, usable)

        labels = rng.integers(3, size=count)
        spans = sentence_spans(split, np.stack([title, np.choose(labels, [lead, later, foreign])], axis=1))
        stops = self.setting.tokenizer.encode(*'.!?。！？…"”').ids
        title_start, title_end = spans[:, 0].T
        ends_in_stop = np.isin(split.ids[title_end - 1], stops)
        has_title = (title_end - title_start <= LONGEST_TITLE) & ~ends_in_stop
        return Examples(split, spans, labels)[has_title & (lead < end) & has_later & has_foreign]
