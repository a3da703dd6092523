"""The cost of word-aligned attention in a training step, with the loop over words beside it.

    ERNIE_KIT_DATA=… python benchmarks/word_attention.py [--base FOLDER] [--segmenters jieba thulac snownlp]

`classify` needs only [CLS]'s output, and `tag` every token's, which is the layer's whole cost.
"""

import argparse
import os
import sys
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import torch
from timing import GPU, seconds_per_call, table

import ernie_kit
from ernie_kit.config import RuntimeConfig
from ernie_kit.engine.hardware import Hardware
from ernie_kit.engine.optimizer import Optimizer
from ernie_kit.engine.step import Gradients
from ernie_kit.finetuning.heads import add_heads
from ernie_kit.finetuning.settings import TaskConfig
from ernie_kit.finetuning.task_setup import make_task

sys.path.append(str(Path(__file__).parents[1] / "tests/references"))
from looped_word_attention import looped


def step_seconds(
    model, name: str, examples: list, segmenters: list[str], size: int, loop: bool = False
) -> float:
    config = TaskConfig(name=name, max_length=512, labels=["0", "1"], segmenters=segmenters)
    task = make_task(config, model.base, trusted=segmenters)
    rows = task.rows(
        [replace(example, gold=[] if name == "tag" else "0") for example in examples], labelled=True
    )
    rows = list({row.example: row for row in reversed(rows)}.values())
    batches = [
        task.batch(sorted(rows[at : at + size], key=lambda row: -len(row.tokens)))
        for at in range(0, len(rows), size)
    ]
    model.network.word_attention = None
    network = add_heads(model.network, task).train()
    hardware = Hardware.choose(RuntimeConfig())
    if loop:
        layer = network.word_attention
        layer.forward = lambda states, feed, wanted: looped(layer, states, feed)[wanted]
    gradients = Gradients(network, hardware, {"task": 1}, hardware.fit(network, RuntimeConfig(), 0, 512))
    optimizer = Optimizer(network, 0.01)
    turns = cycle(batches)

    def step() -> None:
        gradients(next(turns))
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
        optimizer.step(1e-6)

    return seconds_per_call(
        step, len(batches) * (3 if GPU and not loop else 1), 0 if loop else len(batches) if GPU else 1
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--base", default="google-bert/bert-base-chinese")
    parser.add_argument("--segmenters", nargs="+", default=["jieba", "thulac", "snownlp"])
    parser.add_argument("--no-loop", action="store_true")
    options = parser.parse_args()
    model = ernie_kit.load(options.base)
    (size, steps) = (32, 6) if GPU else (32, 2)
    file = Path(os.environ["ERNIE_KIT_DATA"], "zh/chnsenticorp/train.tsv.gz")
    reviews = make_task(TaskConfig(name="classify", max_length=512), model.base, ()).read(file)
    long = [review for review in reviews if len(review.text) > 560]
    rows = []
    for label, examples, count in (
        ("chnsenticorp", reviews, size),
        ("512 tokens", long * 4, size if GPU else 4),
    ):
        for name in ("classify", "tag"):
            plain, aligned = (
                step_seconds(model, name, examples[: count * steps], segmenters, count)
                for segmenters in ([], options.segmenters)
            )
            slow = (
                name == "tag"
                and not options.no_loop
                and step_seconds(model, name, examples[: count * steps], options.segmenters, count, True)
            )
            rows.append(
                [
                    label,
                    name,
                    1000 * plain,
                    1000 * aligned,
                    f"{aligned / plain:.2f}x",
                    f"{slow / plain:.1f}x" if slow else "",
                ]
            )
    table(["Text", "Task", "Plain step, ms", "With word attention", "Cost", "A loop's cost"], rows)


if __name__ == "__main__":
    main()
