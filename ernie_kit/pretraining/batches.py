"""From a step's rows to its batch."""

from collections.abc import Mapping

from numpy.random import Generator

from ernie_kit.engine.batches import Batch
from ernie_kit.objectives.contract import Objective
from ernie_kit.objectives.rows import Rows


def build_batch(rows: Rows, objectives: Mapping[str, Objective], rng: Generator, task: int = 0) -> Batch:
    """Each objective changes the rows in turn, and gives its targets. One that rearranges them goes first."""
    built = {}
    for name in sorted(objectives, key=lambda name: not objectives[name].rearranges):
        rows, built[name] = objectives[name].build(rows, rng)
    targets = {name: built[name] for name in objectives}
    text_tokens = max(len(rows.text), 1)
    shares = {key: count / text_tokens for name in targets for key, count in targets[name].tally.items()}
    return Batch(rows.feed(task), targets, objectives, shares)
