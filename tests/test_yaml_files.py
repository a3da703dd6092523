import pytest

from ernie_kit import InputError
from ernie_kit.overrides import read_yaml


def test_a_repeated_key_is_refused_with_its_line(write):
    with pytest.raises(InputError, match="line 3 repeats the key 'training'"):
        read_yaml(write("recipe.yaml", "training: {steps: 5}\nmasking: {rate: 0.2}\ntraining: {lr: 1}\n"))


def test_a_merged_key_may_be_overridden(write):
    path = write("study.yaml", "a: &shared {steps: 5, lr: 1}\nb: {<<: *shared, lr: 2}\n")
    assert read_yaml(path)["b"] == {"steps": 5, "lr": 2}
