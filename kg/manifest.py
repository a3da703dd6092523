"""Manifests, the JSON files that hold the version of a stored format, and errors for damaged files."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from kg.errors import InputError


def write_manifest(path: Path, version: int, content: dict[str, Any]) -> None:
    path.write_text(json.dumps({"version": version} | content, indent=2, ensure_ascii=False), "utf-8")


def read_manifest(path: Path, version: int, /, **fields: type) -> dict[str, Any]:
    """The content without its version. It must have each of the `fields`, with a value of that type."""
    with reading(path):
        content: dict[str, Any] = json.loads(path.read_bytes())
        stored_version = content.pop("version")
        if stored_version > version:
            raise InputError(
                f"{path} has format {stored_version}, and this ernie-kit reads up to {version}. Upgrade it."
            )
        for name, expected_type in fields.items():
            if not isinstance(content[name], expected_type):
                raise TypeError(f"'{name}' is not a {expected_type.__name__}")
    return content


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """If the block cannot parse the stored file or finds wrong content, raise an error that names `path`."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, EOFError, SafetensorError) as error:
        reason = f"it has no {error}" if isinstance(error, KeyError) else error
        raise InputError(
            f"{path} is damaged, or ernie-kit did not write it ({reason}). Restore it, or use another folder."
        ) from error
