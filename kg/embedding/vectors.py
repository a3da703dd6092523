"""Entity vectors with their names, in our files and in Tsinghua ERNIE's."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kg.errors import InputError
from kg.files import read_lines
from kg.formats.openke import read_ids
from kg.graph import Graph
from kg.manifest import read_manifest, reading, write_manifest
from kg.table import write_tsv

VERSION = 1
FILES = ("vectors.json", "entities.npy", "relations.npy", "names.json", "entity2id.txt", "entity2vec.vec")
VectorTable = NDArray[np.float32]


@dataclass(frozen=True)
class Vectors:
    entities: list[str]
    table: VectorTable
    """[entities, width]"""
    relations: list[str] = field(default_factory=list)
    relation_table: VectorTable | None = None
    """TransE's relation vectors. If there are inverse relations, their vectors are the second half."""
    origin: dict[str, Any] = field(default_factory=dict)
    """The settings that trained them, and the `graph`'s fingerprint."""

    def __getitem__(self, entity: str) -> VectorTable:
        return self.take([entity]).ravel()

    def take(self, entities: Sequence[str]) -> VectorTable:
        """The vectors of these entities, by name."""
        index = {entity: row for row, entity in enumerate(self.entities)}
        if missing := [entity for entity in entities if entity not in index]:
            raise InputError(f"{len(missing):,} entities have no vector, such as '{missing[0]}'.")
        return self.table[[index[entity] for entity in entities]]

    def of_graph(self, graph: Graph) -> VectorTable:
        """The vectors in the graph's numbering."""
        self.require_graph(graph)
        return self.table if self.entities == graph.entities else self.take(graph.entities)

    def require_graph(self, graph: Graph) -> None:
        if self.origin.get("graph", graph.fingerprint) != graph.fingerprint:
            raise InputError(
                "These vectors were trained on another graph. Run `ernie-kit kg train` on this one."
            )

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        np.save(folder / "entities.npy", self.table)
        if self.relation_table is not None:
            np.save(folder / "relations.npy", self.relation_table)
        (folder / "names.json").write_text(
            json.dumps({"entities": self.entities, "relations": self.relations}, ensure_ascii=False), "utf-8"
        )
        write_manifest(folder / "vectors.json", VERSION, self.origin)

    def save_tsinghua(self, folder: Path) -> None:
        """Write `entity2id.txt` and `entity2vec.vec`."""
        rows = ([entity, str(row)] for row, entity in enumerate(self.entities))
        write_tsv(folder / "entity2id.txt", chain([[str(len(self.entities))]], rows))
        np.savetxt(folder / "entity2vec.vec", self.table, fmt="%.9g", delimiter="\t")

    @staticmethod
    def files(folder: Path) -> list[Path]:
        return [file for name in FILES for file in folder.glob(f"{name}*")]

    @classmethod
    def load(cls, folder: Path | str) -> Vectors:
        """Load a folder that `save` wrote, or a folder with the two files of Tsinghua ERNIE.

        The entity table that `save` wrote is memory-mapped, so it stays on the disk.
        """
        folder = Path(folder).expanduser()
        if not (folder / "vectors.json").exists():
            return cls._load_tsinghua(folder)
        origin = read_manifest(folder / "vectors.json", VERSION)
        with reading(folder / "names.json"):
            names = json.loads((folder / "names.json").read_bytes())
            entities = list(names["entities"])
            relations = list(names["relations"])
        relation_table = None
        if (folder / "relations.npy").exists():
            with reading(folder / "relations.npy"):
                relation_table = np.load(folder / "relations.npy")
        with reading(folder / "entities.npy"):
            table = np.load(folder / "entities.npy", mmap_mode="r")
        if table.ndim != 2 or len(table) != len(entities):
            raise InputError(f"{folder} names {len(entities):,} entities, but its table is {table.shape}.")
        return cls(entities, table, relations, relation_table, origin)

    @classmethod
    def _load_tsinghua(cls, folder: Path) -> Vectors:
        file = min(folder.glob("entity2vec.vec*"), default=None)
        if not file:
            raise InputError(f"{folder} holds neither vectors.json nor entity2vec.vec.")
        names = read_ids(folder, "entity")
        try:
            table = np.loadtxt(read_lines(file), dtype=np.float32, ndmin=2)
        except ValueError as error:
            raise InputError(f"{file}: {error}") from error
        if sorted(names) != list(range(len(table))):
            raise InputError(
                f"{file} has {len(table):,} vectors, which are not the {len(names):,} ids beside it."
            )
        return cls([names[row] for row in range(len(table))], table)
