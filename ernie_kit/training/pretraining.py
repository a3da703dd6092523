"""`pretrain`: from a recipe to a model folder."""

import json
import math
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from ernie_kit.config import PathLike, Paths, Recipe, given
from ernie_kit.folders import atomic
from ernie_kit.model.layer import Dropouts
from ernie_kit.model.network import Network
from ernie_kit.model.pretrained import save_pretrained, save_tokenizer
from ernie_kit.progress import log
from ernie_kit.training import defaults
from ernie_kit.training.card import write_card
from ernie_kit.training.forgetting import forgetting_table
from ernie_kit.training.hardware import Hardware, explained_faults
from ernie_kit.training.inputs import Inputs
from ernie_kit.training.loop import Loop
from ernie_kit.training.metrics import Metrics, start_trackers
from ernie_kit.training.optimizer import Rates
from ernie_kit.training.plan import Plan
from ernie_kit.training.report import leave_finished, write_report
from ernie_kit.training.request import recipe_of
from ernie_kit.training.run import Run
from ernie_kit.training.validation import validate, validation_batches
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
) -> Run:
    """Prepare the corpus, train the variant, and save the model in `out/model`.

    The same call resumes a stopped run, and leaves a finished one as it is. `config` is a YAML file of recipe
    keys, `overrides` maps dotted keys to values, and `options` are `request.OPTIONS`; later ones win.
    A `module:object` in a file runs only if the option `trust` lists it.
    """
    recipe = recipe_of(variant, corpus, config, overrides, options)
    run = Run(Path(out).expanduser())
    hardware, inputs = Hardware.choose(recipe.runtime), Inputs(recipe, run.folder)
    fingerprints = inputs.fingerprints
    with hardware.ranks.joined(hardware.device, run.hold()), explained_faults(hardware):
        with hardware.ranks.first_goes_first():
            if run.is_started:
                recipe = run.resume(recipe, fingerprints)
            finished = run.model.exists()
            if not finished:
                plan, network, untrained, at_once = _set_up(run, recipe, inputs, hardware)
        if finished:
            if hardware.ranks.is_first:
                leave_finished(run)
            return run
        _train(run, plan, network, at_once)
        if hardware.ranks.is_first:
            _finish(run, plan, network, untrained)
    return run


def plan_pretraining(
    variant: str,
    corpus: Paths | None,
    out: PathLike,
    *,
    config: PathLike | None = None,
    overrides: Mapping[str, Any] | None = None,
    **options: Any,
) -> dict[str, Any]:
    """What `pretrain` would do: `stages`, the resolved `config` and a `summary`. It leaves `out` alone."""
    # The plan maps the store's files, so no name may hold it when they are removed.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        return _outline(make_plan(variant, corpus, Path(out), Path(scratch), config, overrides, options))


def _outline(plan: Plan) -> dict[str, Any]:
    plan.warn()
    stages = [stage.leads for stage in plan.schedule.stages]
    return {"stages": stages, "config": plan.recipe.model_dump(), "summary": plan.describe()}


def make_plan(
    variant: str,
    corpus: Paths | None,
    out: Path,
    scratch: Path,
    config: PathLike | None,
    overrides: Mapping[str, Any] | None,
    options: Mapping[str, Any],
) -> Plan:
    """The plan of a run in `out`, with any raw text prepared in `scratch`."""
    recipe, run = recipe_of(variant, corpus, config, overrides, options), Run(out.expanduser())
    inputs = Inputs(recipe, run.folder)
    if run.is_started:
        recipe = run.resume(recipe, inputs.fingerprints)
    return Plan.make(recipe, inputs, inputs.store(scratch), Hardware.choose(recipe.runtime))


def _set_up(
    run: Run, recipe: Recipe, inputs: Inputs, hardware: Hardware
) -> tuple[Plan, Network, list[str], int]:
    """Prepare, embed the graph and freeze the settings. Also gives the untrained parts and micro-batch."""
    plan = Plan.make(recipe, inputs, inputs.store(run.folder / "data"), hardware)
    log.info("%s", plan.describe())
    plan.warn()
    network, untrained = plan.network(run.folder)
    at_once = hardware.fit(network, recipe.runtime, recipe.masking.rate, plan.setting.max_length)
    training = plan.recipe.training
    if training.head_steps is None:
        alone = not recipe.scratch and _needs_head_steps(plan, network, untrained, at_once)
        training = training.model_copy(update={"head_steps": defaults.head_steps(plan.steps) if alone else 0})
    if (training.head_steps or 0) >= plan.steps:
        raise InputError(f"training.head_steps must be fewer than the run's {plan.steps} steps.")
    plan = replace(plan, recipe=plan.recipe.model_copy(update={"training": training}))
    if not run.is_started:
        run.start(plan.recipe, inputs.fingerprints, plan.schedule)
    return plan, network, untrained, at_once


def _train(run: Run, plan: Plan, network: Network, at_once: int) -> None:
    hardware, training, runtime = plan.hardware, plan.recipe.training, plan.recipe.runtime
    if training.dropout is not None:
        network.encoder.dropouts = Dropouts(training.dropout, training.dropout)
    held_out = validation_batches(
        plan.store.validation,
        plan.setting,
        training.validation_tokens or 0,
        plan.schedule.objectives,
        plan.tasks,
    )
    loop = Loop(
        network=network,
        hardware=hardware,
        batch_at=plan.batch_at,
        validate=lambda _: validate(network, held_out, hardware, at_once),
        weights=plan.recipe.objectives,
        rates=Rates(training.lr or 0.0, plan.steps, training.warmup, training.head_steps or 0),
        weight_decay=training.weight_decay,
        clip=training.clip,
        seed=training.seed,
        micro_batch_tokens=at_once,
        log_every=runtime.log_every,
        validate_at={
            *plan.schedule.ends,
            *range(0, plan.steps, runtime.validate_every or max(plan.steps // 10, 200)),
        },
        save_every=runtime.save_every,
        muon=training.optimizer == "muon",
    )
    trackers = start_trackers(
        runtime.trackers if hardware.ranks.is_first else [], run.folder, given(training.model_dump())
    )
    with closing(Metrics(run.metrics_file, trackers)) as metrics:
        loop.run(run.folder / "checkpoints", metrics)


def _finish(run: Run, plan: Plan, network: Network, untrained: list[str]) -> None:
    if len(plan.schedule.stages) > 1 or plan.schedule.known:
        with atomic(run.forgetting_file) as draft:
            draft.write_text(json.dumps(forgetting_table(plan.schedule, run.metrics), indent=2), "utf-8")
    with atomic(run.model) as draft:
        save_pretrained(network, draft, set(untrained) - plan.parts, plan.inputs.saved_heads)
        save_tokenizer(plan.inputs.pretrained, network.shape, draft)
        if plan.store.linker_folder.exists():
            shutil.copytree(plan.store.linker_folder, draft / "linker")
        run.require_trained_on(plan.store.folder)  # After the copy, to be sure of the linker.
        facts = {
            "Objectives": ", ".join(plan.schedule.trained),
            "Masking": ", ".join(dict.fromkeys(stage.strategy for stage in plan.schedule.stages)),
            "Corpus": f"{plan.store.coverage.documents:,} documents, {plan.store.coverage.tokens:,} tokens",
            "Training": f"{plan.steps:,} steps of {plan.batch_tokens:,} tokens",
        }
        base = plan.inputs.base
        write_card(
            draft, network.shape, base, facts, "ernie_kit.load(folder).embed(texts)", run.held_out_scores()
        )
    write_report(run, plan.store.folder)


def _needs_head_steps(plan: Plan, network: Network, untrained: list[str], at_once: int) -> bool:
    """Whether the base's MLM head is missing or random: its gradients would then wreck the encoder."""
    if "next_sentence_head" in set(untrained) & plan.parts:
        log.info("The base has no next-sentence head, so that starts at random.")
    if "token_head" not in plan.parts:
        return False
    if "token_head" in untrained:
        fault = "no MLM head"
    else:
        sample = validation_batches(plan.store.train, plan.setting, 2048, {})
        sample = {name: batch for name, batch in sample.items() if name == "basic"}
        loss = validate(network, sample, plan.hardware, at_once).get("validation/basic", 0)
        if loss < UNTRAINED * math.log(network.shape.vocab_size):
            return False
        fault = f"an MLM head that guesses at random (loss {loss:.1f})"
    log.warning(
        "The base has %s. The first %d steps train the heads alone, with the encoder frozen.",
        fault,
        defaults.head_steps(plan.steps),
    )
    return True
