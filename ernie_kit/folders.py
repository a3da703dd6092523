"""Output folders: a crash leaves nothing half-written, and nobody else's file is touched."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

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


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def digest(*paths: Path) -> str:
    """A hash of the files' content. Sizes and times can stay the same when a file changes."""
    whole = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            whole.update(hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()


def write_manifest(path: Path, version: int, content: dict[str, Any]) -> None:
    with atomic(path) as draft:
        draft.write_text(json.dumps({"version": version} | content, indent=2, ensure_ascii=False), "utf-8")


def read_manifest(path: Path, version: int) -> dict[str, Any]:
    content: dict[str, Any] = json.loads(path.read_bytes())
    if (found := content.pop("version")) > version:
        raise InputError(f"{path} has format {found}, and this ernie-kit reads up to {version}. Upgrade it.")
    return content
