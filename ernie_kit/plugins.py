"""Loading objectives, segmenters and linkers, each by its entry point's name or as `module:object`."""

from importlib.metadata import entry_points
from typing import Any

from masking.plugins import resolve


def objective_class(name: str) -> Any:
    return resolve(name, entry_points(group="ernie_kit.objectives"), "objective")


def segmenter_class(name: str) -> Any:
    return resolve(name, entry_points(group="ernie_kit.segmenters"), "segmenter")


def linker_class(name: str) -> Any:
    return resolve(name, entry_points(group="ernie_kit.linkers"), "linker")
