"""How much each piece of evidence counts, in log odds. docs/linking.md says what the evidence is.

`benchmarks/fit_linker.py` writes `weights.json`. That file has two weights for each piece of evidence: one
for a list of proper names, and one for a terminology.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Feature = tuple[str, NDArray[Any]]
"""The name of a piece of evidence, and its value for each candidate."""
Weights = dict[str, float]

FITTED_WEIGHTS = Path(__file__).with_name("weights.json")


def weights_for(terminology: float, fitted: Mapping[str, Sequence[float]] | None = None) -> Weights:
    """The weights for a list that is a terminology to the given degree, from 0 to 1."""
    if fitted is None:
        fitted = json.loads(FITTED_WEIGHTS.read_bytes())
    return {key: proper + terminology * (term - proper) for key, (proper, term) in fitted.items()}


def weigh(features: Iterable[Feature], weights: Weights, size: int) -> Floats:
    """The weighted sum of the features of `size` candidates. Evidence that has no weight does not count."""
    odds = np.zeros(size)
    for key, values in features:
        odds += weights.get(key, 0.0) * values
    return odds
