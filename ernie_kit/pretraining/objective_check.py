"""The contract test for an objective, yours or ours."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ernie_kit import sample
from ernie_kit.config import Paths
from ernie_kit.pretraining.batches import build_batch
from ernie_kit.pretraining.dry_run import make_plan


def check_objective(
    name: str, corpus: Paths = sample.CORPUS, overrides: Mapping[str, Any] | None = None, **options: Any
) -> None:
    """Raise AssertionError unless the objective, named as in a recipe, keeps what the loop relies on."""
    settings = {"objectives": {"nsp": 0, name: 1}, "runtime.device": "cpu", **(overrides or {})}
    options = {"scratch": "tiny", "steps": 10, "batch_tokens": 512, "max_length": 128} | options
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        plan = make_plan(
            "ernie-1", corpus, Path(folder, "run"), Path(folder, "data"), None, settings, options
        )
        network = plan.network(Path(folder))[0].eval()
        objective = plan.schedule.objectives[name]
        rows = plan.rows_at(0)
        before = np.stack([rows.ids, rows.marks])
        batch, again = (build_batch(rows, {name: objective}, np.random.default_rng(0)) for _ in range(2))
    targets = batch.targets[name]
    feed = batch.feed

    assert np.array_equal(before, np.stack([rows.ids, rows.marks])), "it changed the rows that it was given"
    repeated = (again.feed.ids, feed.ids), (again.targets[name].labels, targets.labels)
    assert all(np.array_equal(*pair) for pair in repeated), "it uses randomness other than `rng`"
    assert objective.rearranges or np.array_equal(feed.lengths, rows.lengths), "it must set `rearranges`"
    assert feed.lengths.max() <= plan.setting.max_length, "a row is longer than `max_length`"
    assert feed.segments.max() < max(objective.segments, 1), "it uses more segments than `segments` says"
    assert len(targets) == len(targets.labels) > 0, "it needs a label for each target, and some targets"
    inside = np.concatenate([[-1], targets.positions, [len(feed)]])
    assert (np.diff(inside) > 0).all(), "the targets' positions must rise, and lie in the rows"

    whole = batch.summed_losses(network)[name]
    parts = torch.stack([part.summed_losses(network)[name] for part in batch.split(len(feed.lengths))]).sum()
    assert whole.isfinite() and torch.isclose(whole, parts, rtol=1e-3), "its loss must be a sum over targets"
    whole.backward()
    gradient = network.token_embeddings.weight.grad
    assert gradient is not None and gradient.any(), "its loss does not reach the encoder"
