"""The base of the sentence-level objectives. They draw new rows, and give each row one label."""

from abc import abstractmethod
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from torch import Tensor

from ernie_kit.corpus.store import Split
from ernie_kit.model.network import Network
from ernie_kit.model.targets import Targets
from ernie_kit.objectives.contract import Objective
from ernie_kit.objectives.rows import Rows
from masking.spans import Flags, Ints

CANDIDATES = 12
"""The number of random sentences from which the sentence with the best length is chosen."""
_TRIAL = 256
"""The size of the trial draw, which estimates how many examples fill a step."""


@dataclass(frozen=True)
class Examples:
    split: Split
    spans: Ints
    """[examples, segments, 2], in the split's tokens. An empty segment is left out."""
    labels: Ints
    roles: Ints | None = None
    """[examples, segments]: the segment ids, if they are not 0, 1, 2…"""

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, selection: Ints | Flags) -> "Examples":
        roles = None if self.roles is None else self.roles[selection]
        return Examples(self.split, self.spans[selection], self.labels[selection], roles)

    @classmethod
    def none(cls, split: Split) -> "Examples":
        return cls(split, np.zeros((0, 1, 2), np.int64), np.zeros(0, np.int64))


class SentenceObjective(Objective):
    """A linear classifier of the pooled [CLS]. Its rows take the place of the step's passages."""

    rearranges = True
    parts = ("pooler",)
    segments = 2
    scarcity = "the corpus gives it too few examples"
    """The message of `obstacle` when fewer than a tenth of the draws succeed."""

    @abstractmethod
    def draw(self, split: Split, count: int, rng: Generator) -> Examples:
        """Draw at most `count` random examples. They are held-out examples if `split.held_out` is set."""

    def obstacle(self) -> str | None:
        drawn = self.draw(self.setting.train, 1000, np.random.default_rng(0))
        return self.scarcity if len(drawn) < 100 else None

    def build(self, rows: Rows, rng: Generator) -> tuple[Rows, Targets]:
        budget = len(rows.ids)
        trial = self._cut_to_fit(self.draw(rows.split, _TRIAL, rng))
        if not len(trial):
            return rows, Targets.none()
        count = _TRIAL + int(1.1 * _TRIAL * budget / self._row_lengths(trial).sum())
        drawn = self._cut_to_fit(self.draw(rows.split, count, rng)) or trial
        row_lengths = self._row_lengths(drawn)
        taken = max(int(np.cumsum(row_lengths).searchsorted(budget, "right")), 1)
        # The longest rows go first, because CPU attention handles neighbouring rows of equal length together.
        drawn = drawn[np.argsort(-row_lengths[:taken], kind="stable")]

        present = drawn.spans[..., 1] > drawn.spans[..., 0]
        opens = (present.cumsum(axis=1) == 1)[present]
        roles = None if drawn.roles is None else drawn.roles[present]
        rows = Rows.gather(drawn.split, self.setting.tokenizer, drawn.spans[present], opens, roles)
        return rows, Targets(rows.starts, drawn.labels)

    def logits(self, network: Network, states: Tensor, targets: Targets) -> Tensor:
        return super().logits(network, network.pool(states), targets)

    def _row_lengths(self, examples: Examples) -> Ints:
        """The tokens of each example's row, including the special ones."""
        sizes = examples.spans[..., 1] - examples.spans[..., 0]
        segment_counts = (sizes > 0).sum(axis=1)
        special_tokens = self.setting.tokenizer.template.special_tokens(segment_counts)
        total: Ints = sizes.sum(axis=1) + special_tokens
        return total

    def _cut_to_fit(self, examples: Examples) -> Examples:
        """Drop the empty examples. In a row that is too long, cut each segment to an equal share."""
        has_text = (examples.spans[..., 1] > examples.spans[..., 0]).any(axis=1)
        examples = examples[np.flatnonzero(has_text)]
        spans = examples.spans.copy()
        overlong = self._row_lengths(examples) > self.setting.max_length
        segment_limit = self.setting.room(segments=spans.shape[1]) // spans.shape[1]
        spans[overlong, :, 1] = np.minimum(spans[overlong, :, 1], spans[overlong, :, 0] + segment_limit)
        return replace(examples, spans=spans)


def sentence_spans(split: Split, sentences: Ints) -> Ints:
    """Return the token spans of `sentences`, which is an array of sentence numbers of any shape."""
    return np.stack([split.sentences[sentences], split.sentences[sentences + 1]], axis=-1)


def closest_in_length(split: Split, originals: Ints, candidates: Ints, usable: Flags) -> tuple[Ints, Flags]:
    """For each sentence in `originals`, choose the usable candidate that is closest to it in length.

    Return the chosen sentences, and flags for the originals that have a usable candidate. When a replacement
    is as long as the original, the model cannot recognise it by its length.
    """
    wanted = split.sentences[originals + 1] - split.sentences[originals]
    sizes = split.sentences[candidates + 1] - split.sentences[candidates]
    best = np.where(usable, np.abs(sizes - wanted[:, None]), len(split)).argmin(axis=1)
    return candidates[np.arange(len(originals)), best], usable[np.arange(len(originals)), best]


def draw_by_class(labels: Ints, count: int, rng: Generator, power: float = 0) -> Ints:
    """Draw `count` indices into `labels`, which must be sorted.

    A class is drawn in proportion to its size raised to `power`. By default all classes are equally likely.
    """
    bounds = labels.searchsorted(np.arange(labels[-1] + 2))
    sizes = np.diff(bounds)
    weights = np.where(sizes > 0, sizes**power, 0.0)
    drawn = rng.choice(len(sizes), count, p=weights / weights.sum())
    return rng.integers(bounds[drawn], bounds[drawn + 1])
