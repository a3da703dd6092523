"""Finds the files of a corpus from its paths, folders and globs."""

import glob
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

from kg.errors import InputError

_OUTPUTS = (
    (".ernie-kit-*",),
    # A copy may have lost its hidden files, and a model never had one.
    ("run.json", "metrics.jsonl"),
    ("store.json", "train/ids.bin"),
    ("vectors.json", "entities.npy"),
    ("results.json", "report.html"),
    ("linker.json", "arrays.safetensors"),
    ("config.json", "*.safetensors"),
    ("config.json", "pytorch_model*.bin"),
    ("tokenizer_config.json", "*.onnx"),
)
"""A folder that holds all the files of one of these groups is an output of ernie-kit or a model: a run, a
store, entity vectors, a comparison, a linker or a checkpoint.
"""

_MODEL_SUFFIXES = (".onnx", ".onnx.data")


def corpus_files(paths: Sequence[str], exclude: Iterable[Path] = ()) -> list[Path]:
    """Return the files under the given files, folders and globs, each once and in a fixed order.

    Folders and globs skip hidden files, models, ernie-kit's outputs, and anything in `exclude`.
    """
    excluded = [path.expanduser().resolve() for path in exclude]
    files: dict[Path, Path] = {}
    for name in paths:
        path = Path(name).expanduser()
        if path.exists() and not path.is_dir():
            found = [path]
        else:
            matches = [path] if path.is_dir() else _matches(path)
            found = [file for match in matches for file in _walk(match, excluded)]
        if not found:
            raise InputError(f"--corpus {name}: no file of text is there.")
        for file in found:
            files.setdefault(file.resolve(), file)
    return list(files.values())


def _matches(pattern: Path) -> Iterator[Path]:
    """Yield what a glob matches, except for files in an output folder that one of its wildcards matched."""
    is_output = cache(_is_output)
    for match in map(Path, sorted(glob.glob(str(pattern), recursive=True))):  # noqa: PTH207
        if not any(is_output(folder) for folder in match.parents if folder not in pattern.parents):
            yield match


def _walk(path: Path, excluded: list[Path]) -> Iterator[Path]:
    if any(path.resolve().is_relative_to(other) for other in excluded):
        return
    if path.is_dir():
        if _is_output(path):
            return
        for child in sorted(path.iterdir()):
            if not child.name.startswith(".") and child.name not in ("_SUCCESS", "Thumbs.db"):
                yield from _walk(child, excluded)
    elif not path.name.endswith(_MODEL_SUFFIXES):
        yield path


def _is_output(folder: Path) -> bool:
    return any(all(any(folder.glob(name)) for name in names) for names in _OUTPUTS)
