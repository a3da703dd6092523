"""ERNIE 2.0's three schedules at equal steps: each task's held-out accuracy at the end, and what it forgot.

    ERNIE_KIT_DATA=… python benchmarks/schedules.py --base MODEL --out FOLDER

Finished runs in the folder are reused.
"""

import argparse
import json
import os
from pathlib import Path

from timing import table

import ernie_kit

KINDS = ("continual", "sequential", "multitask")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--base", required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--steps", type=int, default=700)
    parser.add_argument("--batch-tokens", type=int, default=1024)
    parser.add_argument("--kinds", nargs="+", default=KINDS)
    options = parser.parse_args()
    columns = {}
    corpus = Path(os.environ["ERNIE_KIT_DATA"], "en/wiki_featured")
    store = ernie_kit.prepare(corpus, options.out / "data", base=options.base).folder
    sizes = {
        "base": options.base,
        "steps": options.steps,
        "batch_tokens": options.batch_tokens,
        "max_length": 160,
        "lr": 2e-4,
    }
    for kind in options.kinds:
        keys = {
            "schedule.kind": kind,
            "training.validation_tokens": 12_000,
            "runtime.validate_every": options.steps,
        }
        run = ernie_kit.pretrain("ernie-2", store, options.out / kind, overrides=keys, **sizes)
        tasks = json.loads(run.forgetting_file.read_bytes())["tasks"] if run.forgetting_file.exists() else {}
        last = run.metrics[-1]
        names = [key.removeprefix("accuracy/") for key in last if key.startswith("accuracy/")]
        columns["majority"] = [f"{100 * last[f'majority/{name}']:.1f}" for name in names]
        columns[kind] = [
            f"{100 * last[f'accuracy/{name}']:.1f}"
            + (f" ({100 * tasks[name]['forgotten']:.1f})" if name in tasks else "")
            for name in names
        ]
    table(["Task", *columns], zip(names, *columns.values(), strict=True))


if __name__ == "__main__":
    main()
