"""`demo`: the main job, on the built-in sample."""

from ernie_kit import sample
from ernie_kit.config import PathLike
from ernie_kit.pretraining.job import pretrain
from ernie_kit.pretraining.run import PretrainingRun


def demo(out: PathLike = "demo-run") -> PretrainingRun:
    """Train a tiny `ernie-1` from scratch on the sample, with a vocabulary learned from it."""
    return pretrain(
        "ernie-1",
        sample.CORPUS,
        out,
        names=sample.NAMES,
        scratch="tiny",
        steps=300,
        batch_tokens=1024,
        overrides={"corpus.holdout": 0.1, "runtime.log_every": 50},
    )
