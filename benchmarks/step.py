"""The time of a GPU's training step on batches that are built already, and the kernels that it goes to.

ERNIE_KIT_DATA=… python benchmarks/step.py [--base FOLDER]
"""

import argparse
import tempfile
from itertools import cycle
from pathlib import Path

import torch
from timing import seconds_per_call, table
from variants import DATA, KNOWLEDGE

import ernie_kit
from ernie_kit.engine.optimizer import Optimizer
from ernie_kit.engine.step import Gradients
from ernie_kit.pretraining.dry_run import make_plan

TOKENS = 65_536
STEPS = 14
PROFILED = 2


def measure(variant: str, keys: dict, base: str, folder: Path) -> None:
    options = {"base": base, "batch_tokens": TOKENS, "steps": 100}
    plan = make_plan(variant, folder / "data", folder / "none", folder, None, keys, options)
    network = plan.network(folder)[0].train()
    micro_batch_tokens = plan.hardware.fit(network, plan.recipe.runtime, 0.15, 512)
    gradients = Gradients(network, plan.hardware, plan.recipe.objectives, micro_batch_tokens)
    optimizer = Optimizer(network, 0.01)
    batches = cycle([plan.batch_at(step) for step in range(STEPS)])

    def step() -> None:
        gradients(next(batches))
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
        optimizer.step(1e-5)

    seconds = seconds_per_call(step, STEPS, warmup=STEPS // 2)
    print(f"{variant} on {plan.hardware}: {1000 * seconds:.1f} ms, {TOKENS / seconds:,.0f} tokens/s")
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        seconds_per_call(step, PROFILED, warmup=0)
    kernels = sorted(profile.key_averages(), key=lambda kernel: -kernel.device_time_total)[:20]
    table(
        ["Kernel", "ms"],
        ([kernel.key[:70], kernel.device_time_total / 1000 / PROFILED] for kernel in kernels),
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--base", default="google-bert/bert-base-uncased")
    base = parser.parse_args().base
    if not torch.cuda.is_available():
        parser.error("it needs a GPU")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        ernie_kit.train_graph(KNOWLEDGE["graph"], folder / "vectors", epochs=4)
        ernie_kit.prepare(
            sorted((DATA / "en/wiki_featured").iterdir())[:3], folder / "data", base=base, **KNOWLEDGE
        )
        measure("ernie-1", {"objectives.nsp": 0}, base, folder)
        measure("ernie-thu", {"fusion.vectors": folder / "vectors"}, base, folder)
        measure("ernie-2", {"schedule.kind": "multitask"}, base, folder)


if __name__ == "__main__":
    main()
