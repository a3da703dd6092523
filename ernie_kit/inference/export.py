"""`export`: a model as an ONNX graph, for any batch size and length."""

import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ernie_kit.config import PathLike
from ernie_kit.folders import atomic, require_vacant
from ernie_kit.inference.model import Model, load
from ernie_kit.model.attention import Grid
from ernie_kit.model.feed import NO_ENTITY, Feed
from ernie_kit.model.fusion import Slots
from kg.errors import InputError
from kg.extras import needs_extra

TOLERANCE = 1e-3
_LARGEST_FILE = 2**31 - 2**26
"""Protocol buffers hold 2 GiB. Past this the weights go in a second file."""


class Padded(nn.Module):
    """The encoder between padded tensors. The stream inside is flat, so padding costs only in attention."""

    def __init__(self, model: Model, task: int) -> None:
        super().__init__()
        self.network = model.network
        self._task = task
        self._head = model.task if model.is_tuned else None
        if (table := self.network.encoder.entity_table) and (entities := self.network.entities):
            self.register_buffer("vectors", table(np.arange(NO_ENTITY, len(entities.ids))).detach())

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        token_type_ids: Tensor,
        entity_ids: Tensor | None = None,
    ) -> Tensor:
        encoder = self.network.encoder
        shape = self.network.shape
        grid = _grid(attention_mask != 0, shape.relative_reach)
        places = attention_mask.cumsum(1) - 1
        slots = None
        if entity_ids is not None and shape.fusion:
            own = _grid(
                grid.filled & ((entity_ids != NO_ENTITY) | ((places == 0) & shape.fusion.has_row_slot))
            )
            flat = (grid.filled.flatten().long().cumsum(0) - 1).view_as(places)
            slots = Slots(self.get_buffer("vectors")[own.unpad(entity_ids) + 1], own.unpad(flat), own)
        embedded = encoder.embeddings(*map(grid.unpad, (input_ids, token_type_ids, places)), self._task)
        return self.output(grid.pad(encoder.transform(embedded, grid, slots).tokens))

    def output(self, states: Tensor) -> Tensor:
        if self._head is None:
            return states
        return self._head.logits(self.network, states[:, 0] if "pooler" in self._head.parts else states)


def _grid(filled: Tensor, reach: int = 0) -> Grid:
    return Grid(filled, filled.flatten().nonzero()[:, 0], reach)


def export(model: PathLike, out: PathLike, *, task: str | None = None) -> dict[str, Any]:
    """Write `out`, or `out/model.onnx`, once ONNX Runtime agrees at other sizes than the traced one.

    `task` names the ERNIE 2.0 task whose embedding is built in: by default the first, as in fine-tuning.
    """
    with needs_extra("onnx", "Export"):
        import onnxruntime
        import onnxscript  # noqa: F401
    out = Path(out).expanduser()
    path = require_vacant(out if out.suffix == ".onnx" else out / "model.onnx")
    loaded = load(model, device="cpu")
    if loaded.is_tuned and (loaded.task.causal or loaded.task.config.segmenters):
        raise InputError(
            "A model that generates or has word-aligned attention cannot be exported. Use ernie_kit.load."
        )
    names = loaded.network.shape.task_names
    if task and task not in names:
        raise InputError(f"--task {task}: the model's tasks are {', '.join(names) or 'none'}.")
    index = names.index(task) if task else 0
    padded = Padded(loaded, index).eval()
    output = "logits" if loaded.is_tuned else "last_hidden_state"
    traced = _trial(loaded, [9, 5])[0]
    axes = {0: torch.export.Dim("batch"), 1: torch.export.Dim("length")}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            padded,
            kwargs=traced,
            dynamic_shapes=dict.fromkeys(traced, axes),
            output_names=[output],
            verbose=False,
        )
    assert program
    _drop_source_locations(program.model)
    large = sum(tensor.nbytes for tensor in padded.state_dict().values()) > _LARGEST_FILE
    with atomic(path) as draft:
        program.save(draft, external_data=large)
        session = onnxruntime.InferenceSession(draft)
        gap = 0.0
        for lengths in ([2], [3, 14, 8]):
            inputs, feed = _trial(loaded, lengths, index)
            with torch.no_grad():
                expected = padded.output(
                    _grid(inputs["attention_mask"] != 0).pad(loaded.network.encoder(feed).tokens)
                )
            [found] = session.run(None, {name: tensor.numpy() for name, tensor in inputs.items()})
            gap = max(gap, float(np.nan_to_num(np.abs(found - expected.numpy()), nan=np.inf).max()))
        if gap > TOLERANCE:
            raise InputError(f"ONNX Runtime's output is {gap:.2g} off the model's, so nothing was written.")
        for weights in draft.parent.glob("*.data"):
            weights.replace(require_vacant(path.with_name(weights.name)))
    return {"file": str(path), "inputs": list(traced), "output": output, "largest_difference": gap}


def _drop_source_locations(model: Any) -> None:
    """The exporter notes a Python stack on each node, and a stack names the user's folders."""
    for graph in (model.graph, *model.functions.values()):
        graph.metadata_props.clear()
        for node in graph.all_nodes():
            node.metadata_props.clear()


def _trial(model: Model, lengths: list[int], task: int = 0) -> tuple[dict[str, Tensor], Feed]:
    """Random rows, padded and flat."""
    rng = np.random.default_rng(0)
    shape = model.network.shape
    count = sum(lengths)
    ids = rng.integers(shape.vocab_size, size=count)
    segments = rng.integers(shape.type_vocab_size, size=count)
    columns = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": segments}
    if model.network.entities:
        linked = (rng.random(count) < 0.4) & (len(lengths) > 1)
        columns["entity_ids"] = np.where(
            linked, rng.integers(len(model.network.entities.ids), size=count), NO_ENTITY
        )
    grid = Grid.of(lengths, torch.device("cpu"))
    feed = Feed(ids, segments, np.array(lengths), columns.get("entity_ids"), task)
    return {name: grid.pad(torch.from_numpy(column)) for name, column in columns.items()}, feed
