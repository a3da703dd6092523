"""The layout of charts: where each point, tick and label goes, in the coordinates of the SVG image."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

LEFT = 52
RIGHT = 410
TOP = 10
BOTTOM = 190
MAX_POINTS = 200
MAX_LABEL_CHARACTERS = 20
Points = Sequence[tuple[float, float]]


@dataclass(frozen=True)
class Chart:
    title: str
    lines: dict[str, list[tuple[float, float]]]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    stage_ends: list[float]


def line_chart(
    title: str, series: Mapping[str, Points], stage_ends: Sequence[float] = (), last_step: float = 0
) -> Chart:
    """Lay out one line for each series of (step, value) points. `stage_ends` are the steps to mark."""
    lines = {name: _downsample(points) for name, points in series.items() if points}
    all_points = np.concatenate(list(lines.values()))
    last_step = max(last_step, all_points[:, 0].max(), 1)
    step_ticks = [step for step in _round_numbers(0, last_step) if step <= last_step and step % 1 == 0]
    value_ticks = _round_numbers(all_points[:, 1].min(), all_points[:, 1].max())

    def x(step: float) -> float:
        return round(float(np.interp(step, (0, last_step), (LEFT, RIGHT))), 1)

    def y(value: float) -> float:
        return round(float(np.interp(value, (value_ticks[0], value_ticks[-1]), (BOTTOM, TOP))), 1)

    return Chart(
        title=title,
        lines={name: [(x(step), y(value)) for step, value in points] for name, points in lines.items()},
        x_ticks=[(x(step), _tick_label(step)) for step in step_ticks],
        y_ticks=[(y(value), _tick_label(value)) for value in value_ticks],
        stage_ends=[x(step) for step in stage_ends],
    )


def _downsample(points: Points) -> NDArray[Any]:
    """Cut a long series into `MAX_POINTS` groups of neighbouring points, and return each group's mean."""
    groups = np.array_split(np.array(points, float), min(len(points), MAX_POINTS))
    return np.array([group.mean(0) for group in groups])


def _round_numbers(low: float, high: float) -> list[float]:
    """About five evenly spaced round numbers that cover the range from `low` to `high`."""
    least_spacing = max(high - low, abs(high) / 100, 1e-6) / 4
    power = 10 ** math.floor(math.log10(least_spacing))
    spacing = next(unit * power for unit in (1, 2, 5, 10) if unit * power >= least_spacing)
    first = math.floor(low / spacing)
    last = max(math.ceil(high / spacing), first + 1)
    return [round(multiple * spacing, 9) for multiple in range(first, last + 1)]


def _tick_label(value: float) -> str:
    for size, unit in ((1e6, "M"), (1e3, "k")):
        if value >= size:
            return f"{value / size:g}{unit}"
    return f"{value:g}"


def entity_map(names: Sequence[str], vectors: NDArray[Any]) -> list[tuple[float, float, str]]:
    """Place each entity in an image of 840 by 520, and return its x, its y and its label.

    A label is left empty if it would overlap the label of an earlier entity.
    """
    points = _principal_components(vectors)
    points = (points - points.min(0)) / np.ptp(points, axis=0).clip(1e-9)
    points = points * np.array([700, 490]) + 15
    dots: list[tuple[float, float, str]] = []
    label_boxes: list[tuple[float, float, float]] = []
    for name, (x, y) in zip(names, points.round(1).tolist(), strict=True):
        label = name[:MAX_LABEL_CHARACTERS]
        right = x + 6 + sum(6 if character.isascii() else 11 for character in label)
        has_room = all(
            abs(y - box_y) > 12 or right < box_left or x > box_right
            for box_left, box_right, box_y in label_boxes
        )
        if has_room:
            label_boxes.append((x, right, y))
        dots.append((x, y, label if has_room else ""))
    return dots


def _principal_components(vectors: NDArray[Any]) -> NDArray[Any]:
    """Scale the vectors to unit length, and project them on their first two principal axes."""
    directions = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
    # An extra row and column of zeros give two axes even if there is one vector, or one dimension.
    centred = np.pad(directions - directions.mean(0), ((0, 1), (0, 1)))
    _, _, axes = np.linalg.svd(centred, full_matrices=False)
    projected: NDArray[Any] = centred @ axes[:2].T
    return projected[:-1]
