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
import yaml

from ernie_kit.config import PathLike, given, parse
from ernie_kit.downstream.heads import add_heads, save_tuned
from ernie_kit.downstream.model import Model, base_at
from ernie_kit.downstream.preparation import derive, fit_task
from ernie_kit.downstream.settings import Tuning
from ernie_kit.downstream.tasks.catalogue import task_class
from ernie_kit.downstream.tasks.examples import Example
from ernie_kit.downstream.tasks.task import HEAD, Row, Task
from ernie_kit.folders import atomic, digest, remove, write_manifest
from ernie_kit.model.feed import NO_ENTITY
from ernie_kit.model.layer import Dropouts
from ernie_kit.model.network import Network
from ernie_kit.pages.tables import Table
from ernie_kit.progress import log
from ernie_kit.recipes import nested
from ernie_kit.training.batches import Batch
from ernie_kit.training.card import write_card
from ernie_kit.training.hardware import Hardware, explained_faults
from ernie_kit.training.loop import Loop
from ernie_kit.training.metrics import Metrics, Record, start_trackers, tracker_classes
from ernie_kit.training.optimizer import Rates
from ernie_kit.training.report import leave_finished, write_report
from ernie_kit.training.run import VERSION, Run
from kg.errors import InputError
from kg.manifest import read_manifest

SCORED_WITHOUT_DEV = 1000


@dataclass(frozen=True)
class Tuned(Run):
    @property
    def scores(self) -> dict[str, Any]:
        """The kept checkpoint's metrics, its `step`, and the file it was `scored_on`: dev, or else train."""
        return dict(json.loads((self.folder / "scores.json").read_bytes()))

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
    checked = (
        fitted.read(files["dev"], tuning.encoding, header=tuning.header)
        if dev
        else examples[:: math.ceil(len(examples) / SCORED_WITHOUT_DEV)]
    )
    if every := not dev and tuning.dev_every:
        checked, examples = examples[::every], [own for row, own in enumerate(examples) if row % every]
    fitted.check(checked)

    settings = tuning.model_dump(exclude={"runtime"}) | {"task": task, "segmenters": fitted.spec.segmenters}
    inputs = {"model": base.fingerprint} | {f"{name} file": digest(file) for name, file in files.items()}
    with hardware.ranks.joined(hardware.device, run.folder, "fine-tuning run"), explained_faults(hardware):
        if run.is_started:
            run.require_same(read_manifest(run.folder / "run.json", VERSION), inputs, settings)
            if run.model.exists():
                if hardware.ranks.is_first:
                    leave_finished(run)
                return run
        if not (rows := fitted.rows(examples, labelled=True)):
            raise InputError(f"No row of {train} can be trained on.")
        tuning = derive(tuning, start.network.shape, len(rows))
        if hardware.ranks.is_first and not run.is_started:
            with atomic(run.folder / "config.yaml") as draft:
                draft.write_text(
                    yaml.safe_dump(tuning.model_dump(), allow_unicode=True, sort_keys=False), "utf-8"
                )
            write_manifest(run.folder / "run.json", VERSION, {"inputs": inputs, "settings": settings})
        if untrained := set(fitted.parts) & set(start.untrained):
            log.info(
                "The model has no trained %s, so that starts at random.", untrained.pop().replace("_", " ")
            )
        with torch.random.fork_rng([]):
            torch.manual_seed(tuning.seed)
            network = add_heads(start.network, fitted)
        best = Best(run.folder / "checkpoints/best.safetensors", network, fitted, hardware, checked)
        _train(run, tuning, best, rows, every_epoch=bool(dev or every))
        if not hardware.ranks.is_first:
            return run
        with atomic(run.folder / "scores.json") as draft:
            draft.write_text(
                json.dumps(best.restore() | {"scored_on": "dev" if dev or every else "train"}, indent=2)
            )
        with atomic(run.model) as draft:
            save_tuned(network, fitted, base, draft)
            facts = {
                "Task": task,
                "Labels": ", ".join(fitted.spec.labels) or "none",
                "Training": f"{len(examples):,} rows",
            }
            write_card(
                draft,
                network.shape,
                base.name,
                facts,
                "list(ernie_kit.load(folder).predict(texts))",
                run.held_out_scores(),
            )
        write_report(run)
        remove(run.folder / "checkpoints")
    return run


class Best:
    """Scores the network, and keeps the best weights on the disk, where a resumed run finds them."""

    def __init__(
        self, path: Path, network: Network, task: Task, hardware: Hardware, examples: Sequence[Example]
    ) -> None:
        self.network, self.task, self.hardware = network, task, hardware
        self._path, self._examples, self._rows = path, examples, task.rows(examples, labelled=False)

    def validate(self, step: int) -> Record:
        if not step:
            return {}
        scores = self.task.score(
            self._examples, self.task.predict(self.network, self.hardware, self._examples, self._rows)
        )
        log.info(
            "Step %s: %s", f"{step:,}", ", ".join(f"{name} {score:.4f}" for name, score in scores.items())
        )
        # A tie goes to the later epoch, which has the lower training loss.
        if scores[self.task.metric] >= self._scores().get(self.task.metric, -math.inf):
            with atomic(self._path) as draft:
                safetensors.torch.save_file(
                    self.network.state_dict(), draft, {"scores": json.dumps(scores | {"step": step})}
                )
        return {f"validation/{name}": score for name, score in scores.items()}

    def restore(self) -> dict[str, Any]:
        self.network.load_state_dict(safetensors.torch.load_file(self._path))
        return self._scores()

    def _scores(self) -> dict[str, Any]:
        if not self._path.exists():
            return {}
        with safetensors.safe_open(self._path, "pt") as file:
            return dict(json.loads(file.metadata()["scores"]))


def _train(run: Run, tuning: Tuning, best: Best, rows: Sequence[Row], every_epoch: bool) -> None:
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
