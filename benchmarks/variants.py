"""Each variant's loop beside `ernie-1`'s, Tsinghua ERNIE beside its padded form, and building batches.

    ERNIE_KIT_DATA=… python benchmarks/variants.py [--base FOLDER] [--steps N]

A step's cost does not depend on the vectors' values, so the graph is embedded for one epoch.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from timing import GPU, paragraphs, seconds_per_call, table, trained_speed
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

import ernie_kit
from ernie_kit.engine.batches import Batch
from ernie_kit.pretraining.batches import build_batch
from ernie_kit.pretraining.dry_run import make_plan

sys.path.append(str(Path(__file__).parents[1] / "tests/references"))
from padded_ernie import PaddedErnie, released_weights

DATA = Path(os.environ["ERNIE_KIT_DATA"])
KNOWLEDGE = {
    name: DATA / f"en/wikidata/{file}.tsv.gz"
    for name, file in [("graph", "triples"), ("names", "names"), ("titles", "titles")]
}
RUNS = {
    "ernie-1": ("ernie-1", {}),
    "bert": ("bert", {}),
    "ernie-thu": ("ernie-thu", {}),
    "ernie-2, all tasks at once": ("ernie-2", {"schedule.kind": "multitask"}),
    "ernie-1, relative positions": ("ernie-1", {"model.relative_positions": True}),
}


def padded_speed(plan, steps: int) -> float:
    """The transcription on the same batches, shuffled and padded 8 rows at a time, or 128 on a GPU."""
    hardware = plan.hardware
    shape = plan.shape
    layers = plan.shape.fusion.layers
    device = hardware.device
    width = shape.fusion.width
    weights = released_weights(
        layers, shape.hidden_size, shape.intermediate_size, shape.vocab_size, width, spread=0.02
    )
    weights = {name: tensor.to(device).requires_grad_() for name, tensor in weights.items()}
    model = PaddedErnie(weights, layers, shape.num_attention_heads, 0.1)
    table = torch.randn(100_000, width, device=device)
    optimizer = torch.optim.AdamW(weights.values(), 1e-5, fused=True)
    batches = list(map(plan.batch_at, range(steps + 1)))

    def padded(batch: Batch) -> list[list[torch.Tensor]]:
        feed = batch.feed
        labels = np.full((2, len(batch)), -100)
        for row, name in enumerate(("mlm", "dea")):
            labels[row, batch.targets[name].positions] = batch.targets[name].labels
        columns = torch.tensor(
            np.stack([feed.ids, feed.segments, np.ones(len(feed), int), feed.entities + 1, *labels + 100], 1)
        )
        rows = columns.split(feed.lengths.tolist())
        return [
            pad_sequence([rows[i] for i in part], batch_first=True).to(device).unbind(2)
            for part in torch.randperm(len(rows)).split(128 if GPU else 8)
        ]

    inputs = iter([(padded(batch), table[batch.targets["dea"].candidates]) for batch in batches])

    def step() -> None:
        parts, candidates = next(inputs)
        for ids, segments, filled, entities, tokens, linked in parts:
            with torch.autocast(device.type, torch.bfloat16, enabled=hardware.bf16):
                present = (entities > 0).float()
                states, _ = model.encode(
                    ids, segments, filled.float(), table[entities] * present[..., None], present
                )
                *each, sentences = model.logits(states, candidates)
                losses = [
                    functional.cross_entropy(a.flatten(0, 1), b.flatten() - 100, reduction="sum")
                    for a, b in zip(each, (tokens, linked), strict=True)
                ]
            (sum(losses) + sentences.logsumexp(1).sum()).backward()
        torch.nn.utils.clip_grad_norm_(weights.values(), 1.0)
        optimizer.step()
        optimizer.zero_grad()

    return np.mean([len(batch) for batch in batches[1:]]) / seconds_per_call(step, steps)


def building_speeds(plan) -> dict[str, float]:
    """Tokens a second on one thread, for a step that each objective leads with its whole team."""
    speeds = {}
    for lead, team in plan.schedule.stages[-1].teams.items():
        build_batch(plan.rows_at(0), team, np.random.default_rng(0))
        started = time.perf_counter()
        tokens = sum(
            len(build_batch(plan.rows_at(step), team, np.random.default_rng(step))) for step in range(20)
        )
        speeds[lead] = tokens / (time.perf_counter() - started)
    return speeds


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--base", default="google-bert/bert-base-uncased")
    parser.add_argument("--steps", type=int, default=42 if GPU else 7)
    parser.add_argument("--parts", nargs="+", default=["loops", "padded", "batches"])
    options = parser.parse_args()
    sizes = {"base": options.base, "batch_tokens": 65_536 if GPU else 4096}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        corpus = sorted((DATA / "en/wiki_featured").iterdir())[:3]
        ernie_kit.train_graph(KNOWLEDGE["graph"], folder / "vectors", epochs=1)
        store = ernie_kit.prepare(corpus, folder / "data", base=options.base, **KNOWLEDGE).folder
        fused = {"fusion.vectors": folder / "vectors"}

        if "loops" in options.parts:
            rows = []
            for label, (variant, keys) in RUNS.items():
                keys = keys | (fused if variant == "ernie-thu" else {})
                speed, waiting = trained_speed(variant, store, options.steps, keys, **sizes)
                rows.append(
                    [label, speed, f"{speed / (rows[0][1] if rows else speed):.2f}x", f"{waiting:.1%}"]
                )
            table(["Variant", "Tokens/s", "Of ernie-1's", "Waiting for data"], rows)
        if "padded" in options.parts:
            text = folder / "paragraphs.jsonl"
            text.write_text("".join(json.dumps({"text": line}) + "\n" for line in paragraphs(corpus[:1])))
            short = ernie_kit.prepare(text, folder / "short", base=options.base, **KNOWLEDGE).folder
            ours = trained_speed("ernie-thu", short, options.steps, fused, **sizes)[0]
            theirs = padded_speed(
                make_plan("ernie-thu", short, folder / "none", folder, None, fused, sizes), 3 if GPU else 1
            )
            table(
                ["ernie-thu on paragraphs", "Padded transcription", "Lead"],
                [[ours, theirs, f"{ours / theirs:.1f}x"]],
            )
        if "batches" in options.parts:
            files = {
                "relevance": DATA / "zh/qbqtc/dev.jsonl.gz",
                "dialogues": DATA / "zh/kdconv/film/dev.json.gz",
            }
            keys = fused | {"schedule.kind": "multitask", "fusion.layers": "released"}
            keys |= {f"objectives.{name}": 1 for name in ("dea", "nsp", "weak-relevance")}
            plan = make_plan(
                "ernie-2",
                store,
                folder / "none",
                folder,
                None,
                keys,
                sizes | files | {"batch_tokens": 65_536},
            )
            table(["Lead objective", "Tokens/s built"], building_speeds(plan).items())


if __name__ == "__main__":
    main()
