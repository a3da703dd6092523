"""Nothing of the user's is replaced, deleted or shipped, and `~` is the home folder."""

import shutil
import sys
from pathlib import Path

import pytest
import yaml

import ernie_kit
import kg
from ernie_kit import InputError, sample
from ernie_kit.engine.loop import Loop
from ernie_kit.folders import claim

SMALL = {"steps": 2, "batch_tokens": 128, "max_length": 64}
ROWS = "text\tlabel\nthe river\tx\na city\ty\n"


def fail(*_):
    raise InputError("It failed.")


@pytest.mark.parametrize(
    "name",
    ["train/mine.txt", "train/ids.bin", "validation", "tokenizer/tokenizer.json", "linker/a", "store.json"],
)
def test_a_file_in_the_way_of_a_failed_preparation_is_not_replaced(base, write, tmp_path, name):
    with pytest.raises(InputError, match="None of the"):
        ernie_kit.prepare(sample.CORPUS, tmp_path / "data", base=base, names=write("n.txt", "Xanadu\n"))
    mine = write(f"data/{name}", "mine")
    with pytest.raises(InputError, match="did not write it"):
        ernie_kit.prepare(sample.CORPUS, tmp_path / "data", base=base)
    assert mine.read_text() == "mine"


def test_files_in_a_store_outlast_its_next_preparation(base, write, tmp_path):
    ernie_kit.prepare(sample.CORPUS, tmp_path / "data", base=base)
    files = [write(f"data/{name}", "mine") for name in ("notes.txt", "shards/part.txt")]
    assert not len(ernie_kit.prepare(sample.CORPUS, tmp_path / "data", base=base, holdout=0).validation)
    files.append(write("data/train/part.txt", "mine"))
    with pytest.raises(InputError, match=r"part\.txt would be replaced"):
        ernie_kit.prepare(sample.CORPUS, tmp_path / "data", base=base)
    assert [file.read_text() for file in files] == ["mine"] * 3


def test_a_store_that_was_killed_while_it_took_its_place_is_finished(base, tmp_path, monkeypatch):
    replace = Path.replace
    with monkeypatch.context() as patch, pytest.raises(InputError, match="It failed"):
        patch.setattr(Path, "replace", lambda old, new: fail() if new.name == "train" else replace(old, new))
        ernie_kit.prepare(sample.CORPUS, tmp_path / "data", base=base)
    assert (tmp_path / "data/validation").exists()
    assert len(ernie_kit.prepare(sample.CORPUS, tmp_path / "data", base=base).train)


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("run", "config.yaml"),
        ("run", "model/notes.txt"),
        ("fine-tuning run", "metrics.jsonl"),
        ("comparison", "results.json"),
        ("comparison", "report.html"),
    ],
)
def test_a_folder_that_was_never_started_owns_none_of_its_usual_names(write, tmp_path, kind, name):
    with claim(tmp_path / "out", kind):
        write("out/data/begun", "")
    write(f"out/{name}", "{}")
    with pytest.raises(InputError, match="did not write it"), claim(tmp_path / "out", kind):
        pass


def test_a_folder_in_which_nothing_was_written_is_given_up(tmp_path):
    with pytest.raises(InputError, match="It failed"), claim(tmp_path / "out", "graph"):
        fail()
    assert not list((tmp_path / "out").iterdir())


def test_a_resumed_run_keeps_files_among_its_checkpoints_and_a_foreign_page(
    base, write, tmp_path, monkeypatch
):
    def finetune():
        return ernie_kit.finetune("classify", base, write("a.tsv", ROWS), tmp_path / "run", epochs=1)

    with monkeypatch.context() as patch, pytest.raises(InputError, match="It failed"):
        patch.setattr(Loop, "step", fail)
        finetune()
    files = [write("run/checkpoints/step-mine.safetensors", "mine")]
    run = finetune()
    files.append(write("run/report.html", "mine"))
    with pytest.raises(InputError, match="did not write it"):
        ernie_kit.report(run.folder)
    assert [file.read_text() for file in files] == ["mine"] * 2


def test_a_tilde_is_the_home_folder_in_every_call(base, graph, fused, write, tmp_path, monkeypatch):
    home = tmp_path / "home"
    for name, source in (("base", base), ("fused", fused.folder)):
        shutil.copytree(source, home / name)
    for name, source in (("text.txt", sample.CORPUS), ("names.txt", sample.NAMES), ("graph.tsv", graph)):
        shutil.copy(source, home / name)
    write("home/rows.tsv", ROWS)
    write("home/dev.tsv", "text\tlabel\nthe lake\tx\n")
    write("home/recipe.yaml", "objectives: {capitalization: 1}")
    write("home/titles.tsv", "Paris\tParis\n")
    study = {"corpus": "~/text.txt", "base": "~/base", "variants": [], "steps": 2, "batch_tokens": 128}
    write("home/study.yaml", yaml.safe_dump(study))
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("USERPROFILE" if sys.platform == "win32" else "HOME", str(home))

    knowledge = {"names": "~/names.txt", "titles": "~/titles.tsv"}
    ernie_kit.import_graph("~/graph.tsv", "~/out/graph", **knowledge)
    ernie_kit.prune_graph("~/out/graph", "~/out/pruned", corpus="~/text.txt")
    ernie_kit.train_graph("~/out/graph", "~/out/vectors", epochs=1, dim=4)
    ernie_kit.prepare("~/text.txt", "~/out/store", base="~/base", graph="~/graph.tsv", **knowledge)
    ernie_kit.pretrain(
        "ernie-thu", "~/out/store", "~/out/run", base="~/base", vectors="~/out/vectors", **SMALL
    )
    ernie_kit.pretrain("bert", None, "~/out/next", from_run="~/out/run", config="~/recipe.yaml", steps=10)
    ernie_kit.add_words("~/base", "~/out/words", corpus="~/text.txt", words=5)
    ernie_kit.finetune("classify", "~/base", "~/rows.tsv", "~/out/tuned", dev="~/dev.tsv", epochs=1)
    ernie_kit.compare("~/study.yaml", "~/out/study")
    assert ernie_kit.evaluate("~/out/tuned", "~/dev.tsv")
    assert ernie_kit.probe("~/fused", corpus="~/text.txt")["entities"]["count"]
    assert ernie_kit.report("~/out/run") == home / "out/run/report.html"
    assert ernie_kit.load_linker("~/out/store").entities
    assert kg.Vectors.load("~/out/vectors").entities
    assert list(ernie_kit.link("~/text.txt", model="~/fused/model"))
    assert list(ernie_kit.mask("~/text.txt", base="~/base", names="~/names.txt"))
    assert ernie_kit.Tokenizer.from_pretrained("~/base").vocabulary
    assert len(list((home / "out").iterdir())) == 9
    assert not list((tmp_path / "work").iterdir())


def files_that_hold(folder, *texts):
    files = filter(Path.is_file, folder.rglob("*"))
    return [file.name for file in files if any(str(text).encode() in file.read_bytes() for text in texts)]


@pytest.mark.parametrize("variant", ["ernie-thu", "wobert"])
def test_no_path_is_shipped_even_if_the_base_is_moved(base, graph, write, tmp_path, monkeypatch, variant):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(base, "secret/base")
    train = Loop.run
    keys = {"fusion.transe": {"epochs": 1, "dim": 4}, "corpus.words": 5}
    with monkeypatch.context() as patch:
        patch.setattr(Loop, "run", lambda *arguments: (train(*arguments), shutil.move("secret", "moved")))
        run = ernie_kit.pretrain(
            variant, sample.CORPUS, tmp_path / "run", base="secret/base", graph=graph, overrides=keys, **SMALL
        )
    tuned = ernie_kit.finetune("classify", run.model, write("a.tsv", ROWS), tmp_path / "tuned", epochs=1)
    for finished in (run, tuned):
        shutil.copy(finished.folder / "report.html", finished.model)
        assert not files_that_hold(finished.model, tmp_path.parent, sample.CORPUS.parent, "secret/")
        assert not files_that_hold(finished.model, "pip install ernie-kit")
    assert "a local model" in (run.model / "README.md").read_text("utf-8")


def test_an_onnx_file_names_no_folder(fused, tmp_path):
    pytest.importorskip("onnxscript")
    ernie_kit.export(fused.model, tmp_path)
    assert not files_that_hold(tmp_path, Path(ernie_kit.__file__).parent, sys.prefix, fused.folder)
