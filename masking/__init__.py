"""Which tokens to hide. NumPy only.

A strategy is a function `(stream, rate, rng) -> selection`; `corrupt` makes a model's input of that.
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
