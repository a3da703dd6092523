"""`finetune`: from a model and a task's file to a model that predicts."""

import json
import math
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch

from ernie_kit.config import PathLike, given, parse
from ernie_kit.downstream import overlap
from ernie_kit.downstream.files.opening import files_of
from ernie_kit.downstream.heads import add_heads, save_tuned
from ernie_kit.downstream.model import Model, base_at
from ernie_kit.downstream.packed_rows import PackedRows
from ernie_kit.downstream.preparation import DERIVED, cpu_micro_batch_tokens, derive, fit_task
from ernie_kit.downstream.settings import Tuning
from ernie_kit.downstream.tasks.catalogue import task_class
from ernie_kit.downstream.tasks.examples import Example
from ernie_kit.downstream.tasks.task import HEAD, Task
from ernie_kit.folders import atomic, digest
from ernie_kit.model.feed import NO_ENTITY
from ernie_kit.model.layer import Dropouts
from ernie_kit.model.network import Network
from ernie_kit.pages.tables import Table
from ernie_kit.progress import log
from ernie_kit.recipes import nested, read_yaml
from ernie_kit.training.batches import Batch
from ernie_kit.training.card import write_card
from ernie_kit.training.checkpoints import remove_checkpoints
from ernie_kit.training.hardware import Hardware, explained_faults
from ernie_kit.training.loop import Loop
from ernie_kit.training.metrics import Metrics, Record, start_trackers, tracker_classes
from ernie_kit.training.optimizer import Rates
from ernie_kit.training.report import leave_finished, write_report
from ernie_kit.training.run import Run
from kg.errors import InputError
from kg.manifest import reading
from masking.spans import Flags

SCORED_WITHOUT_DEV = 1000


@dataclass(frozen=True)
class Tuned(Run):
    kind = "fine-tuning run"

    @property
    def scores(self) -> dict[str, Any]:
        """The kept checkpoint's metrics, its `step`, and the file it was `scored_on`: dev, or else train."""
        with reading(file := self.folder / "scores.json"):
            return dict(json.loads(file.read_bytes()))

    def held_out_scores(self) -> Table | None:
        if not (self.folder / "scores.json").exists():
            return None
        rows = [[name, f"{score:.4f}"] for name, score in self.scores.items() if isinstance(score, float)]
        return Table(f"Scores on {self.scores['scored_on']}", ["", f"Step {self.scores['step']:,}"], rows)


def finetune(
    task: str,
    model: PathLike,
    train: PathLike,
    out: PathLike,
    *,
    dev: PathLike | None = None,
    overrides: Mapping[str, Any] | None = None,
    **options: Any,
) -> Tuned:
    """Train `model` on a task, and save in `out/model` the epoch that is best on `dev`, or else the last.

    `options` are the keys of `Tuning`, and `overrides` the same as dotted keys. The same call resumes.
    """
    tuning, run = (
        parse(Tuning, nested({**(overrides or {}), **given(options)})),
        Tuned(Path(out).expanduser()),
    )
    kind, base = task_class(task), base_at(model)
    tracker_classes(tuning.runtime.trackers)
    hardware = Hardware.choose(tuning.runtime)
    files = {"train": Path(train).expanduser()} | ({"dev": Path(dev).expanduser()} if dev else {})
    start = Model(base, hardware, trusted=tuning.segmenters, with_task=False)
    fitted, examples = fit_task(task, kind, start, files["train"], tuning)
    is_held_out = bool(dev or tuning.dev_every)
    if dev:
        checked = fitted.read(files["dev"], tuning.file_options(training=False))
    elif tuning.dev_every:
        checked = examples[:: tuning.dev_every]
        del examples[:: tuning.dev_every]
    else:
        checked = examples[:: math.ceil(len(examples) / SCORED_WITHOUT_DEV)]
    fitted.check(checked)
    hashes = overlap.row_hashes(examples)
    seen = overlap.find_seen(checked, hashes if is_held_out else hashes[:0])
    if not run.is_started and not tuning.allow_overlap:
        option = "--dev" if dev else "dev_every"
        overlap.refuse_training_rows(seen, dev or "the held-out part", f", or leave out {option}")

    settings = tuning.model_dump(exclude={"runtime", "allow_overlap"}) | {
        "task": task,
        "segmenters": fitted.spec.segmenters,
    }
    inputs = {"model": base.fingerprint} | base.reader_fingerprints
    inputs |= {f"{name} file": digest(*files_of(file)) for name, file in files.items()}
    with hardware.ranks.joined(hardware.device, run.hold()), explained_faults(hardware):
        if run.is_started:
            run.require_same(run.manifest, inputs, settings)
            if run.model.exists():
                if hardware.ranks.is_first:
                    leave_finished(run)
                return run
            # The defaults of its first start hold, since its checkpoints count steps of that size.
            first_start = read_yaml(run.folder / "config.yaml")
            tuning = tuning.model_copy(update={key: first_start[key] for key in DERIVED})
        rows = PackedRows(rows for _, rows in fitted.row_groups(examples, labelled=True))
        del examples  # Their texts take more memory than their rows.
        if not len(rows):
            raise InputError(f"No row of {train} can be trained on.")
        tuning = derive(tuning, start.network.shape, len(rows))
        if hardware.ranks.is_first and not run.is_started:
            run.freeze(tuning.model_dump(), {"inputs": inputs, "settings": settings})
        if hardware.ranks.is_first:
            overlap.save_hashes(run.folder, hashes)
        if untrained := set(fitted.parts) & set(start.untrained):
            log.info(
                "The model has no trained %s, so that starts at random.", untrained.pop().replace("_", " ")
            )
        with torch.random.fork_rng([]):
            torch.manual_seed(tuning.seed)
            network = add_heads(start.network, fitted)
        best = Best(run.folder / "checkpoints/best.safetensors", network, fitted, hardware, checked, seen)
        _train(run, tuning, best, rows, every_epoch=is_held_out)
        if not hardware.ranks.is_first:
            return run
        with atomic(run.folder / "scores.json") as draft:
            draft.write_text(
                json.dumps(best.restore() | {"scored_on": "dev" if is_held_out else "train"}, indent=2)
            )
        with atomic(run.model) as draft:
            save_tuned(network, fitted, base, draft)
            facts = {
                "Task": task,
                "Labels": ", ".join(fitted.spec.labels) or "none",
                "Training": f"{len(hashes):,} rows",
            }
            write_card(
                draft,
                network.shape,
                base,
                facts,
                "list(ernie_kit.load(folder).predict(texts))",
                run.held_out_scores(),
            )
        write_report(run)
        remove_checkpoints(run.folder / "checkpoints")
    return run


class Best:
    """Scores the network, and keeps the best weights on the disk, where a resumed run finds them."""

    def __init__(
        self,
        path: Path,
        network: Network,
        task: Task,
        hardware: Hardware,
        examples: Sequence[Example],
        seen: Flags,
    ) -> None:
        """`seen` flags the examples that are also trained on. The others decide which weights are best."""
        self.network = network
        self.task = task
        self.hardware = hardware
        self._path = path
        self._examples = examples
        self._seen = seen
        self._groups = list(task.row_groups(examples, labelled=False))
        self._metric = overlap.UNSEEN + task.metric if seen.any() and not seen.all() else task.metric

    def validate(self, step: int) -> Record:
        if not step:
            return {}
        predictions = [
            prediction
            for examples, rows in self._groups
            for prediction in self.task.predict(self.network, self.hardware, examples, rows)
        ]
        scores = overlap.score_with_overlap(self.task, self._examples, predictions, self._seen)
        fractions = {name: score for name, score in scores.items() if isinstance(score, float)}
        log.info(
            "Step %s: %s", f"{step:,}", ", ".join(f"{name} {score:.4f}" for name, score in fractions.items())
        )
        # A tie goes to the later epoch, which has the lower training loss.
        if scores[self._metric] >= self._scores().get(self._metric, -math.inf):
            with atomic(self._path) as draft:
                safetensors.torch.save_file(
                    self.network.state_dict(), draft, {"scores": json.dumps(scores | {"step": step})}
                )
        return {f"validation/{name}": score for name, score in fractions.items()}

    def restore(self) -> dict[str, Any]:
        self.network.load_state_dict(safetensors.torch.load_file(self._path))
        return self._scores()

    def _scores(self) -> dict[str, Any]:
        if not self._path.exists():
            return {}
        with safetensors.safe_open(self._path, "pt") as file:
            return dict(json.loads(file.metadata()["scores"]))


def _train(run: Run, tuning: Tuning, best: Best, rows: PackedRows, every_epoch: bool) -> None:
    assert tuning.batch_size and tuning.epochs and tuning.lr is not None
    network, size, runtime = best.network, tuning.batch_size, tuning.runtime
    per_epoch = math.ceil(len(rows) / size)
    steps = per_epoch * tuning.epochs
    log.info(
        "Plan: %d epochs of %s rows, %d a step, peak rate %g, on %s",
        tuning.epochs,
        f"{len(rows):,}",
        size,
        tuning.lr,
        best.hardware,
    )
    shuffled = lru_cache(2)(
        lambda epoch: np.random.default_rng([tuning.seed, epoch, 1]).permutation(len(rows))
    )

    def batch_at(step: int) -> Batch:
        epoch, index = divmod(step, per_epoch)
        chosen = [rows[row] for row in shuffled(epoch)[index * size : (index + 1) * size]]
        batch = best.task.batch(sorted(chosen, key=lambda row: -len(row.tokens)))
        dropped = np.random.default_rng([tuning.seed, step, 3]).random(len(batch)) < tuning.entity_dropout
        assert batch.feed.entities is not None
        return batch.with_entities(np.where(dropped, NO_ENTITY, batch.feed.entities))

    if tuning.dropout is not None:
        network.encoder.dropouts = Dropouts(tuning.dropout, tuning.dropout)
    at_once = best.hardware.fit(network, runtime, 0.3 * best.task.causal, best.task.spec.max_length)
    if best.hardware.is_cpu:
        at_once = runtime.micro_batch_tokens or cpu_micro_batch_tokens(rows.longest)
    loop = Loop(
        network=network,
        hardware=best.hardware,
        batch_at=batch_at,
        validate=best.validate,
        weights={HEAD: 1.0},
        rates=Rates(tuning.lr, steps, tuning.warmup),
        weight_decay=tuning.weight_decay,
        clip=tuning.clip,
        seed=tuning.seed,
        micro_batch_tokens=at_once,
        log_every=runtime.log_every,
        validate_at=range(0, steps, runtime.validate_every or per_epoch) if every_epoch else (),
        save_every=runtime.save_every,
        save_last=False,
        head_boost=tuning.head_boost,
    )
    trackers = start_trackers(
        runtime.trackers if best.hardware.ranks.is_first else [],
        run.folder,
        {"epochs": tuning.epochs, "lr": tuning.lr},
    )
    with closing(Metrics(run.metrics_file, trackers)) as metrics:
        loop.run(run.folder / "checkpoints", metrics)
