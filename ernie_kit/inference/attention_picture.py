"""`attention`: one sentence's word-aligned attention before and after pooling, as an SVG picture."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import torch
from numpy.typing import NDArray

from ernie_kit.config import PathLike
from ernie_kit.folders import atomic, require_vacant
from ernie_kit.inference.model import load
from ernie_kit.model.featurizer import ID
from ernie_kit.progress import printable
from kg.errors import InputError

MOST_TOKENS = 128
CELL = 18
MARGIN = 90


def draw_attention(
    model: PathLike, text: str, out: PathLike, *, head: int | None = None, trust: Sequence[str] = ()
) -> Path:
    """Draw two heat maps for each segmenter, with a row for each query and a column for each key.

    They show the given attention `head`, or by default the mean of all heads.
    """
    path = require_vacant(Path(out))
    loaded = load(model, device="cpu", trust=trust)
    layer = loaded.network.word_attention
    featurizer = loaded.featurizer
    if not layer:
        raise InputError(f"'{model}' has no word-aligned attention. Fine-tune with --word-attention.")
    if head is not None and head >= layer.heads:
        raise InputError(f"--head {head}: the model's heads are 0 to {layer.heads - 1}.")
    row = featurizer.row(featurizer.read([text])[0].tokens)
    if len(row) > MOST_TOKENS:
        raise InputError(f"The sentence has {len(row)} tokens, and a picture holds {MOST_TOKENS}.")
    feed = featurizer.feed([row])
    labels = [printable(featurizer.tokenizer.vocabulary[token]) for token in row[:, ID]]
    with torch.no_grad():
        maps = torch.stack(layer.maps(loaded.network.encoder(feed).tokens, feed), dim=1)
    shown = (maps.mean(2) if head is None else maps[:, :, head]).numpy()

    side = MARGIN + CELL * (len(row) + 1)
    size = {"width": str(2 * side), "height": str(len(shown) * side)}
    svg = ElementTree.Element(
        "svg", size | {"xmlns": "http://www.w3.org/2000/svg", "font-family": "sans-serif", "font-size": "12"}
    )
    ElementTree.SubElement(svg, "rect", size, fill="white")
    for index, (name, pair) in enumerate(zip(loaded.task.config.segmenters, shown, strict=True)):
        shades = (pair - pair.min()) / (np.ptp(pair) or 1)  # Both maps share one scale from 0 to 1.
        for column, stage in enumerate(("before", "after")):
            panel = ElementTree.SubElement(
                svg, "g", transform=f"translate({column * side + MARGIN} {index * side + MARGIN})"
            )
            _heat_map(
                panel,
                f"{name}, {stage} pooling",
                shades[column],
                pair[column],
                labels,
            )
    with atomic(path) as draft:
        ElementTree.ElementTree(svg).write(draft, encoding="utf-8", xml_declaration=True)
    return path


def _heat_map(
    panel: ElementTree.Element,
    title: str,
    shades: NDArray[np.float32],
    weights: NDArray[np.float32],
    labels: list[str],
) -> None:
    def write(text: str, **attributes: str) -> None:
        svg_attributes = {key.replace("_", "-"): value for key, value in attributes.items()}
        element = ElementTree.SubElement(panel, "text", svg_attributes)
        element.text = text

    write(title, y=str(20 - MARGIN), font_size="15", font_weight="bold")
    for index, label in enumerate(labels):
        middle = index * CELL + 13
        write(label, x="-5", y=str(middle), text_anchor="end")
        if len(label) == 1:
            write(label, transform=f"translate({middle - 10} -6)")
        else:
            write(label, transform=f"translate({middle} -6) rotate(-90)")
    for (query, key), shade in np.ndenumerate(shades):
        place = {"x": str(key * CELL), "y": str(query * CELL), "width": str(CELL), "height": str(CELL)}
        cell = ElementTree.SubElement(panel, "rect", place, fill="#08519c", opacity=f"{shade:.3f}")
        tooltip = ElementTree.SubElement(cell, "title")
        tooltip.text = f"{labels[query]} → {labels[key]}: {weights[query, key]:.3f}"
