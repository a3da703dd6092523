"""Output folders: a crash leaves nothing half-written, and nobody else's file is touched."""

import errno
import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from kg import manifest
from kg.errors import InputError

_RUN_FILES = ("config.yaml", "metrics.jsonl", "checkpoints", "model", "report.html", "logs")
_OUTPUTS = {
    "run": ("run.json", *_RUN_FILES, "forgetting.json"),
    "fine-tuning run": ("run.json", *_RUN_FILES, "scores.json", "training_rows.npy"),
    "store": ("store.json", "train", "validation", "tokenizer", "linker"),
    "comparison": ("results.json", "report.html"),
}
"""Each kind of folder's manifest, and then the names that are ours only once that manifest is there."""

_LOCK = ".lock"
_READY = ".ready"


def is_claimed(folder: Path, kind: str) -> bool:
    """Whether the folder is a `kind` of ours. `cp -r folder/*` drops the marker, so a manifest counts."""
    return _marker(folder, kind).exists() or _has_manifest(folder, kind)


@contextmanager
def claim(folder: Path, kind: str) -> Iterator[None]:
    """Hold a folder that is new, empty or already a `kind` of ours, against any other process.

    If nothing is written in the folder, it stops being ours.
    """
    if not is_claimed(folder, kind) and (folder.is_file() or (folder.exists() and any(folder.iterdir()))):
        raise InputError(f"{folder} holds other files, and is no ernie-kit {kind}. Choose another --out.")
    folder.mkdir(parents=True, exist_ok=True)
    marker = _marker(folder, kind)
    marker.touch()
    lock = FileLock(folder / _LOCK, blocking=False)
    try:
        lock.acquire()
    except Timeout as error:
        raise InputError(f"Another process is writing to {folder}. Wait, or choose another --out.") from error
    try:
        if kind in _OUTPUTS and not _has_manifest(folder, kind) and not (folder / _READY).exists():
            refuse_to_replace(folder / name for name in _OUTPUTS[kind])
        yield
    finally:
        lock.release()
        if {path.name for path in folder.iterdir()} <= {marker.name, _LOCK}:
            (folder / _LOCK).unlink(missing_ok=True)
            marker.unlink(missing_ok=True)


def refuse_to_replace(paths: Iterable[Path]) -> None:
    """Stop if any of these exists. They are in the way of an output, and are not known to be ours."""
    for path in paths:
        if path.exists():
            raise InputError(
                f"{path} would be replaced, but it is damaged, or ernie-kit did not write it. "
                "Move it away, or use another folder."
            )


def _marker(folder: Path, kind: str) -> Path:
    return folder / f".ernie-kit-{kind}"


def _has_manifest(folder: Path, kind: str) -> bool:
    """Other programs use the same file names, so the keys decide."""
    if kind not in _OUTPUTS:
        return False
    try:
        keys = json.loads((folder / _OUTPUTS[kind][0]).read_bytes()).keys()
    except (OSError, ValueError, AttributeError):
        return False
    if kind == "store":
        return bool(keys >= {"version", "fingerprint", "id_type"})
    if kind == "comparison":
        return bool(keys >= {"version", "control", "variants"})
    return bool(keys >= {"version", "inputs", "settings"}) and ("objectives" in keys) == (kind == "run")


def require_vacant(path: Path) -> Path:
    """A place for an output that is written once: nothing is there, or only an empty folder."""
    path = path.expanduser().absolute()
    if path.is_file() or (path.exists() and any(path.iterdir())):
        raise InputError(f"{path} exists already. Choose another --out, or delete it.")
    return path


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A path to write a file or folder at, which becomes `path` once it is whole and on the disk."""
    # A folder of its own also catches the temporary files that libraries put beside their output.
    staging = path.with_name(f".{path.name}.partial")
    remove(staging)
    staging.mkdir(parents=True)
    draft = staging / path.name
    try:
        with writing(path.parent if path.name == _READY else path):
            yield draft
            for file in filter(Path.is_file, [draft, *draft.rglob("*")]):
                file.chmod(staging.stat().st_mode & 0o666)  # safetensors ignores the umask.
                with file.open("r+b") as handle:
                    os.fsync(handle.fileno())
        draft.replace(path)
    finally:
        remove(staging)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Name `path` in a failure of the disk. A full disk's error names no file by itself."""
    try:
        yield
    except OSError as error:
        if error.filename:
            raise
        raise OSError(error.errno or errno.EIO, error.strerror or str(error), str(path)) from error
    except Exception as error:
        # safetensors and tokenizers give the system's error only as text, in Rust's wording.
        if not (found := re.search(r"\(os error (\d+)\)", str(error))):
            raise
        number = int(found[1])
        raise OSError(number, os.strerror(number), str(path)) from error


@contextmanager
def replacing(folder: Path, files: Sequence[str]) -> Iterator[Path]:
    """A folder to write some of `files` in, which then replace all of those in `folder`.

    The first is the one that readers look for, so it is the first to go and the last to come.
    """
    ready = folder / _READY
    if ready.exists() and not (folder / files[0]).exists():  # An earlier replacement was killed half way.
        for name in files:
            remove(folder / name)
    remove(ready)
    with atomic(ready) as draft:
        draft.mkdir()
        yield draft
    for name in files:
        remove(folder / name)
    for name in reversed(files):
        if (ready / name).exists():
            (ready / name).replace(folder / name)
    ready.rmdir()


def remove_output(folder: Path, kind: str) -> None:
    """Remove a folder of ours, except what else has been put there."""
    remove_matching(folder, *_OUTPUTS[kind], ".*.partial", _LOCK, _marker(folder, kind).name)


def remove_matching(folder: Path, *patterns: str) -> None:
    """Remove what matches the glob `patterns`, and then the folder if nothing else is in it."""
    for pattern in patterns:
        for path in list(folder.glob(pattern)):
            remove(path)
    with suppress(OSError):
        folder.rmdir()


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def digest(*paths: Path) -> str:
    """A hash of the files' content. Sizes and times can stay the same when a file changes."""
    whole = hashlib.sha256()
    for path in paths:
        if not path.is_file():
            raise InputError(
                f"{path} is {'a folder, and a file is needed' if path.is_dir() else 'not there'}."
            )
        with path.open("rb") as file:
            whole.update(hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()


def digest_values(values: Any) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()


def write_manifest(path: Path, version: int, content: dict[str, Any]) -> None:
    with atomic(path) as draft:
        manifest.write_manifest(draft, version, content)
