"""Scores that can be trusted, predictions that name their rows, and defaults for few rows."""

import pytest
import yaml

import ernie_kit
from ernie_kit import InputError
from ernie_kit.engine.loop import Loop

NEW_ROW = {"text": "the Seine and Harbin and Cairo", "label": "and"}


def test_a_dev_or_test_file_of_training_rows_is_refused(tune, rows, write, tmp_path):
    retyped = write("dev.jsonl", [row | {"text": f" {row['text'].upper()}"} for row in rows("classify")[:5]])
    with pytest.raises(InputError, match=r"Every row of .*dev.jsonl is also a training row"):
        tune("classify", dev=retyped)
    assert not (tmp_path / "tuned").exists()
    run = tune("classify")
    for model in (run.model, run.folder):
        with pytest.raises(InputError, match="--allow-overlap"):
            ernie_kit.evaluate(model, retyped)
    assert ernie_kit.evaluate(run.model, retyped, allow_overlap=True)["rows_in_training"] == 5


def test_with_an_overlap_the_other_rows_are_scored_too(tune, rows, write):
    dev = write("dev.jsonl", [*rows("classify")[:3], NEW_ROW])
    run = tune("classify", dev=dev)
    alone = ernie_kit.evaluate(run.model, write("new.jsonl", [NEW_ROW]))
    assert "rows_in_training" not in alone
    for scores in (run.scores, ernie_kit.evaluate(run.model, dev)):
        assert (scores["rows_in_training"], scores["unseen_accuracy"]) == (3, alone["accuracy"])


def test_each_prediction_names_its_row_and_carries_its_id(tune, write):
    train = "".join(f"{n},note {n},{n % 2}\n" for n in range(8))
    run = tune("classify", write("train.csv", ",complaint,spam\n" + train))
    found = ernie_kit.predict(run.model, write("a.csv", "complaint,id\ngood,x7\n,x8\n"))
    assert [(prediction["row"], prediction["id"]) for prediction in found] == [(1, "x7"), (2, "x8")]
    assert len(list(ernie_kit.predict(run.model, write("b.csv", "complaint\ngood\nbad\n")))) == 2


def test_few_rows_get_hundreds_of_steps_and_a_resumed_run_keeps_its_first_defaults(
    tune, rows, write, tmp_path, monkeypatch
):
    settings = {"epochs": None, "batch_size": None, "train": write("few.jsonl", rows("tag")[:25])}
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Loop, "step", lambda *_: 1 / 0)
        tune("tag", **settings)
    config = yaml.safe_load((file := tmp_path / "tuned/config.yaml").read_text())
    assert config["epochs"] * 25 / config["batch_size"] >= 300
    file.write_text(yaml.safe_dump(config | {"epochs": 2, "batch_size": 16}))
    assert tune("tag", **settings).scores["step"] == 4


def test_training_rows_are_the_same_however_the_file_is_grouped(tune, monkeypatch):
    whole = tune("tag", out="whole")
    monkeypatch.setattr("ernie_kit.finetuning.examples.GROUP_CHARACTERS", 50)
    assert tune("tag", out="grouped").metrics[-1]["loss"] == whole.metrics[-1]["loss"]
