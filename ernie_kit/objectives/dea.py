"""Tsinghua ERNIE's denoising entity auto-encoder, dEA."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.random import Generator
from torch import Tensor

from ernie_kit.model.feed import NO_ENTITY, to_device
from ernie_kit.model.network import Network
from ernie_kit.model.targets import Targets
from ernie_kit.objectives.contract import Objective
from ernie_kit.objectives.rows import Rows
from masking.spans import Ints

WRONG = 0.05
REMOVED = 0.15
HELD_OUT_CANDIDATES = 1000


class DenoisedEntities(Objective):
    """Predict the entity of every linked token: `-Σ log softmax(head(token) · e)` over the candidates.

    In the model's input, 5% of the token-entity alignments are replaced by another candidate, and 15% are
    removed. The candidates are the distinct entities of the whole step, so they do not depend on how the step
    is split into micro-batches. With `fusion.candidates=sequence` they are the entities of the token's row,
    as in the paper. For held-out text, they are the 1,000 most common entities of the corpus.
    """

    parts = ("entity_head",)
    needs_entities = True

    def obstacle(self) -> str | None:
        if not self.setting.shape.fusion:
            return "the model has no entity stream (fusion.layers)"
        return "fewer than two entities are linked in the corpus" if len(self._commonest) < 2 else None

    def build(self, rows: Rows, rng: Generator) -> tuple[Rows, Targets]:
        assert rows.entities is not None
        linked = np.flatnonzero(rows.entities != NO_ENTITY)
        candidates = self._commonest if rows.split.held_out else np.unique(rows.entities[linked])
        if len(candidates) < 2:
            return rows, replace(Targets.none(), candidates=candidates)
        linked = linked[np.isin(rows.entities[linked], candidates)]
        labels = candidates.searchsorted(rows.entities[linked])

        draws = rng.random(len(linked))
        wrong = draws < WRONG
        kept = draws >= WRONG + REMOVED
        shifts = rng.integers(1, len(candidates), len(labels))
        wrong_entities = candidates[(labels + shifts) % len(candidates)]
        input_entities = rows.entities.copy()
        input_entities[linked] = np.select([kept, wrong], [input_entities[linked], wrong_entities], NO_ENTITY)

        allowed = None
        scored = np.ones(len(linked), dtype=bool)
        if self.setting.recipe.fusion.candidates == "sequence" and not rows.split.held_out:
            row = rows.starts.searchsorted(linked, "right") - 1
            in_row = np.zeros((len(rows.lengths), len(candidates)), dtype=bool)
            in_row[row, labels] = True
            scored = in_row.sum(axis=1)[row] > 1
            allowed = in_row[row[scored]]
        groups = {"kept": kept[scored], "removed": (~kept & ~wrong)[scored], "wrong": wrong[scored]}
        targets = Targets(
            linked[scored], labels[scored], groups=groups, candidates=candidates, allowed=allowed
        )
        return replace(rows, entities=input_entities), targets

    def logits(self, network: Network, states: Tensor, targets: Targets) -> Tensor:
        assert targets.candidates is not None
        logits = network.predict_entities(states, targets.candidates)
        if targets.allowed is None:
            return logits
        return logits.masked_fill(~to_device(targets.allowed, states.device), -np.inf)

    @cached_property
    def _commonest(self) -> Ints:
        train = self.setting.train
        assert train.entity_rows is not None
        counts = np.bincount(train.mentions[:, 2])
        commonest = np.argsort(-counts, kind="stable")[: min(HELD_OUT_CANDIDATES, np.count_nonzero(counts))]
        return np.sort(train.entity_rows[commonest])
