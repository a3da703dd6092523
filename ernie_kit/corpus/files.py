"""Which files a corpus names."""

import glob
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ernie_kit.folders import is_claimed
from kg.errors import InputError


def corpus_files(paths: Sequence[str], exclude: Iterable[Path] = ()) -> list[Path]:
    """The files under the given files, folders and globs, in a fixed order, each once.

    Folders and globs pass over hidden files, runs, stores, and anything in `exclude`.
    """
    excluded = [path.resolve() for path in exclude]
    files: dict[Path, Path] = {}
    for name in paths:
        path = Path(name).expanduser()
        if path.exists() and not path.is_dir():
            found = [path]
        else:
            matches = [path] if path.is_dir() else map(Path, sorted(glob.glob(str(path), recursive=True)))  # noqa: PTH207
            found = [file for match in matches for file in _walk(match, excluded)]
        if not found:
            raise InputError(f"--corpus {name}: no file of text is there.")
        for file in found:
            files.setdefault(file.resolve(), file)
    return list(files.values())


def _walk(path: Path, excluded: list[Path]) -> Iterator[Path]:
    if any(path.resolve().is_relative_to(other) for other in excluded):
        return
    if path.is_dir():
        if is_claimed(path, "run") or is_claimed(path, "store"):
            return
        for child in sorted(path.iterdir()):
            if not child.name.startswith(".") and child.name not in ("_SUCCESS", "Thumbs.db"):
                yield from _walk(child, excluded)
    else:
        yield path
