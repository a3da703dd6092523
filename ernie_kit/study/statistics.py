"""A variant's scores over several seeds, compared with the control's scores."""

import warnings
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
    summary["difference"] = summary["mean"] - float(np.mean(control))
    if len(set(scores)) == len(set(control)) == 1:
        # There is no variance: there is one seed, or the file is so small that all seeds score the same.
        return summary | {"interval": None, "verdict": "cannot tell"}
    low, high = _welch_interval(scores, control)
    return summary | {"interval": [low, high], "verdict": _verdict(low, high)}


def _welch_interval(scores: Sequence[float], control: Sequence[float]) -> tuple[float, float]:
    # SciPy warns of lost precision if one side's scores are all equal. The interval is still correct.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Precision loss", RuntimeWarning)
        interval = stats.ttest_ind(scores, control, equal_var=False).confidence_interval(0.95)
    return float(interval.low), float(interval.high)


def _verdict(low: float, high: float) -> str:
    if low > 0:
        return "better"
    if high < 0:
        return "worse"
    return "noise"
