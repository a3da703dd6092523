"""A recipe worked out against its data: every setting known, and every step's batch defined."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import torch

from ernie_kit.config import Recipe
from ernie_kit.corpus.loose_text import mark_texts
from ernie_kit.corpus.passages import PassageOrder, cut_passages
from ernie_kit.corpus.store import Store
from ernie_kit.engine.batches import Batch
from ernie_kit.engine.hardware import Hardware
from ernie_kit.model.network import Network
from ernie_kit.model.shape import Shape
from ernie_kit.objectives.contract import ObjectiveSetting
from ernie_kit.objectives.rows import Rows
from ernie_kit.objectives.schedule import Schedule
from ernie_kit.pretraining.batches import build_batch
from ernie_kit.pretraining.defaults import resolve_recipe
from ernie_kit.pretraining.inputs import Inputs
from ernie_kit.pretraining.run import PretrainingRun
from ernie_kit.progress import log
from kg.errors import InputError
from masking.spans import lengths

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
    inputs: Inputs
    store: Store
    setting: ObjectiveSetting
    schedule: Schedule
    hardware: Hardware
    steps: int
    batch_tokens: int
    learned: Sequence[str]
    """The entities that get a vector of their own to train."""

    @classmethod
    def make(cls, inputs: Inputs, store: Store, hardware: Hardware, run: PretrainingRun) -> "Plan":
        """A `run` that has started keeps its `training` keys and its objectives."""
        recipe = resolve_recipe(
            inputs.requested, inputs.shape, store, run.training_settings, is_cpu=hardware.is_cpu
        )
        training = recipe.training
        assert training.max_length and training.steps and training.batch_tokens

        rows = None
        learned: list[str] = []
        if inputs.entities and (linker := inputs.corpus.linker(store)):
            rows, learned = inputs.entities.assign(linker.entities, store.train)
            train = replace(store.train, entity_rows=rows)
            validation = replace(store.validation, entity_rows=rows)
            store = replace(store, train=train, validation=validation)
        annotator = cache(lambda: inputs.corpus.annotator(store))
        setting = ObjectiveSetting(
            inputs.corpus.tokenizer.with_separators(inputs.shape.family.repeats_separator),
            inputs.shape,
            recipe,
            training.max_length,
            store.train,
            lambda documents: mark_texts(annotator(), rows, documents),
            has_next_sentence_head=not inputs.base
            or inputs.base.has_next_sentence_head
            or (run.is_started and "nsp" in run.trained),
        )
        known = PretrainingRun(Path(recipe.from_run).expanduser()).trained if recipe.from_run else []
        schedule = Schedule.plan(setting, training.steps, known)
        return cls(
            recipe, inputs, store, setting, schedule, hardware, training.steps, training.batch_tokens, learned
        )

    @cached_property
    def shape(self) -> Shape:
        """The base's, with room for the objectives' segments and tasks."""
        shape = self.setting.shape
        objectives = self.schedule.objectives
        shape = shape.with_segments(max(objective.segments for objective in objectives.values()))
        shape = replace(
            shape, max_position_embeddings=max(shape.max_position_embeddings, self.setting.max_length)
        )
        if not self.recipe.model.task_embeddings or not shape.family.has_task_embeddings:
            return shape
        names = tuple(dict.fromkeys([*shape.task_names, *objectives]))
        size = max(len(names), shape.task_type_vocab_size if shape.use_task_id else 0)
        return replace(
            shape, model_type="ernie", use_task_id=True, task_type_vocab_size=size, task_names=names
        )

    @cached_property
    def tasks(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.shape.task_names)}

    @property
    def parts(self) -> set[str]:
        """The built-in heads that the run trains."""
        return {part for name in self.schedule.trained for part in self.schedule.objectives[name].parts}

    def network(self, folder: Path) -> tuple[Network, list[str]]:
        """The starting network with the objectives' heads, and its parts that have never been trained."""
        source = self.inputs.entities
        entities = source.entities(list(self.learned), folder / "vectors") if source else None
        network, untrained = self.inputs.network(self.shape, entities)
        saved_heads = self.inputs.saved_heads  # Read now, since the base may be moved during the run.
        with torch.random.fork_rng([]):
            torch.manual_seed(self.recipe.training.seed)
            for name, objective in self.schedule.objectives.items():
                if (head := objective.make_head()) is not None:
                    network.add_head(name, head, saved_heads)
        return network, untrained

    def rows_at(self, step: int) -> Rows:
        return Rows.gather(self.store.train, self.setting.tokenizer, self._order.at(step))

    def batch_at(self, step: int) -> Batch:
        stage, lead = self.schedule.at(step)
        rng = np.random.default_rng([self.recipe.training.seed, step, 3])
        batch = build_batch(self.rows_at(step), stage.teams[lead], rng, self.tasks.get(lead, 0))
        return batch if stage.entities else batch.with_entities(None)

    @cached_property
    def _order(self) -> PassageOrder:
        template = self.setting.tokenizer.template
        passages = cut_passages(self.store.train, template, self.setting.max_length)
        if least := self.recipe.fusion.min_entities:
            rich = lengths(self.store.train.mentions[:, 0].searchsorted(passages)) >= least
            if not rich.any():
                raise InputError(f"No passage has fusion.min_entities = {least} linked mentions.")
            log.info(
                "%.0f%% of the passages have %d entities or more, and are used.", 100 * rich.mean(), least
            )
            passages = passages[rich]
        return PassageOrder(passages, template, self.batch_tokens, self.recipe.training.seed)

    def describe(self) -> str:
        passes = self.steps * self.batch_tokens / self._order.epoch_tokens
        lines = [
            self.store.coverage.describe(),
            f"Plan: {self.steps:,} steps of {self.batch_tokens:,} tokens ({passes:,.2f} passes), rows of "
            f"up to {self.setting.max_length}, peak rate {self.recipe.training.lr:g}, on {self.hardware}",
        ]
        for number, stage in enumerate(self.schedule.stages, 1):
            lines.append(
                f"  Stage {number}, {stage.strategy} masking{'' if stage.entities else ', text only'}"
            )
            lines += [
                f"    {steps:>7,} steps: {' + '.join(stage.teams[lead])}"
                for lead, steps in stage.leads.items()
            ]
        return "\n".join(lines)

    def warn(self) -> None:
        """Say where the corpus gives less than the recipe expects."""
        if self.recipe.model.task_embeddings and not self.shape.family.has_task_embeddings:
            log.info(
                "A %s model has no task embeddings, so the tasks are trained without.", self.shape.model_type
            )
        used: set[str] = set()
        for first in [0, *self.schedule.ends[:-1]]:
            used |= {key.removeprefix("masked/") for key in self.batch_at(first).shares}
        if idle := [
            name
            for name in self.schedule.objectives
            if name not in (*self.schedule.trained, *self.schedule.known)
        ]:
            log.warning("The run is too short to give %s a step.", ", ".join(idle))
        for level, remedy in _REMEDIES.items():
            if level in used and (share := sum(self.store.coverage.of(level).values())) < SCANT:
                fault = f"{level.capitalize()} masking has almost nothing to hide ({share:.2%} of the tokens)"
                log.warning("%s, so whole words take its place. %s", fault, remedy)
        if not len(self.store.validation) and self.store.fingerprint["holdout"]:
            log.warning("No document can be held out from so few, so there is no validation loss.")
