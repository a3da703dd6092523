"""An input that has changed under a run is never taken for the one that the run was started on."""

import json
import shutil

import pytest
import yaml

import ernie_kit
from ernie_kit import InputError, sample
from ernie_kit.engine.loop import Loop
from ernie_kit.pretraining.run import PretrainingRun
from ernie_kit.study.design import read_study
from ernie_kit.study.trials import plan_trials

SMALL = {"steps": 2, "batch_tokens": 128, "max_length": 64}
ROWS = "text\tlabel\nthe river\tx\na city\ty\n"


@pytest.fixture
def prepare(base, graph, tmp_path):
    def prepare(holdout):
        return ernie_kit.prepare(sample.CORPUS, tmp_path / "data", base=base, graph=graph, holdout=holdout)

    return prepare


def test_a_run_whose_store_was_prepared_again_is_not_probed_continued_or_reported(prepare, base, tmp_path):
    run = ernie_kit.pretrain("bert", prepare(0.2).folder, tmp_path / "run", base=base, **SMALL)
    before = ernie_kit.probe(run.model)
    store = prepare(0.45)
    for attempt in (
        lambda: ernie_kit.probe(run.model),
        lambda: ernie_kit.probe(run.model, corpus=store.folder),
        lambda: ernie_kit.report(run.folder),
        lambda: ernie_kit.pretrain("bert", None, tmp_path / "next", from_run=run.folder, **SMALL),
    ):
        with pytest.raises(InputError, match="prepared again"):
            attempt()
    prepare(0.2)
    assert ernie_kit.probe(run.model) == before


def test_a_run_does_not_ship_the_linker_of_a_store_prepared_meanwhile(prepare, base, tmp_path, monkeypatch):
    folder = prepare(0.2).folder
    train = Loop.run
    with monkeypatch.context() as patch, pytest.raises(InputError, match="prepared again"):
        patch.setattr(Loop, "run", lambda *arguments: (train(*arguments), prepare(0.45)))
        ernie_kit.pretrain("bert", folder, tmp_path / "run", base=base, **SMALL)
    assert not (tmp_path / "run/model").exists()
    assert ernie_kit.pretrain(
        "bert", prepare(0.2).folder, tmp_path / "run", base=base, **SMALL
    ).model.exists()


def test_training_text_is_not_probed_in_place_of_a_deleted_store(fused, tmp_path):
    copy = shutil.copytree(fused.folder, tmp_path / "run", ignore=shutil.ignore_patterns("data"))
    with pytest.raises(InputError, match="has not seen"):
        ernie_kit.probe(copy)


def change_tokenizer(model):
    file = model / "tokenizer.json"
    content = json.loads(file.read_bytes())
    vocabulary = content["model"]["vocab"]
    vocabulary["a"], vocabulary["b"] = vocabulary["b"], vocabulary["a"]
    file.write_text(json.dumps(content))


def change_linker(model):
    file = model / "linker/weights.json"
    file.write_text(json.dumps(json.loads(file.read_bytes()) | {"threshold": 0.2}))


@pytest.mark.parametrize(("change", "part"), [(change_tokenizer, "tokenizer"), (change_linker, "linker")])
def test_a_model_with_another_tokenizer_or_linker_is_another_input(fused, write, tmp_path, change, part):
    model = shutil.copytree(fused.model, tmp_path / "model")
    commands = (
        lambda: ernie_kit.finetune("classify", model, write("a.tsv", ROWS), tmp_path / "tuned", epochs=1),
        lambda: ernie_kit.pretrain("bert", sample.CORPUS, tmp_path / "run", base=model, **SMALL),
    )
    for command in commands:
        command()
    change(model)
    for command in commands:
        with pytest.raises(InputError, match=f"model's {part} changed"):
            command()


def test_a_run_that_recorded_no_tokenizer_or_linker_counts_as_finished(base, write, tmp_path, monkeypatch):
    rows = write("a.tsv", ROWS)
    run = ernie_kit.finetune("classify", base, rows, tmp_path / "tuned", epochs=1)
    manifest = run.manifest | {"version": 1}
    del manifest["inputs"]["model's tokenizer"], manifest["inputs"]["model's linker"]
    write("tuned/run.json", json.dumps(manifest))
    monkeypatch.setattr(Loop, "step", None)
    assert ernie_kit.finetune("classify", base, rows, run.folder, epochs=1).scores == run.scores


def test_all_that_decides_a_trial_is_in_its_name(fused, write, tmp_path):
    run = PretrainingRun(shutil.copytree(fused.folder, tmp_path / "run"))
    write("a.tsv", ROWS)
    write("b.tsv", ROWS + "a lake\tx\n")

    def name(**changes):
        task = {"task": "classify", "train": "a.tsv", "dev": "b.tsv"} | changes
        study = {"corpus": str(sample.CORPUS), "variants": [], "seeds": 1, "tasks": {"t": task}}
        [trial] = plan_trials(read_study(write("study.yaml", yaml.safe_dump(study))), {"bert": run}, tmp_path)
        return trial.file.name

    assert name() == name()
    names = [name(), name(dev=None, test="b.tsv"), name(task="tag"), name(finetune={"lr": 0.1})]
    for change in (change_tokenizer, change_linker):
        change(run.model)
        names.append(name())
    assert len(set(names)) == len(names)


def test_a_dev_file_renamed_to_test_scores_as_in_a_fresh_folder(base, write, tmp_path):
    write("a.tsv", ROWS)
    write("b.tsv", "text\tlabel\nthe lake\tx\na town\ty\n")

    def compare(role, out):
        task = {"task": "classify", "train": "a.tsv", role: "b.tsv", "finetune": {"epochs": 3}}
        study = {"corpus": str(sample.CORPUS), "base": str(base), "variants": [], "steps": 2, "seeds": 1}
        study |= {"batch_tokens": 128, "tasks": {"t": task}}
        results = ernie_kit.compare(write("study.yaml", yaml.safe_dump(study)), tmp_path / out)
        return results["tasks"]["t"]["variants"]["bert"] | {"seconds": None}

    assert compare("dev", "used")["dev"] is not None
    assert compare("test", "used") == compare("test", "fresh")
