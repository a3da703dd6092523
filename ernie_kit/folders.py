"""Output folders: a crash leaves nothing half-written, and nobody else's file is touched."""

import hashlib
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from kg import manifest
from kg.errors import InputError


def is_claimed(folder: Path, kind: str) -> bool:
    return (folder / f".ernie-kit-{kind}").exists()


@contextmanager
def claim(folder: Path, kind: str) -> Iterator[None]:
    """Hold a folder that is new, empty or already a `kind` of ours, against any other process."""
    if not is_claimed(folder, kind):
        if folder.is_file() or (folder.exists() and any(folder.iterdir())):
            raise InputError(f"{folder} holds other files, and is no ernie-kit {kind}. Choose another --out.")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f".ernie-kit-{kind}").touch()
    lock = FileLock(folder / ".lock", blocking=False)
    try:
        lock.acquire()
    except Timeout as error:
        raise InputError(f"Another process is writing to {folder}. Wait, or choose another --out.") from error
    try:
        yield
    finally:
        lock.release()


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
        yield draft
        for file in filter(Path.is_file, [draft, *draft.rglob("*")]):
            file.chmod(staging.stat().st_mode & 0o666)  # safetensors ignores the umask.
            with file.open("r+b") as handle:
                os.fsync(handle.fileno())
        draft.replace(path)
    finally:
        remove(staging)


@contextmanager
def replacing(folder: Path, files: Sequence[str]) -> Iterator[Path]:
    """A folder to write some of `files` in, which then replace all of those in `folder`.

    The first is the one that readers look for, so it is the first to go and the last to come.
    """
    ready = folder / ".ready"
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


def remove(path: Path) -> None:
    if path.is_dir():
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
