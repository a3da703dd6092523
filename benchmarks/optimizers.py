"""Held-out loss for the time spent: Muon, the masking rate and dropout, each against AdamW at its best rate.

    ERNIE_KIT_DATA=… python benchmarks/optimizers.py --out FOLDER

A 6 x 512 encoder from scratch on English Wikipedia. It needs a GPU. Finished runs in the folder are reused.
"""

import argparse
import os
from pathlib import Path

from timing import table

import ernie_kit


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--base", default="google-bert/bert-base-uncased")
    parser.add_argument("--steps", type=int, default=1000)
    options = parser.parse_args()
    rows = []
    corpus = Path(os.environ["ERNIE_KIT_DATA"], "en/wiki_featured")
    store = ernie_kit.prepare(corpus, options.out / "data", base=options.base).folder

    def loss(name: str, lr: float, keys: dict) -> float:
        sizes = {
            "base": options.base,
            "scratch": "small",
            "steps": options.steps,
            "batch_tokens": 32_768,
            "max_length": 128,
        }
        keys = keys | {"runtime.validate_every": options.steps, "runtime.micro_batch_tokens": 32_768}
        run = ernie_kit.pretrain("bert", store, options.out / f"{name} {lr}", lr=lr, overrides=keys, **sizes)
        rows.append([name, f"{lr:g}", f"{run.metrics[-1]['validation/basic']:.3f}", run.seconds])
        return run.metrics[-1]["validation/basic"]

    best = min((5e-4, 1e-3, 2e-3), key=lambda lr: loss("AdamW", lr, {}))
    loss("AdamW, 30% masked", best, {"masking.rate": 0.3})
    loss("AdamW, no dropout", best, {"training.dropout": 0})
    for lr in (7e-4, 1.4e-3):
        loss("Muon", lr, {"training.optimizer": "muon"})
    table(["Setting", "Peak rate", "Held-out loss", "Seconds"], rows)


if __name__ == "__main__":
    main()
