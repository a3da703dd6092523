import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

from masking import PluginError, check_strategy, draw, load_strategy
from masking.spans import as_spans
from masking.strategies import basic, word

EXAMPLE = Path(__file__).parents[2] / "examples/masking_plugin"


def test_the_example_loads_by_entry_point(write, tmp_path, monkeypatch):
    declared = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]["entry-points"]
    [(group, points)] = declared.items()
    write("example-1.dist-info/METADATA", "Name: example\nVersion: 1\n")
    write("example-1.dist-info/entry_points.txt", f"[{group}]\nrare = {points['rare']}\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.syspath_prepend(EXAMPLE)
    check_strategy(load_strategy("rare", share=0.3), whole_entities=True)


def test_a_module_in_the_working_folder_loads_by_name(write, tmp_path, monkeypatch):
    write("mine.py", "from masking.strategies import word as choose")
    monkeypatch.chdir(tmp_path)
    before = list(sys.path)
    assert load_strategy("mine:choose").func is word
    assert sys.path == before


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("entitty", {}, "not one of basic, entity, knowledge"),
        ("no_such_module:x", {}, "Cannot load 'no_such_module:x'"),
        ("word", {"size": 2}, "unexpected keyword argument 'size'"),
        ("knowledge", {"entity": 0.9}, "at most 1"),
    ],
)
def test_a_bad_name_or_option_is_explained(name, options, message):
    with pytest.raises(PluginError, match=message):
        load_strategy(name, **options)


def _overwrite(stream, rate, rng):
    stream.ids[:] = 0
    return word(stream, rate, rng)


@pytest.mark.parametrize(
    ("strategy", "fault"),
    [
        (basic, "partly hidden"),
        (lambda stream, rate, rng: word(stream, rate / 2, rng), "asked for 15.0%"),
        (lambda stream, rate, _: word(stream, rate, np.random.default_rng(0)), "two seeds"),
        (lambda stream, rate, _: word(stream, rate, np.random.default_rng()), "one seed"),
        (lambda stream, rate, rng: {"last": as_spans([(len(stream) - 1, len(stream))])}, "special token"),
        (lambda stream, rate, rng: {"a": stream.words, "b": draw(stream.words, 9, rng)}, "overlap"),
        (_overwrite, "was changed"),
    ],
)
def test_the_contract_catches(strategy, fault):
    with pytest.raises(AssertionError, match=fault):
        check_strategy(strategy)
