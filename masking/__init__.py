"""Choosing the tokens to hide for masked language modelling. This package needs only NumPy.

A strategy is a function `(stream, rate, rng) -> selection`. `corrupt` turns a selection into the input of a
model.
"""

from masking.contract import check_strategy
from masking.corruption import corrupt
from masking.plugins import PluginError, load_strategy
from masking.spans import Spans
from masking.strategies import draw, mix
from masking.stream import Selection, Strategy, Stream

__all__ = [
    "PluginError",
    "Selection",
    "Spans",
    "Strategy",
    "Stream",
    "check_strategy",
    "corrupt",
    "draw",
    "load_strategy",
    "mix",
]
