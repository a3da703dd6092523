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
from ernie_kit.model.wrapped import WrappedNetwork
from kg.errors import InputError
from kg.extras import needs_extra

TOLERANCE = 1e-3
_LARGEST_FILE = 2**31 - 2**26
"""A protocol buffer holds at most 2 GiB. Weights that are larger than this go in a second file."""


class Padded(nn.Module):
    """The encoder with padded inputs and outputs. In a native one, only attention works on padded tensors."""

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
        token_type_ids: Tensor | None = None,
        entity_ids: Tensor | None = None,
    ) -> Tensor:
        if isinstance(self.network, WrappedNetwork):
            filled = attention_mask != 0
            states = self.network.encoder.encode_padded(input_ids, filled, token_type_ids)
            return self.output(states.where(filled[..., None], 0))
        encoder = self.network.encoder
        shape = self.network.shape
        grid = _grid(attention_mask != 0, shape.relative_reach)
        positions = attention_mask.cumsum(1) - 1
        slots = None
        if entity_ids is not None and shape.fusion:
            has_slot = (entity_ids != NO_ENTITY) | ((positions == 0) & shape.fusion.has_row_slot)
            slot_grid = _grid(grid.filled & has_slot)
            stream_positions = (grid.filled.flatten().long().cumsum(0) - 1).view_as(positions)
            # Row 0 of the buffer is the zero vector of `NO_ENTITY`, which is -1.
            vectors = self.get_buffer("vectors")[slot_grid.unpad(entity_ids) + 1]
            slots = Slots(vectors, slot_grid.unpad(stream_positions), slot_grid)
        segments = torch.zeros_like(input_ids) if token_type_ids is None else token_type_ids
        positions = grid.unpad(positions)
        embedded = encoder.embeddings(grid.unpad(input_ids), grid.unpad(segments), positions, self._task)
        states = encoder.transform(embedded, positions, grid, slots).tokens
        return self.output(grid.pad(states))

    def output(self, states: Tensor) -> Tensor:
        if self._head is None:
            return states
        return self._head.logits(self.network, states[:, 0] if "pooler" in self._head.parts else states)


def _grid(filled: Tensor, reach: int = 0) -> Grid:
    return Grid(filled, filled.flatten().nonzero()[:, 0], reach)


def export(model: PathLike, out: PathLike, *, task: str | None = None) -> dict[str, Any]:
    """Write the model to `out` if that ends in `.onnx`, and otherwise to `out/model.onnx`.

    The file is written only if ONNX Runtime agrees with the model, on other sizes than the traced one.
    `task` names the ERNIE 2.0 task whose embedding is built in. The default is the first, as in fine-tuning.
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
    task_index = _task_index(loaded, task)
    padded = Padded(loaded, task_index).eval()
    output_name = "logits" if loaded.is_tuned else "last_hidden_state"
    inputs, _ = _random_inputs(loaded, [9, 5])
    program = _trace(padded, inputs, output_name)
    weight_bytes = sum(tensor.nbytes for tensor in padded.state_dict().values())
    with atomic(path) as draft:
        program.save(draft, external_data=weight_bytes > _LARGEST_FILE)
        difference = _largest_difference(onnxruntime.InferenceSession(draft), loaded, padded, task_index)
        if difference > TOLERANCE:
            raise InputError(
                f"ONNX Runtime's output is {difference:.2g} off the model's, so nothing was written."
            )
        for weights_file in draft.parent.glob("*.data"):
            weights_file.replace(require_vacant(path.with_name(weights_file.name)))
    return {
        "file": str(path),
        "inputs": list(inputs),
        "output": output_name,
        "largest_difference": difference,
    }


def _task_index(model: Model, task: str | None) -> int:
    if not task:
        return 0
    names = model.network.shape.task_names
    if task not in names:
        raise InputError(f"--task {task}: the model's tasks are {', '.join(names) or 'none'}.")
    return names.index(task)


def _trace(padded: Padded, inputs: dict[str, Tensor], output_name: str) -> Any:
    """The ONNX program, in which the batch size and the length are variable."""
    axes = {0: torch.export.Dim("batch"), 1: torch.export.Dim("length")}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            padded,
            kwargs=inputs,
            dynamic_shapes=dict.fromkeys(inputs, axes),
            output_names=[output_name],
            verbose=False,
        )
    assert program
    _drop_source_locations(program.model)
    return program


@torch.no_grad()
def _largest_difference(session: Any, model: Model, padded: Padded, task_index: int) -> float:
    """How far ONNX Runtime's output is from the model's, on random rows. A NaN counts as infinitely far."""
    largest = 0.0
    for lengths in ([2], [3, 14, 8]):
        inputs, feed = _random_inputs(model, lengths, task_index)
        grid = _grid(inputs["attention_mask"] != 0)
        expected = padded.output(grid.pad(model.network.encoder(feed).tokens))
        [actual] = session.run(None, {name: tensor.numpy() for name, tensor in inputs.items()})
        differences = np.nan_to_num(np.abs(actual - expected.numpy()), nan=np.inf)
        largest = max(largest, float(differences.max()))
    return largest


def _drop_source_locations(model: Any) -> None:
    """Remove the Python stack that the exporter records on each node, since it names the user's folders."""
    for graph in (model.graph, *model.functions.values()):
        graph.metadata_props.clear()
        for node in graph.all_nodes():
            node.metadata_props.clear()


def _random_inputs(model: Model, lengths: list[int], task: int = 0) -> tuple[dict[str, Tensor], Feed]:
    """Random rows of those lengths, both as padded tensors and as a flat `Feed`."""
    rng = np.random.default_rng(0)
    shape = model.network.shape
    count = sum(lengths)
    ids = rng.integers(shape.vocab_size, size=count)
    segments = rng.integers(max(shape.type_vocab_size, 1), size=count)
    columns = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
    if shape.has_segments:
        columns["token_type_ids"] = segments
    if model.network.entities:
        # A single row gets no entity, so that an input without any entity is checked too.
        is_linked = (rng.random(count) < 0.4) & (len(lengths) > 1)
        entity_rows = rng.integers(len(model.network.entities.ids), size=count)
        columns["entity_ids"] = np.where(is_linked, entity_rows, NO_ENTITY)
    grid = Grid.of(lengths, torch.device("cpu"))
    feed = Feed(ids, segments, np.array(lengths), columns.get("entity_ids"), task)
    return {name: grid.pad(torch.from_numpy(column)) for name, column in columns.items()}, feed
