"""Scores over seeds, set against the control's."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import stats


def summarise(scores: Sequence[float], control: Sequence[float] | None) -> dict[str, Any]:
    """The mean and standard deviation, and the difference from the control with Welch's 95% interval."""
    summary: dict[str, Any] = {
        "scores": list(scores),
        "mean": float(np.mean(scores)),
        "spread": float(np.std(scores, ddof=1)) if len(scores) > 1 else None,
    }
    if control is None:
        return summary
    difference = summary["mean"] - float(np.mean(control))
    if len({*scores}) == len({*control}) == 1:  # One seed, or a file too small to tell seeds apart.
        return summary | {"difference": difference, "interval": None, "verdict": "cannot tell"}
    variances = [float(np.var(own, ddof=1)) / len(own) for own in (scores, control)]
    freedom = sum(variances) ** 2 / sum(
        v**2 / (len(own) - 1) for v, own in zip(variances, (scores, control), strict=True)
    )
    margin = float(stats.t.ppf(0.975, freedom)) * math.sqrt(sum(variances))
    verdict = "noise" if abs(difference) <= margin else "better" if difference > 0 else "worse"
    return summary | {
        "difference": difference,
        "interval": [difference - margin, difference + margin],
        "verdict": verdict,
    }
