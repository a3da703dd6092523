"""The prepared corpus: flat arrays on disk, memory-mapped. docs/formats.md describes the files."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ernie_kit.corpus.coverage import Coverage
from ernie_kit.text.marks import SENTENCE_START, Marks, has
from ernie_kit.text.repeats import mark_repeats
from kg.errors import InputError
from kg.manifest import read_manifest, reading
from masking.spans import Flags, Ints

VERSION = 1
MANIFEST = "store.json"
PARTS = ("train", "validation", "tokenizer", "linker")


def _dtypes(id_type: str) -> dict[str, str]:
    return {"ids": id_type, "marks": "u1", "repeats": "u1"} | dict.fromkeys(
        ("sentences", "documents", "mentions"), "<i8"
    )


_USUAL_FILES = [
    *(f"{split}/{name}.bin" for split in ("train", "validation") for name in _dtypes("")),
    *(f"tokenizer/{name}" for name in ("tokenizer.json", "tokenizer_config.json", "words.json")),
    *(f"linker/{name}" for name in ("linker.json", "weights.json", "strings.json", "arrays.safetensors")),
]
"""The files that a store is assumed to have when its manifest does not list its `files`."""


def files_of_parts(folder: Path) -> list[str]:
    """Return the path of each file in the `PARTS` of a store, relative to the store's folder."""
    paths = (path for part in PARTS for path in [folder / part, *(folder / part).rglob("*")])
    return sorted(path.relative_to(folder).as_posix() for path in paths if path.is_file())


def _read_manifest(folder: Path) -> dict[str, Any]:
    return read_manifest(folder / MANIFEST, VERSION, fingerprint=dict, id_type=str, bytes=dict, coverage=dict)


@dataclass(frozen=True)
class Split:
    """The training or the held-out documents, end to end, without special tokens."""

    ids: NDArray[np.unsignedinteger[Any]]
    marks: Marks
    repeats: NDArray[np.uint8]
    """See `text.repeats`."""
    sentences: Ints
    """The index of each sentence's first token, followed by the total number of tokens."""
    documents: Ints
    """The index of each document's first token, followed by the total number of tokens."""
    mentions: Ints
    """[mentions, 3], in order: first token, end token, and the entity's index in the linker's `entities`."""
    entity_rows: Ints | None = None
    """For a knowledge model, the row in the model's entity table of each of the linker's `entities`."""
    held_out: bool = False

    def __len__(self) -> int:
        return len(self.ids)

    def document_at(self, tokens: Ints) -> Ints:
        return np.searchsorted(self.documents, tokens, side="right") - 1

    @cached_property
    def first_sentences(self) -> Ints:
        """Each document's first sentence, and then the number of sentences."""
        return self.sentences.searchsorted(self.documents)

    def opens_document(self, sentences: Ints) -> Flags:
        opens: Flags = self.first_sentences[self.first_sentences.searchsorted(sentences)] == sentences
        return opens


@dataclass(frozen=True)
class Store:
    folder: Path
    train: Split
    validation: Split
    coverage: Coverage
    fingerprint: dict[str, Any]
    """Everything that the content depends on."""

    @staticmethod
    def is_at(folder: Path) -> bool:
        return (folder / MANIFEST).is_file()

    @classmethod
    def open(cls, folder: Path | str) -> "Store":
        folder = Path(folder).expanduser()
        if not cls.is_at(folder):
            raise InputError(f"{folder} is not a finished store. Run `ernie-kit prepare` to finish it.")
        manifest = _read_manifest(folder)
        with reading(folder / MANIFEST):
            return cls._mapped(folder, manifest)

    @classmethod
    def fingerprint_at(cls, folder: Path) -> dict[str, Any] | None:
        """Return the fingerprint of the store in `folder`, or None if there is none. No file is mapped."""
        return _read_manifest(folder)["fingerprint"] if cls.is_at(folder) else None

    @classmethod
    def foreign_files(cls, folder: Path) -> list[Path]:
        """The files that someone else has put in the `PARTS` of a finished store."""
        written = _read_manifest(folder).get("files", _USUAL_FILES)
        return [folder / name for name in files_of_parts(folder) if name not in written]

    @classmethod
    def _mapped(cls, folder: Path, manifest: dict[str, Any]) -> "Store":
        splits = []
        for split in ("train", "validation"):
            arrays: dict[str, Any] = {}
            for name, dtype in _dtypes(manifest["id_type"]).items():
                file = folder / split / f"{name}.bin"
                size = manifest["bytes"][split].get(name)
                if not file.is_file() or file.stat().st_size != size:
                    raise InputError(f"{file} is damaged. Delete {folder}, and prepare it again.")
                arrays[name] = np.asarray(np.memmap(file, dtype, "r")) if size else np.zeros(0, dtype)
            arrays["mentions"] = arrays["mentions"].reshape(-1, 3)
            splits.append(Split(**arrays, held_out=split != "train"))
        return cls(folder, splits[0], splits[1], Coverage(**manifest["coverage"]), manifest["fingerprint"])

    @property
    def tokenizer_folder(self) -> Path:
        return self.folder / "tokenizer"

    @property
    def linker_folder(self) -> Path:
        """The folder of the saved linker. It exists only if the corpus was linked."""
        return self.folder / "linker"


class SplitWriter:
    """Appends documents to a split's files."""

    def __init__(self, files: dict[str, BinaryIO], id_type: str) -> None:
        self._files = files
        self._dtypes = _dtypes(id_type)
        self._tokens = 0
        self.bytes = dict.fromkeys(files, 0)

    @classmethod
    @contextmanager
    def create(cls, folder: Path, id_type: str) -> Iterator["SplitWriter"]:
        folder.mkdir()
        with ExitStack() as stack:
            files = {
                name: stack.enter_context((folder / f"{name}.bin").open("wb")) for name in _dtypes(id_type)
            }
            writer = cls(dict(files), id_type)
            yield writer
            writer._write(sentences=[writer._tokens], documents=[writer._tokens])

    def append(self, ids: NDArray[Any], marks: Marks, sizes: Ints, mentions: Ints) -> None:
        """Add documents of the given sizes."""
        self._write(mentions=mentions + np.array([self._tokens, self._tokens, 0]))
        self._write(repeats=mark_repeats(ids, sizes))
        sentences = self._tokens + np.flatnonzero(has(marks, SENTENCE_START))
        self._write(
            ids=ids, marks=marks, sentences=sentences, documents=self._tokens + np.cumsum(sizes) - sizes
        )
        self._tokens += len(ids)

    def _write(self, **arrays: Any) -> None:
        for name, array in arrays.items():
            self.bytes[name] += self._files[name].write(np.asarray(array, self._dtypes[name]).tobytes())
