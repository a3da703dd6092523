"""`pretrain`: from a recipe to a model folder."""

import json
import math
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ernie_kit.config import PathLike, Paths, Recipe, given
from ernie_kit.engine.job import Job
from ernie_kit.engine.loop import Loop
from ernie_kit.engine.optimizer import Rates
from ernie_kit.folders import atomic
from ernie_kit.model.pretrained import save_pretrained, save_tokenizer
from ernie_kit.pretraining import defaults
from ernie_kit.pretraining.forgetting import forgetting_table
from ernie_kit.pretraining.inputs import Inputs
from ernie_kit.pretraining.plan import Plan
from ernie_kit.pretraining.request import read_recipe
from ernie_kit.pretraining.run import PretrainingRun
from ernie_kit.pretraining.validation import validate, validation_batches
from ernie_kit.progress import log
from ernie_kit.reports.model_card import write_card
from kg.errors import InputError

UNTRAINED = 0.9
"""An MLM head whose loss is above this share of a blind guess's, `log(vocabulary)`, has learned nothing."""


def pretrain(
    variant: str,
    corpus: Paths | None,
    out: PathLike,
    *,
    config: PathLike | None = None,
    overrides: Mapping[str, Any] | None = None,
    **options: Any,
) -> PretrainingRun:
    """Prepare the corpus, train the variant, and save the model in `out/model`.

    The same call resumes a stopped run, and leaves a finished one as it is. `config` is a YAML file of recipe
    keys, `overrides` maps dotted keys to values, and `options` are `request.OPTIONS`; later ones win.
    A `module:object` in a file runs only if the option `trust` lists it.
    """
    run = PretrainingRun(Path(out).expanduser())
    Pretraining(run, read_recipe(variant, corpus, config, overrides, options)).execute()
    return run


class Pretraining(Job):
    def __init__(self, run: PretrainingRun, requested: Recipe) -> None:
        super().__init__(run, requested.runtime)
        self.run = run
        self.inputs = Inputs(requested, run.folder)
        self._fingerprints = self.inputs.fingerprints

    def require_same_run(self) -> None:
        self.run.require_same_recipe(self.inputs.requested, self._fingerprints)

    def set_up(self) -> Loop:
        store = self.inputs.corpus.store(self.run.folder / "data")
        plan = self.plan = Plan.make(self.inputs, store, self.hardware, self.run)
        log.info("%s", plan.describe())
        plan.warn()
        recipe = plan.recipe
        self.network, self._untrained = plan.network(self.run.folder)
        self._micro_batch_tokens = self.hardware.fit(
            self.network, recipe.runtime, recipe.masking.rate, plan.setting.max_length
        )
        self._head_steps = self._choose_head_steps()
        if not self.run.is_started:
            self.run.start_recipe(recipe, self._head_steps, self._fingerprints, plan.schedule)
        if recipe.training.dropout is not None:
            self.network.encoder.set_dropout(recipe.training.dropout)
        return self._loop()

    def tracked_settings(self) -> dict[str, Any]:
        return given(self.plan.recipe.training.model_dump()) | {"head_steps": self._head_steps}

    def save_results(self, model_folder: Path) -> None:
        plan = self.plan
        if len(plan.schedule.stages) > 1 or plan.schedule.known:
            table = forgetting_table(plan.schedule, self.run.metrics)
            with atomic(self.run.forgetting_file) as draft:
                draft.write_text(json.dumps(table, indent=2), "utf-8")
        still_untrained = set(self._untrained) - self.network.parts_in_use(plan.parts)
        save_pretrained(self.network, model_folder, still_untrained, self.inputs.saved_heads)
        save_tokenizer(self.inputs.corpus.pretrained, self.network.shape, model_folder)
        if plan.store.linker_folder.exists():
            shutil.copytree(plan.store.linker_folder, model_folder / "linker")
        self.run.require_trained_on(plan.store.folder)  # After the copy, to be sure of the linker.
        facts = {
            "Objectives": ", ".join(plan.schedule.trained),
            "Masking": ", ".join(dict.fromkeys(stage.strategy for stage in plan.schedule.stages)),
            "Corpus": f"{plan.store.coverage.documents:,} documents, {plan.store.coverage.tokens:,} tokens",
            "Training": f"{plan.steps:,} steps of {plan.batch_tokens:,} tokens",
        }
        usage = "ernie_kit.load(folder).embed(texts)"
        write_card(
            model_folder, self.network.shape, self.inputs.base, facts, usage, self.run.held_out_scores()
        )

    def finish(self) -> None:
        self.run.write_report(self.plan.store.folder)

    def _loop(self) -> Loop:
        plan = self.plan
        training = plan.recipe.training
        runtime = plan.recipe.runtime
        held_out = validation_batches(
            plan.store.validation,
            plan.setting,
            training.validation_tokens or 0,
            plan.schedule.objectives,
            plan.tasks,
        )
        validate_every = runtime.validate_every or max(plan.steps // 10, 200)
        return Loop(
            network=self.network,
            hardware=self.hardware,
            batch_at=plan.batch_at,
            validate=lambda _: validate(self.network, held_out, self.hardware, self._micro_batch_tokens),
            weights=plan.recipe.objectives,
            rates=Rates(training.lr or 0.0, plan.steps, training.warmup, self._head_steps),
            weight_decay=training.weight_decay,
            clip=training.clip,
            seed=training.seed,
            micro_batch_tokens=self._micro_batch_tokens,
            log_every=runtime.log_every,
            validate_at={*plan.schedule.ends, *range(0, plan.steps, validate_every)},
            save_every=runtime.save_every,
            muon=training.optimizer == "muon",
        )

    def _choose_head_steps(self) -> int:
        """The number of first steps that train the heads alone. The default depends on the base's weights."""
        plan = self.plan
        steps = plan.recipe.training.head_steps
        if steps is not None:
            if steps >= plan.steps:
                raise InputError(f"training.head_steps must be fewer than the run's {plan.steps} steps.")
            return steps
        if plan.recipe.scratch:
            return 0
        if "next_sentence_head" in set(self._untrained) & plan.parts:
            log.info("The base has no next-sentence head, so that starts at random.")
        if "token_head" not in plan.parts or not (fault := self._token_head_fault()):
            return 0
        if not (steps := defaults.head_steps(plan.steps)):
            return 0
        log.warning(
            "The base has %s. The first %d steps train the heads alone, with the encoder frozen.",
            fault,
            steps,
        )
        return steps

    def _token_head_fault(self) -> str | None:
        """Says if the base's MLM head is missing or random. Its gradients would then harm the encoder."""
        if "token_head" in self._untrained:
            return "no MLM head"
        batches = validation_batches(self.plan.store.train, self.plan.setting, 2048, {})
        single_tokens = {name: batch for name, batch in batches.items() if name == "basic"}
        figures = validate(self.network, single_tokens, self.hardware, self._micro_batch_tokens)
        loss = figures.get("validation/basic", 0)
        if loss < UNTRAINED * math.log(self.network.shape.vocab_size):
            return None
        return f"an MLM head that guesses at random (loss {loss:.1f})"
