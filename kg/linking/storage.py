"""What the built-in linker knows, and the files that hold it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.numpy

from kg.entity_types import TypeTable
from kg.linking import migration
from kg.linking.lexicon import Lexicon
from kg.linking.neighbours import Neighbours
from kg.linking.weights import Weights
from kg.linking.wording import Affixes
from kg.manifest import read_manifest, reading, write_manifest
from kg.names import Names
from kg.titles import Titles

VERSION = 2

_LEXICON_ARRAYS = ("bounds", "entities", "odds", "is_alias", "capital_share", "trust")


@dataclass(frozen=True)
class LinkerData:
    entities: list[str]
    names: Names
    types: TypeTable
    titles: Titles
    neighbours: Neighbours
    lexicon: Lexicon
    affixes: Affixes
    weights: Weights
    threshold: float
    """The lowest score of a link."""

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        strings = {
            "entities": self.entities,
            "entity_names": self.names,
            "type_labels": self.types.labels,
            "titles": self.titles,
            "names": self.lexicon.names,
            "modifiers": self.affixes.modifiers,
            "heads": self.affixes.heads,
        }
        arrays = {
            **{key: getattr(self.lexicon, key) for key in _LEXICON_ARRAYS},
            "edge_bounds": self.neighbours.bounds,
            "edges": self.neighbours.indices,
            "type_bounds": self.types.bounds,
            "types": self.types.types,
        }
        (folder / "strings.json").write_text(json.dumps(strings, ensure_ascii=False), "utf-8")
        safetensors.numpy.save_file(arrays, folder / "arrays.safetensors")
        write_manifest(
            folder / "weights.json", VERSION, {"threshold": self.threshold, "weights": self.weights}
        )

    @classmethod
    def load(cls, folder: Path) -> "LinkerData":
        manifest = read_manifest(folder / "weights.json", VERSION)
        is_format_1 = "weights" not in manifest
        with reading(folder / "weights.json"):
            stored = migration.weights(manifest) if is_format_1 else manifest["weights"]
            weights = {key: float(weight) for key, weight in stored.items()}
            threshold = float(manifest["threshold"])
        with reading(folder / "arrays.safetensors"):
            arrays: dict[str, Any] = safetensors.numpy.load_file(folder / "arrays.safetensors")
            if is_format_1:
                arrays = migration.arrays(arrays)
            candidates = {key: arrays[key] for key in _LEXICON_ARRAYS}
            neighbours = Neighbours(arrays["edge_bounds"], arrays["edges"])
            type_arrays = arrays["type_bounds"], arrays["types"]
        with reading(folder / "strings.json"):
            strings = json.loads((folder / "strings.json").read_bytes())
            lexicon = Lexicon(strings["names"], **candidates)
            if is_format_1:
                strings = migration.strings(strings, lexicon)
            return cls(
                entities=strings["entities"],
                names=strings["entity_names"],
                types=TypeTable(strings["type_labels"], *type_arrays),
                titles=strings["titles"],
                neighbours=neighbours,
                lexicon=lexicon,
                affixes=Affixes(strings["modifiers"], strings["heads"]),
                weights=weights,
                threshold=threshold,
            )
