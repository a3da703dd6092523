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
    """Returns the batch of a step, counted from 0. The batch must depend on nothing but the step."""
    validate: Callable[[int], StepMetrics]
    """Returns the network's metrics on held-out data. Its argument is the number of steps done so far."""
    weights: Mapping[str, float]
    rates: Rates
    weight_decay: float
    clip: float
    seed: int
    micro_batch_tokens: int
    log_every: int
    validate_at: Container[int]
    """The steps, counted from 1, after which to validate. The last step is always validated."""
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
        restored_steps = checkpoints.restore()
        if restored_steps:
            log.info("Resuming after step %s.", f"{restored_steps:,}")
        gradients = Gradients(self.network, self.hardware, self.weights, self.micro_batch_tokens)
        initial_validation = {}
        if ranks.is_first:
            metrics.rewind(restored_steps)
            if not restored_steps:
                initial_validation = _named_as_initial(self.validate(0))

        # This counts the steps before the first one whose loss or gradient is not finite. It stays on the
        # device and is read only when logging, so the host can run ahead of a GPU.
        finite_steps = torch.tensor(restored_steps, device=self.hardware.device)
        throughput = Throughput()
        saved_at = time.monotonic()
        with (
            ThreadPoolExecutor(1) as batch_builder,
            deferred_signals() as signals,
            progress_bar("Training", steps, restored_steps, quiet=not ranks.is_first) as show_progress,
            torch.random.fork_rng([]),
        ):
            batches = map_ahead(batch_builder, self.batch_at, range(restored_steps, steps), ahead=4)
            for step in range(restored_steps + 1, steps + 1):
                batch = throughput.fetch(batches)
                figures = self.step(step - 1, batch, gradients, optimizer)
                is_finite = (figures["loss"] + figures["grad_norm"]).isfinite()
                finite_steps += (finite_steps == step - 1) & is_finite

                # If any rank has received a signal, all ranks stop after this step.
                local_signal = signals[0] if signals and step < steps else 0
                stop_signal = ranks.largest(local_signal)
                should_save = bool(stop_signal) or self._should_save(step, saved_at)
                should_validate = step == steps or step in self.validate_at
                should_log = step == 1 or step % self.log_every == 0 or should_validate or should_save

                if ranks.is_first and should_log:
                    record = self._training_record(step, figures, throughput) | batch.shares
                    self._require_finite(int(finite_steps), record)
                    if step == 1:
                        record |= initial_validation
                    if should_validate:
                        record |= self.validate(step)
                    self._require_finite(step, record)
                    metrics.write(record)
                    show_progress(step, _status(record, steps))
                    if should_save:
                        checkpoints.save(step)
                        saved_at = time.monotonic()
                    throughput = Throughput()
                if stop_signal:
                    ranks.wait()
                    raise Interrupted(step, stop_signal)
                show_progress(step)
        if ranks.is_first:
            checkpoints.keep_newest()

    def step(self, index: int, batch: Batch, gradients: Gradients, optimizer: Optimizer) -> dict[str, Tensor]:
        """Update the weights once, and return the losses and the gradient norm. `index` counts from 0."""
        seeds = np.random.default_rng([self.seed, index, 2, self.hardware.ranks.rank])
        torch.manual_seed(int(seeds.integers(2**62)))
        self.network.train()
        self.network.encoder.requires_grad_(index >= self.rates.head_steps)
        figures = gradients(batch)
        norm = torch.nn.utils.clip_grad_norm_(self.network.parameters(), self.clip)
        optimizer.step(self.rates.at(index))
        return figures | {"grad_norm": norm.to(self.hardware.device)}

    def _should_save(self, step: int, saved_at: float) -> bool:
        if step == self.rates.steps and self.save_last:
            return True
        if self.save_every:
            return step % self.save_every == 0
        return time.monotonic() > saved_at + SAVE_SECONDS

    def _training_record(
        self, step: int, figures: dict[str, Tensor], throughput: "Throughput"
    ) -> StepMetrics:
        record: StepMetrics = {"step": step}
        record |= {name: figure.item() for name, figure in figures.items()}
        record["lr"] = self.rates.at(step - 1)
        # Reading the figures waited for the GPU, so the time in this report includes the GPU's work.
        return record | throughput.report()

    def _require_finite(self, finite_steps: int, record: StepMetrics) -> None:
        if finite_steps < record["step"] or not all(map(math.isfinite, record.values())):
            step = min(finite_steps + 1, int(record["step"]))
            other = ", or resume with --set runtime.precision=fp32" if self.hardware.bf16 else ""
            raise InputError(
                f"The loss or its gradient is not finite at step {step:,}, so the run stopped and saved "
                f"nothing from there on. Start a new --out with a lower --lr than {self.rates.peak:g}{other}."
            )


class Throughput:
    """Measures the speed since the last logged step. The time of validation and checkpoints is left out."""

    def __init__(self) -> None:
        self._started = time.perf_counter()
        self._waited = 0.0
        self._tokens = 0

    def fetch(self, batches: Iterator[Batch]) -> Batch:
        requested_at = time.perf_counter()
        batch = next(batches)
        self._waited += time.perf_counter() - requested_at
        self._tokens += len(batch)
        return batch

    def report(self) -> StepMetrics:
        seconds = time.perf_counter() - self._started
        return {
            "seconds": seconds,
            "tokens_per_second": self._tokens / seconds,
            "data_wait": self._waited / seconds,
        }


def _named_as_initial(figures: StepMetrics) -> StepMetrics:
    return {f"before/{name.removeprefix('validation/')}": figure for name, figure in figures.items()}


def _status(record: StepMetrics, steps: int) -> str:
    return (
        f"step {record['step']:,}/{steps:,}, loss {record['loss']:.3f}, "
        f"{record['tokens_per_second']:,.0f} tokens/s, {record['data_wait']:.1%} waiting for data"
    )
