"""The entity vectors that a knowledge model reads."""

import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ernie_kit.model.feed import NO_ENTITY, to_device
from kg.embedding.vectors import Vectors
from kg.errors import InputError
from kg.manifest import reading
from masking.spans import Ints

_CHUNK_ROWS = 65_536


@dataclass(frozen=True)
class Entities:
    """A model's entities. First come those with `frozen` vectors, then those whose vectors are `learned`."""

    frozen: Vectors
    """Its `origin` may have a `centre` and a `scale`, which are applied to each vector as it is read."""
    learned: list[str] = field(default_factory=list)

    @classmethod
    def none(cls, width: int) -> "Entities":
        return cls(Vectors([], np.zeros((0, width), np.float32)))

    @classmethod
    def standardised(cls, vectors: Vectors) -> "Entities":
        """Centre the vectors and scale them to unit variance. One scale for all keeps their geometry."""
        chunks = [
            vectors.table[start : start + _CHUNK_ROWS] for start in range(0, len(vectors.table), _CHUNK_ROWS)
        ]
        centre = sum(chunk.sum(0, dtype=np.float64) for chunk in chunks) / len(vectors.table)
        variance = sum(np.square(chunk - centre).sum() for chunk in chunks) / vectors.table.size
        if not 0 < variance < np.inf:
            raise InputError("The entity vectors are all the same, or hold a number that is not finite.")
        scaling = {"centre": np.asarray(centre).tolist(), "scale": float(variance**-0.5)}
        return cls(replace(vectors, relations=[], relation_table=None, origin=vectors.origin | scaling))

    @cached_property
    def ids(self) -> list[str]:
        return self.frozen.entities + self.learned

    def rows(self, ids: list[str]) -> Ints:
        return np.array([self._rows.get(entity, NO_ENTITY) for entity in ids], dtype=np.int64)

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {entity: row for row, entity in enumerate(self.ids)}

    def save(self, folder: Path) -> None:
        self.frozen.save(folder)
        (folder / "learned.json").write_text(json.dumps(self.learned, ensure_ascii=False), "utf-8")

    @classmethod
    def load(cls, folder: Path) -> "Entities":
        with reading(folder / "learned.json"):
            learned = json.loads((folder / "learned.json").read_bytes())
            if not isinstance(learned, list) or not all(isinstance(entity, str) for entity in learned):
                raise TypeError("it is not a list of ids")
        return cls(Vectors.load(folder), learned)


class EntityTable(nn.Module):
    """Looks up entity vectors.

    The frozen vectors stay memory-mapped on the host, and are not part of any checkpoint. A step copies to
    the device only the vectors that it reads.
    """

    def __init__(self, entities: Entities) -> None:
        super().__init__()
        self.entities = entities
        self.learned = nn.Parameter(torch.empty(len(entities.learned), entities.frozen.table.shape[1]))
        self._centre = np.asarray(entities.frozen.origin.get("centre", 0), np.float32)
        self._scale = np.float32(entities.frozen.origin.get("scale", 1))

    def forward(self, rows: Ints) -> Tensor:
        """The vectors of those rows, as [rows, width]. The row `NO_ENTITY` gives zeros."""
        frozen = self.entities.frozen.table
        device = self.learned.device
        stored = (rows != NO_ENTITY) & (rows < len(frozen))
        learned = np.flatnonzero(rows >= len(frozen))
        values = np.zeros((len(rows), frozen.shape[1]), np.float32)
        values[stored] = (frozen[rows[stored]] - self._centre) * self._scale
        vectors = to_device(values, device).to(self.learned.dtype)
        if not len(learned):
            return vectors
        # Learned vectors are stored as small as the other weights, so that one learning rate suits both.
        # They are scaled to unit size when they are read.
        learned_vectors = self.learned.index_select(0, to_device(rows[learned] - len(frozen), device))
        learned_vectors = functional.rms_norm(learned_vectors, learned_vectors.shape[1:], eps=1e-12)
        return vectors.index_copy(0, to_device(learned, device), learned_vectors)
