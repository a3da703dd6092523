"""The JSON file that gives a stored format its version."""

import json
from pathlib import Path
from typing import Any

from kg.errors import InputError


def write_manifest(path: Path, version: int, content: dict[str, Any]) -> None:
    path.write_text(json.dumps({"version": version} | content, indent=2, ensure_ascii=False), "utf-8")


def read_manifest(path: Path, version: int) -> dict[str, Any]:
    content: dict[str, Any] = json.loads(path.read_bytes())
    if (found := content.pop("version")) > version:
        raise InputError(f"{path} has format {found}, and this ernie-kit reads up to {version}. Upgrade it.")
    return content
