"""A recipe worked out against its data: every setting known, and every step's batch defined."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ernie_kit.config import Recipe
from ernie_kit.corpus.store import Store
from ernie_kit.objectives.contract import Setting
from ernie_kit.objectives.rows import Rows
from ernie_kit.objectives.schedule import Schedule
from ernie_kit.progress import log
from ernie_kit.training import defaults
from ernie_kit.training.batches import Batch
from ernie_kit.training.hardware import Hardware
from ernie_kit.training.inputs import Inputs
from ernie_kit.training.passages import PassageOrder, cut_passages

SCANT = 0.005
"""A level that covers less of the corpus than this is worth a warning."""

_REMEDIES = {
    "entity": "Give --names, a corpus with hyperlinks or spans, or --spacy.",
    "phrase": "Give more text to mine them from, or --spacy.",
}


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    """With the derived settings filled in."""
    store: Store
    setting: Setting
    schedule: Schedule
    hardware: Hardware
    steps: int
    batch_tokens: int

    @classmethod
    def make(cls, recipe: Recipe, inputs: Inputs, store: Store, hardware: Hardware) -> "Plan":
        scratch = bool(recipe.scratch)
        training = defaults.derive(
            recipe.training, inputs.shape, len(store.train), scratch=scratch, cpu=hardware.is_cpu
        )
        assert training.max_length and training.steps and training.batch_tokens
        recipe = recipe.model_copy(update={"training": training, "corpus": inputs.corpus_config})
        setting = Setting(inputs.tokenizer, inputs.shape, recipe.masking, training.max_length)
        schedule = Schedule.plan(recipe, setting, training.steps, store.train)
        return cls(recipe, store, setting, schedule, hardware, training.steps, training.batch_tokens)

    @property
    def stages(self) -> list[dict[str, int]]:
        """For each stage, `{lead objective: steps}`."""
        return [{next(iter(stage.objectives)): stage.steps} for stage in self.schedule.stages]

    def batch_at(self, step: int) -> Batch:
        rows = Rows.gather(self.store.train, self.setting.tokenizer, self._order.at(step))
        rng = np.random.default_rng([self.recipe.training.seed, step, 3])
        return Batch.build(rows, self.schedule.at(step).objectives, rng)

    @cached_property
    def _order(self) -> PassageOrder:
        passages = cut_passages(self.store.train, self.setting.max_length)
        return PassageOrder(passages, self.batch_tokens, self.recipe.training.seed)

    def describe(self) -> str:
        passes = self.steps * self.batch_tokens / self._order.epoch_tokens
        lines = [
            self.store.coverage.describe(),
            f"Plan: {self.steps:,} steps of {self.batch_tokens:,} tokens ({passes:,.2f} passes), rows of "
            f"up to {self.setting.max_length}, peak rate {self.recipe.training.lr:g}, on {self.hardware}",
        ]
        for stage in self.schedule.stages:
            lines.append(f"  {stage.steps:,} steps: {' + '.join(stage.objectives)}, {stage.strategy} masking")
        return "\n".join(lines)

    def warn(self) -> None:
        """Say where the corpus gives less than the recipe expects."""
        used: set[str] = set()
        for first in np.cumsum([0] + [stage.steps for stage in self.schedule.stages if stage.steps])[:-1]:
            used |= {key.removeprefix("masked/") for key in self.batch_at(int(first)).shares}
        for level, remedy in _REMEDIES.items():
            if level in used and (share := sum(self.store.coverage.of(level).values())) < SCANT:
                fault = f"{level.capitalize()} masking has almost nothing to hide ({share:.2%} of the tokens)"
                log.warning("%s, so whole words take its place. %s", fault, remedy)
        if not len(self.store.validation) and self.store.fingerprint["holdout"]:
            log.warning("No document can be held out from so few, so there is no validation loss.")
