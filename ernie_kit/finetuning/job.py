"""A fine-tuning run: from a model and a task's file to a model that predicts."""

import json
import math
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ernie_kit.engine.batches import Batch
from ernie_kit.engine.checkpoints import remove_checkpoints
from ernie_kit.engine.job import Job
from ernie_kit.engine.loop import Loop
from ernie_kit.engine.metrics import StepMetrics
from ernie_kit.engine.optimizer import Rates
from ernie_kit.finetuning import defaults, overlap
from ernie_kit.finetuning.best_epoch import BestEpoch
from ernie_kit.finetuning.examples import Example
from ernie_kit.finetuning.files.opening import files_of
from ernie_kit.finetuning.heads import add_heads, save_tuned
from ernie_kit.finetuning.packed_rows import PackedRows
from ernie_kit.finetuning.run import FinetuningRun
from ernie_kit.finetuning.settings import FinetuningSettings
from ernie_kit.finetuning.task_setup import fit_task
from ernie_kit.finetuning.tasks.catalogue import task_class
from ernie_kit.finetuning.tasks.task import Task
from ernie_kit.folders import atomic, digest
from ernie_kit.model.feed import NO_ENTITY
from ernie_kit.model.pretrained import Base
from ernie_kit.progress import log
from ernie_kit.reports.model_card import write_card
from kg.errors import InputError

SCORED_WITHOUT_DEV = 1000
"""With no held-out rows, about this many training rows are scored."""

GENERATED_SHARE = 0.3
"""About this share of a `generate` row is its target. Each target token keeps a row of logits in memory."""


class Finetuning(Job):
    usage = "list(ernie_kit.load(folder).predict(texts))"
    """For the model card."""

    def __init__(
        self, run: FinetuningRun, task: str, base: Base, files: dict[str, Path], settings: FinetuningSettings
    ) -> None:
        """This reads and checks the `train` and `dev` files, before anything is written."""
        super().__init__(run, settings.runtime)
        self.run = run
        self.base = base
        self.settings = settings
        self._files = files
        self._has_held_out_rows = "dev" in files or bool(settings.dev_every)
        self.network, self._untrained = base.load()
        self.task, self._examples = self._read_training_file(task)
        self._scored = self._take_scored_examples()
        self.task.check(self._scored)
        self._hashes = overlap.row_hashes(self._examples)
        self._seen = overlap.find_seen(self._scored, self._hashes) & self._has_held_out_rows
        if not run.is_started and not settings.allow_overlap:
            remedy = f", or leave out {'--dev' if 'dev' in files else 'dev_every'}"
            overlap.refuse_training_rows(self._seen, files.get("dev", "the held-out part"), remedy)

        self._deciding_settings = settings.model_dump(exclude={"runtime", "allow_overlap", "corpus"})
        self._deciding_settings |= {"task": task, "segmenters": self.task.config.segmenters}
        self._fingerprints = {"model": base.fingerprint} | base.featurizer_fingerprints
        self._fingerprints |= {f"{name} file": digest(*files_of(file)) for name, file in files.items()}

    def require_same_run(self) -> None:
        self.run.require_same(self._fingerprints, self._deciding_settings)

    def set_up(self) -> Loop:
        rows = self._training_rows()
        self._examples.clear()  # Their texts take more memory than their rows.
        if not len(rows):
            raise InputError(f"No row of {self._files['train']} can be trained on.")
        first_start = self.run.config if self.run.is_started else {}
        self.settings = defaults.resolve(self.settings, self.network.shape, self.task, len(rows), first_start)
        if not self.run.is_started:
            manifest = {"inputs": self._fingerprints, "settings": self._deciding_settings}
            self.run.start(self.settings.model_dump(), manifest)
        if self.hardware.ranks.is_first:
            overlap.save_hashes(self.run.folder, self._hashes)
        self._add_heads()
        return self._loop(rows)

    def tracked_settings(self) -> dict[str, Any]:
        return self.settings.model_dump(include={"epochs", "lr"})

    def save_results(self, model_folder: Path) -> None:
        scores = self._save_model(model_folder) | {"scored_on": "dev" if self._has_held_out_rows else "train"}
        with atomic(self.run.scores_file) as draft:
            draft.write_text(json.dumps(scores, indent=2))
        facts = {
            "Task": self._deciding_settings["task"],
            "Labels": ", ".join(self.task.config.labels) or "none",
            "Training": f"{len(self._hashes):,} rows",
        }
        write_card(model_folder, self.network.shape, self.base, facts, self.usage, self.run.held_out_scores())

    def finish(self) -> None:
        self.run.write_report()
        remove_checkpoints(self.run.checkpoint_folder)

    def _read_training_file(self, task: str) -> tuple[Task, list[Example]]:
        if task_class(task).causal and (obstacle := self.network.causal_obstacle()):
            raise InputError(
                f"{task} must hide the later tokens of a target, but this {self.base.shape.model_type} model "
                f"{obstacle}. Choose another base. docs/bases.md lists them."
            )
        # Only the built-in segmenters carry over from the first start, since a folder must not run code.
        first_segmenters = self.run.manifest["settings"].get("segmenters", []) if self.run.is_started else []
        default_segmenters = [name for name in first_segmenters if ":" not in name] or defaults.SEGMENTERS
        return fit_task(task, self.base, self._files["train"], self.settings, default_segmenters)

    def _training_rows(self) -> PackedRows:
        return PackedRows(rows for _, rows in self.task.row_groups(self._examples, labelled=True))

    def _validation(self) -> Callable[[int], StepMetrics]:
        best_file = self.run.checkpoint_folder / "best.safetensors"
        self._best = BestEpoch(best_file, self.network, self.task, self.hardware, self._scored, self._seen)
        return self._best.validate

    def _save_model(self, folder: Path) -> dict[str, Any]:
        """Save the best epoch, and return its scores with its `step`."""
        scores = self._best.restore()
        save_tuned(self.network, self.task, self.base, folder)
        return scores

    def _take_scored_examples(self) -> list[Example]:
        """The dev file's examples, or those that `dev_every` takes out of training, or else a sample."""
        if "dev" in self._files:
            return self.task.read(self._files["dev"], self.settings.file_options(training=False))
        if every := self.settings.dev_every:
            held_out = self._examples[::every]
            del self._examples[::every]
            return held_out
        return self._examples[:: math.ceil(len(self._examples) / SCORED_WITHOUT_DEV)]

    def _add_heads(self) -> None:
        for part in sorted(self.network.parts_in_use(self.task.parts) & set(self._untrained)):
            log.info("The model has no trained %s, so that starts at random.", part.replace("_", " "))
        with torch.random.fork_rng([]):
            torch.manual_seed(self.settings.seed)
            self.network = add_heads(self.network, self.task)
        if self.settings.dropout is not None:
            self.network.encoder.set_dropout(self.settings.dropout)

    def _loop(self, rows: PackedRows) -> Loop:
        settings = self.settings
        runtime = settings.runtime
        assert settings.batch_size and settings.epochs and settings.lr is not None
        steps_per_epoch = math.ceil(len(rows) / settings.batch_size)
        steps = steps_per_epoch * settings.epochs
        log.info(
            "Plan: %d epochs of %s rows, %d a step, peak rate %g, on %s",
            settings.epochs,
            f"{len(rows):,}",
            settings.batch_size,
            settings.lr,
            self.hardware,
        )
        target_share = GENERATED_SHARE if self.task.causal else 0
        micro_batch_tokens = self.hardware.fit(
            self.network, runtime, target_share, self.task.config.max_length
        )
        if self.hardware.is_cpu:
            micro_batch_tokens = runtime.micro_batch_tokens or defaults.cpu_micro_batch_tokens(rows.longest)
        validate_every = runtime.validate_every or steps_per_epoch
        return Loop(
            network=self.network,
            hardware=self.hardware,
            batch_at=self._batches(rows, settings.batch_size, steps_per_epoch),
            validate=self._validation(),
            weights=self.task.loss_weights,
            rates=Rates(settings.lr, steps, settings.warmup),
            weight_decay=settings.weight_decay,
            clip=settings.clip,
            seed=settings.seed,
            micro_batch_tokens=micro_batch_tokens,
            log_every=runtime.log_every,
            validate_at=range(0, steps, validate_every) if self._has_held_out_rows else (),
            save_every=runtime.save_every,
            save_last=False,
            head_boost=settings.head_boost,
        )

    def _batches(self, rows: PackedRows, size: int, steps_per_epoch: int) -> Callable[[int], Batch]:
        """The function that gives each step's batch."""
        seed = self.settings.seed
        order_of = lru_cache(2)(lambda epoch: np.random.default_rng([seed, epoch, 1]).permutation(len(rows)))

        def batch_at(step: int) -> Batch:
            epoch, index = divmod(step, steps_per_epoch)
            chosen = [rows[row] for row in order_of(epoch)[index * size : (index + 1) * size].tolist()]
            batch = self.task.batch(sorted(chosen, key=lambda row: -len(row.tokens)))
            dropped = np.random.default_rng([seed, step, 3]).random(len(batch)) < self.settings.entity_dropout
            assert batch.feed.entities is not None
            return batch.with_entities(np.where(dropped, NO_ENTITY, batch.feed.entities))

        return batch_at
