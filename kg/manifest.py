"""The JSON file that gives a stored format its version, and the refusal of a stored file that is damaged."""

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
        if (found := content.pop("version")) > version:
            raise InputError(
                f"{path} has format {found}, and this ernie-kit reads up to {version}. Upgrade it."
            )
        for name, kind in fields.items():
            if not isinstance(content[name], kind):
                raise TypeError(f"'{name}' is not a {kind.__name__}")
    return content


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Refuse the stored file `path` by name, if the block fails to parse it or finds the wrong content."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, EOFError, SafetensorError) as error:
        reason = f"it has no {error}" if isinstance(error, KeyError) else error
        raise InputError(
            f"{path} is damaged, or ernie-kit did not write it ({reason}). Restore it, or use another folder."
        ) from error
