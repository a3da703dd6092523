"""How many steps each task leads in each stage: ERNIE 2.0's schedule (Sun et al. 2020), and its baselines."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise

import numpy as np

from kg.errors import InputError
from masking.spans import Ints

Steps = dict[str, int]


def apportion(total: int, weights: Sequence[float]) -> list[int]:
    """Split `total` by the `weights` into integers that add up to it. Each is within 1 of its exact share."""
    sums = [0.0, *accumulate(weights)]
    bounds = [round(total * partial_sum / sums[-1]) for partial_sum in sums]
    return [end - start for start, end in pairwise(bounds)]


def share_out(total: int, weights: Mapping[str, float]) -> Steps:
    return dict(zip(weights, apportion(total, list(weights.values())), strict=True))


def continual(
    total: int, weights: Mapping[str, float], replay: int | None, known: Sequence[str] = ()
) -> list[Steps]:
    """Make a stage for each new task. In it, each earlier or `known` task gets `replay` steps.

    With T tasks, task k gets `N - (T - k)·replay` steps in the stage that introduces it, so it gets its
    budget of N steps in all. By default `replay` is `N / (T + 1)`, which gives the paper's 10,000 of
    50,000 steps for its four tasks.
    """
    new = {name: weight for name, weight in weights.items() if name not in known}
    if replay is None:
        smallest_share = min(new.values()) / sum(new.values())
        replay = int(total * smallest_share / (len(weights) + 1 + len(known)) + 1e-9)
        if known and total * smallest_share > len(weights) * len(new):
            replay = max(replay, 1)
    budgets = share_out(total - replay * len(known) * len(new), new)
    stages = []
    earlier = list(known)
    for later_stages, (name, budget) in zip(reversed(range(len(new))), budgets.items(), strict=True):
        if replay and budget <= later_stages * replay:
            raise InputError(
                f"schedule.replay = {replay:,} leaves {name} no step in its own stage. "
                "Lower it, or raise --steps."
            )
        stages.append(dict.fromkeys(earlier, replay) | {name: budget - later_stages * replay})
        earlier.append(name)
    return stages


def interleave(counts: Sequence[int]) -> Ints:
    """Return the index of the task that leads each step. Each task's steps are spread evenly."""
    times = np.concatenate([(np.arange(count) + 0.5) / max(count, 1) for count in counts])
    return np.repeat(np.arange(len(counts)), counts)[np.argsort(times, kind="stable")]
