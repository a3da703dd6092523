import tomllib
from importlib import import_module
from pathlib import Path

import pytest

import ernie_kit

ROOT = Path(__file__).parents[1]


def test_the_wheel_lists_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]["packages"]
    files = [file for name in ("ernie_kit", "kg", "masking") for file in (ROOT / name).rglob("*.py")]
    found = {".".join(file.parent.relative_to(ROOT).parts) for file in files}
    assert set(listed) == found | {"ernie_kit.configs"}


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("ernie_kit.objectives.rows", "Rows"),
        ("ernie_kit.objectives.sentence_level", "SentenceObjective"),
        ("kg.embedding.vectors", "Vectors"),
        ("kg.linking.contract", "Linker"),
    ],
)
def test_a_documented_class_is_defined_where_the_docs_say(module, name):
    assert getattr(import_module(module), name).__module__ == module


def test_every_public_name_loads():
    assert [name for name in ernie_kit._MODULES if getattr(ernie_kit, name).__name__ != name] == []
