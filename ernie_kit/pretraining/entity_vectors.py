"""Where a run's entity vectors come from: its base, the user, TransE on the graph, or training itself."""

from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ernie_kit.config import Recipe
from ernie_kit.corpus.store import Split
from ernie_kit.folders import digest
from ernie_kit.graphs.embedding import train_graph
from ernie_kit.model.configs import RELEASED_WIDTH
from ernie_kit.model.entity_table import Entities
from ernie_kit.model.feed import NO_ENTITY
from ernie_kit.progress import log
from kg.embedding.settings import EmbeddingSettings
from kg.embedding.vectors import Vectors
from kg.errors import InputError
from kg.graph import Graph
from masking.spans import Ints


class EntitySource:
    def __init__(self, recipe: Recipe, graph: Graph | None, inherited: Entities | None) -> None:
        self._recipe = recipe
        self._graph = graph
        self._inherited = inherited
        folder = recipe.fusion.vectors
        if folder and inherited:
            raise InputError(f"'{recipe.base}' was trained on vectors of its own. Leave out --vectors.")
        self._given = Vectors.load(Path(folder).expanduser()) if folder else None
        if self._given and graph:
            self._given.require_graph(graph)
        if recipe.fusion.width not in (None, self.width):
            raise InputError(f"fusion.width is {recipe.fusion.width}, but the vectors are {self.width} wide.")

    @cached_property
    def width(self) -> int:
        if vectors := self._inherited.frozen if self._inherited else self._given:
            return int(vectors.table.shape[1])
        return self._transe.dim if self._graph else self._recipe.fusion.width or RELEASED_WIDTH

    @property
    def has_vectors(self) -> bool:
        return bool(self._inherited or self._given or self._graph)

    @property
    def fingerprint(self) -> str | None:
        folder = self._recipe.fusion.vectors
        return digest(*sorted(Vectors.files(Path(folder).expanduser()))) if folder else None

    def assign(self, linkable: list[str], train: Split) -> tuple[Ints, list[str]]:
        """The table row of each of the linker's entities, and the mentioned entities that have no vector."""
        if self._inherited:
            known = self._inherited.ids
        elif self._given:
            known = self._given.entities
        else:
            known = self._graph.entities if self._graph else []
        rows = {entity: row for row, entity in enumerate(known)}
        mentioned = [linkable[index] for index in np.flatnonzero(np.bincount(train.mentions[:, 2]))]
        learned = [entity for entity in mentioned if entity not in rows]
        if known and mentioned and len(learned) == len(mentioned):
            raise InputError(
                f"No entity that is linked in the corpus (such as '{learned[0]}') has a vector (such as "
                f"'{known[0]}'). Check that the names and the vectors use the same ids."
            )
        log.info(
            "Entities: %s are mentioned, and %s of those have no vector and will learn one.",
            f"{len(mentioned):,}",
            f"{len(learned):,}",
        )
        rows |= {entity: row for row, entity in enumerate(learned, len(known))}
        return np.array([rows.get(entity, NO_ENTITY) for entity in linkable], dtype=np.int64), learned

    def entities(self, learned: list[str], folder: Path) -> Entities:
        if self._inherited:
            return replace(self._inherited, learned=self._inherited.learned + learned)
        vectors = self._given or (self.embed(folder) if self._graph else None)
        return replace(
            Entities.standardised(vectors) if vectors else Entities.none(self.width), learned=learned
        )

    @cached_property
    def _transe(self) -> EmbeddingSettings:
        assert self._graph
        fusion = self._recipe.fusion
        try:
            return EmbeddingSettings.derive(
                len(self._graph.entities), **({"dim": fusion.width} if fusion.width else {}) | fusion.transe
            )
        except TypeError as error:
            raise InputError(
                f"fusion.transe takes the options of `kg train`: {', '.join(asdict(EmbeddingSettings()))}."
            ) from error

    def embed(self, folder: Path) -> Vectors:
        """TransE's vectors, trained into `folder` unless they are there already."""
        graph = self._graph
        assert graph
        wanted = asdict(self._transe) | {"graph": graph.fingerprint}
        if not (folder / "vectors.json").exists() or Vectors.load(folder).origin != wanted:
            device = self._recipe.runtime.device
            train_graph(graph, folder, device=device, overwrite=True, **asdict(self._transe))
        return Vectors.load(folder)
