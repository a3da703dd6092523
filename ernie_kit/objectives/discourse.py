"""ERNIE 2.0's discourse relation task, after Sileo et al. 2019."""

import re
from collections import Counter
from pathlib import Path

from numpy.random import Generator

from ernie_kit.corpus.store import Split
from ernie_kit.objectives.connectives import CONNECTIVES, mine_pairs
from ernie_kit.objectives.contract import ObjectiveSetting
from ernie_kit.objectives.pairs import by_class, marked_pairs
from ernie_kit.objectives.sentence_level import Examples, SentenceObjective, draw_by_class
from ernie_kit.records.columns import Columns
from ernie_kit.records.reader import read_records

FEWEST_PAIRS = 50

_COLUMNS = {
    "first": "sentence_?1|s1|text_?a|first|arg1|句子1",
    "second": "sentence_?2|s2|text_?b|second|arg2|句子2",
    "label": "label|marker|connective|relation|y|标签",
}


class Discourse(SentenceObjective):
    """Predict the connective that was removed from between two sentences.

    A class is drawn in proportion to the square root of its size. If all classes were equally likely, the
    model would memorise the few pairs of a rare class. If they were drawn in proportion to their size, most
    answers would be `however`.
    """

    def __init__(self, setting: ObjectiveSetting) -> None:
        super().__init__(setting)
        self.classes = len(CONNECTIVES)
        self._pairs: dict[bool, Examples] = {}
        if file := setting.recipe.tasks.discourse:
            records = read_records(Path(file), Columns(_COLUMNS), setting.recipe.corpus.encoding)
            rows = [[record.text(role) for role in _COLUMNS] for record in records]
            index = {label: number for number, label in enumerate(sorted({row[2] for row in rows}))}
            self.classes = len(index)
            stripped = [_without(label, second) for _, second, label in rows]
            # A sentence may start with its label by chance. So a label is removed only if most of its
            # sentences start with it, which shows that the file left the connectives in.
            votes = Counter[str]()
            for (_, second, label), rest in zip(rows, stripped, strict=True):
                votes[label] += 1 if rest != second else -1
            pairs = [
                (first, rest if votes[connective] > 0 else second, index[connective])
                for (first, second, connective), rest in zip(rows, stripped, strict=True)
            ]
            self._pairs = marked_pairs(setting, pairs)

    def obstacle(self) -> str | None:
        labels = self._pairs_of(self.setting.train).labels
        if not self.setting.recipe.tasks.discourse and len(labels) < FEWEST_PAIRS:
            return f"only {len(labels)} sentences start with a known connective (give pairs with --discourse)"
        return "its pairs have fewer than two labels" if len(set(labels.tolist())) < 2 else None

    def draw(self, split: Split, count: int, rng: Generator) -> Examples:
        pairs = self._pairs_of(split)
        return pairs[draw_by_class(pairs.labels, count, rng, power=0.5)] if pairs else pairs

    def _pairs_of(self, split: Split) -> Examples:
        if split.held_out not in self._pairs:
            spans, labels = mine_pairs(split, self.setting.tokenizer)
            self._pairs[split.held_out] = by_class(Examples(split, spans, labels))
        return self._pairs[split.held_out]


def _without(marker: str, sentence: str) -> str:
    """Remove `marker` from the start of the sentence.

    The Discovery data set writes the marker `on the other hand` as `on_the_other_hand,`.
    """
    words = re.escape(marker.replace("_", " ").rstrip(",，"))
    return re.sub(rf"^{words}(?![a-z0-9])\s*[,，]?\s*", "", sentence, flags=re.IGNORECASE) or sentence
