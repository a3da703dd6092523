"""What the benchmarks share: clocks, real paragraphs, and tables."""

import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import torch

import ernie_kit
from ernie_kit.corpus.readers import read_documents

GPU = torch.cuda.is_available()


def now() -> float:
    if GPU:
        torch.cuda.synchronize()
    return time.perf_counter()


def seconds_per_call(function: Callable[[], object], calls: int, warmup: int = 1) -> float:
    for _ in range(warmup):
        function()
    started = now()
    for _ in range(calls):
        function()
    return (now() - started) / calls


def trained_speed(
    variant: str, corpus: Path, steps: int, keys: dict, warmup: int = 0, **options
) -> tuple[float, float]:
    """Tokens a second of `pretrain`'s loop after a warm-up, and the share of it spent waiting for data."""
    warmup = warmup or (14 if GPU else 1)
    keys = {"runtime.log_every": warmup, "training.validation_tokens": 0, "training.head_steps": 0} | keys
    with tempfile.TemporaryDirectory() as folder:
        run = ernie_kit.pretrain(variant, corpus, folder, steps=warmup + steps, overrides=keys, **options)
        timed = [record for record in run.metrics if record["step"] > warmup]
    # Each line covers as many steps of about equal size, so the harmonic mean is tokens over time.
    speed = len(timed) / sum(1 / record["tokens_per_second"] for record in timed)
    return speed, float(np.mean([record["data_wait"] for record in timed]))


def paragraphs(files: Iterable[Path]) -> list[str]:
    """Without the headings."""
    lines = (
        line for file in files for document in read_documents(file) for line in document.text.split("\n")
    )
    return [line for line in lines if len(line.split()) > 10]


def table(header: list[str], rows: Iterable[Iterable[object]]) -> None:
    def cell(value: object) -> str:
        return (
            f"{value:,.0f}"
            if isinstance(value, float) and value >= 100
            else f"{value:.3g}"
            if isinstance(value, float)
            else str(value)
        )

    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(cell, row))} |", flush=True)
    print()
