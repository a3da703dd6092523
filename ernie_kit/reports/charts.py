"""Where the marks of a chart go, in the units of its SVG."""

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
MOST_POINTS = 200
Points = Sequence[tuple[float, float]]


@dataclass(frozen=True)
class Chart:
    title: str
    lines: dict[str, list[tuple[float, float]]]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    marks: list[float]


def line_chart(
    title: str, series: Mapping[str, Points], marks: Sequence[float] = (), end: float = 0
) -> Chart:
    """A long series is drawn as the means of its stretches. `marks` are the steps at which stages end."""
    drawn = {
        name: np.array(
            [part.mean(0) for part in np.array_split(np.array(own, float), min(len(own), MOST_POINTS))]
        )
        for name, own in series.items()
        if own
    }
    every = np.concatenate(list(drawn.values()))
    end = max(end, every[:, 0].max(), 1)
    rungs = _round_numbers(every[:, 1].min(), every[:, 1].max())

    def x(value: float) -> float:
        return round(float(np.interp(value, (0, end), (LEFT, RIGHT))), 1)

    def y(value: float) -> float:
        return round(float(np.interp(value, (rungs[0], rungs[-1]), (BOTTOM, TOP))), 1)

    return Chart(
        title,
        {name: [(x(step), y(value)) for step, value in own] for name, own in drawn.items()},
        [(x(step), _short(step)) for step in _round_numbers(0, end) if step <= end and not step % 1],
        [(y(value), _short(value)) for value in rungs],
        [x(mark) for mark in marks],
    )


def _round_numbers(low: float, high: float) -> list[float]:
    """About five that span the range."""
    rough = max(high - low, abs(high) / 100, 1e-6) / 4
    power = 10 ** math.floor(math.log10(rough))
    step = next(unit * power for unit in (1, 2, 5, 10) if unit * power >= rough)
    first = math.floor(low / step)
    return [round(count * step, 9) for count in range(first, max(math.ceil(high / step), first + 1) + 1)]


def _short(value: float) -> str:
    return next(
        (f"{value / size:g}{unit}" for size, unit in ((1e6, "M"), (1e3, "k")) if value >= size), f"{value:g}"
    )


def entity_map(names: Sequence[str], vectors: NDArray[Any]) -> list[tuple[float, float, str]]:
    """The vectors' directions on their two main axes, in 840 by 520. Earlier names win room for a label."""
    centred = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
    centred = np.pad(centred - centred.mean(0), ((0, 1), (0, 1)))
    flat = (centred @ np.linalg.svd(centred, full_matrices=False)[2][:2].T)[:-1]
    flat = (flat - flat.min(0)) / np.ptp(flat, axis=0).clip(1e-9) * np.array([700, 490]) + 15
    dots: list[tuple[float, float, str]] = []
    boxes: list[tuple[float, float, float]] = []
    for name, (x, y) in zip(names, flat.round(1).tolist(), strict=True):
        right = x + 6 + sum(6 if character.isascii() else 11 for character in name[:20])
        if free := all(abs(y - level) > 12 or right < left or x > stop for left, stop, level in boxes):
            boxes.append((x, right, y))
        dots.append((x, y, name[:20] * free))
    return dots
