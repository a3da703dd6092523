"""The one training loop. It knows no objective by name."""

import math
import time
from collections.abc import Callable, Container, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ernie_kit.engine.batches import Batch
from ernie_kit.engine.checkpoints import Checkpoints
from ernie_kit.engine.hardware import Hardware
from ernie_kit.engine.metrics import MetricsLog, StepMetrics
from ernie_kit.engine.optimizer import Optimizer, Rates
from ernie_kit.engine.signals import Interrupted, deferred_signals
from ernie_kit.engine.step import Gradients
from ernie_kit.model.network import Network
from ernie_kit.parallel import map_ahead
from ernie_kit.progress import log, progress_bar
from kg.errors import InputError

SAVE_SECONDS = 600
"""The time between checkpoints, unless `save_every` counts steps."""


@dataclass(frozen=True, kw_only=True)
class Loop:
    network: Network
    hardware: Hardware
    batch_at: Callable[[int], Batch]
    """A pure function of the step, counted from 0."""
    validate: Callable[[int], StepMetrics]
    """Held-out figures of the network as it stands after that many steps."""
    weights: Mapping[str, float]
    rates: Rates
    weight_decay: float
    clip: float
    seed: int
    micro_batch_tokens: int
    log_every: int
    validate_at: Container[int]
    """The steps, counted from 1, after which to validate. The last always is."""
    save_every: int | None
    save_last: bool = True
    muon: bool = False
    head_boost: float = 1.0

    def run(self, folder: Path, metrics: MetricsLog) -> None:
        """Train to the last step, from the newest checkpoint in `folder` if it has one."""
        steps = self.rates.steps
        ranks = self.hardware.ranks
        optimizer = Optimizer(self.network, self.weight_decay, self.muon, self.head_boost)
        checkpoints = Checkpoints(folder, self.network, optimizer)
        if first := checkpoints.restore():
            log.info("Resuming after step %s.", f"{first:,}")
        gradients = Gradients(self.network, self.hardware, self.weights, self.micro_batch_tokens)
        opening = {}
        if ranks.is_first:
            metrics.rewind(first)
            opening = {} if first else _as_before(self.validate(0))

        # The counter stays on the device and is read only when logging, so the host can run ahead of a GPU.
        sound_steps = torch.tensor(first, device=self.hardware.device)
        pace = Pace()
        saved_at = time.monotonic()
        with (
            ThreadPoolExecutor(1) as builder,
            deferred_signals() as signals,
            progress_bar("Training", steps, first, quiet=not ranks.is_first) as show,
            torch.random.fork_rng([]),
        ):
            batches = map_ahead(builder, self.batch_at, range(first, steps), ahead=4)
            for step in range(first + 1, steps + 1):
                batch = pace.fetch(batches)
                figures = self.step(step - 1, batch, gradients, optimizer)
                sound_steps += (sound_steps == step - 1) & (figures["loss"] + figures["grad_norm"]).isfinite()

                stop = ranks.largest(signals[0] if signals and step < steps else 0)
                overdue = (
                    step % self.save_every == 0
                    if self.save_every
                    else time.monotonic() > saved_at + SAVE_SECONDS
                )
                validate = step == steps or step in self.validate_at
                if ranks.is_first and (
                    step == 1 or step % self.log_every == 0 or validate or overdue or stop
                ):
                    record = {"step": step} | {name: figure.item() for name, figure in figures.items()}
                    record |= {"lr": self.rates.at(step - 1)} | pace.report() | batch.shares
                    self._require_finite(int(sound_steps), record)
                    record |= (opening if step == 1 else {}) | (self.validate(step) if validate else {})
                    self._require_finite(step, record)
                    metrics.write(record)
                    show(step, _status(record, steps))
                    if overdue or stop or (step == steps and self.save_last):
                        checkpoints.save(step)
                        saved_at = time.monotonic()
                    pace = Pace()
                if stop:
                    ranks.wait()
                    raise Interrupted(step, stop)
                show(step)
        if ranks.is_first:
            checkpoints.keep_newest()

    def step(self, index: int, batch: Batch, gradients: Gradients, optimizer: Optimizer) -> dict[str, Tensor]:
        seeds = np.random.default_rng([self.seed, index, 2, self.hardware.ranks.rank])
        torch.manual_seed(int(seeds.integers(2**62)))
        self.network.train()
        self.network.encoder.requires_grad_(index >= self.rates.head_steps)
        figures = gradients(batch)
        norm = torch.nn.utils.clip_grad_norm_(self.network.parameters(), self.clip)
        optimizer.step(self.rates.at(index))
        return figures | {"grad_norm": norm.to(self.hardware.device)}

    def _require_finite(self, sound_steps: int, record: StepMetrics) -> None:
        if sound_steps < record["step"] or not all(map(math.isfinite, record.values())):
            step = min(sound_steps + 1, int(record["step"]))
            other = ", or resume with --set runtime.precision=fp32" if self.hardware.bf16 else ""
            raise InputError(
                f"The loss or its gradient is not finite at step {step:,}, so the run stopped and saved "
                f"nothing from there on. Start a new --out with a lower --lr than {self.rates.peak:g}{other}."
            )


class Pace:
    """Speed since the last logged step. Validation and checkpoints fall between two of these."""

    def __init__(self) -> None:
        self._started = time.perf_counter()
        self._waited = 0.0
        self._tokens = 0

    def fetch(self, batches: Iterator[Batch]) -> Batch:
        asked = time.perf_counter()
        batch = next(batches)
        self._waited += time.perf_counter() - asked
        self._tokens += len(batch)
        return batch

    def report(self) -> StepMetrics:
        seconds = time.perf_counter() - self._started
        return {
            "seconds": seconds,
            "tokens_per_second": self._tokens / seconds,
            "data_wait": self._waited / seconds,
        }


def _as_before(figures: StepMetrics) -> StepMetrics:
    return {f"before/{name.removeprefix('validation/')}": figure for name, figure in figures.items()}


def _status(record: StepMetrics, steps: int) -> str:
    return (
        f"step {record['step']:,}/{steps:,}, loss {record['loss']:.3f}, "
        f"{record['tokens_per_second']:,.0f} tokens/s, {record['data_wait']:.1%} waiting for data"
    )
