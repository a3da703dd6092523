"""How many steps each task leads in each stage: ERNIE 2.0's schedule (Sun et al. 2020), and its baselines."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise

import numpy as np

from kg.errors import InputError
from masking.spans import Ints

Steps = dict[str, int]


def apportion(total: int, weights: Sequence[float]) -> list[int]:
    """Whole shares that add up to `total`, each within one of its exact size."""
    sums = [0.0, *accumulate(weights)]
    return [end - start for start, end in pairwise(round(total * done / sums[-1]) for done in sums)]


def share_out(total: int, weights: Mapping[str, float]) -> Steps:
    return dict(zip(weights, apportion(total, list(weights.values())), strict=True))


def continual(
    total: int, weights: Mapping[str, float], replay: int | None, known: Sequence[str] = ()
) -> list[Steps]:
    """A stage for each new task, in which every earlier one, and each `known` one, gets `replay` steps.

    Of T tasks, the kth gets `N - (T - k)·replay` in its own stage, and so its budget N in all. By default
    `replay` is `N / (T + 1)`, which is the paper's 10,000 of 50,000 for its four tasks.
    """
    new = {name: weight for name, weight in weights.items() if name not in known}
    if replay is None:
        least = min(new.values()) / sum(new.values())
        replay = int(total * least / (len(weights) + 1 + len(known)) + 1e-9)
        replay = max(replay, int(bool(known) and total * least > len(weights) * len(new)))
    budgets = share_out(total - replay * len(known) * len(new), new)
    stages = []
    earlier = list(known)
    for later, (name, budget) in zip(reversed(range(len(new))), budgets.items(), strict=True):
        if replay and budget <= later * replay:
            raise InputError(
                f"schedule.replay = {replay:,} leaves {name} no step in its own stage. "
                "Lower it, or raise --steps."
            )
        stages.append(dict.fromkeys(earlier, replay) | {name: budget - later * replay})
        earlier.append(name)
    return stages


def interleave(counts: Sequence[int]) -> Ints:
    """Whose turn each step is, with each one's steps spread evenly."""
    times = np.concatenate([(np.arange(count) + 0.5) / max(count, 1) for count in counts])
    return np.repeat(np.arange(len(counts)), counts)[np.argsort(times, kind="stable")]
