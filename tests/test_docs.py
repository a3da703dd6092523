import re
from pathlib import Path

import pytest

from ernie_kit.config import Recipe, Section
from ernie_kit.recipes import load_recipe

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    ("page", "downloads"),
    [
        ("pretraining.md", False),
        ("graphs.md", False),
        ("linking.md", False),
        ("data.md", True),
        ("masking.md", True),
    ],
)
def test_the_python_snippets_run(page, downloads, request, tmp_path, monkeypatch, capsys):
    if downloads:
        request.getfixturevalue("data")
    monkeypatch.chdir(tmp_path)
    for code in blocks(page, "python"):
        exec(code, {})
    assert capsys.readouterr().out


def test_the_sample_config_loads_and_every_key_is_described(write):
    [sample] = blocks("configuration.md", "yaml")
    assert load_recipe("bert", write("my.yaml", sample)).objectives == {"mlm": 1, "nsp": 0}
    keys = set()
    for name, value in Recipe():
        keys |= {f"{name}.{key}" for key, _ in value} if isinstance(value, Section) else {name}
    assert keys <= set(re.findall(r"`([\w.]+)`", (DOCS / "configuration.md").read_text("utf-8")))
