import json
import re
import shutil
from pathlib import Path

import pytest
import safetensors.torch
from make_samples import TEXT, pretrain

import ernie_kit
import kg
from ernie_kit import InputError
from ernie_kit.corpus.store import Store


@pytest.fixture(params=sorted(path.name for path in Path(__file__).parent.glob("v[0-9]*")))
def folder(request, tmp_path):
    return shutil.copytree(Path(__file__).with_name(request.param), tmp_path / "sample")


def assert_embeds_as_before(folder):
    expected = json.loads((folder / "expected.json").read_text())
    assert ernie_kit.load(folder / "run/model").embed(TEXT)[0].tolist() == pytest.approx(
        expected["embedding"], abs=1e-4
    )


def test_models_give_the_answers_that_they_gave(folder):
    assert_embeds_as_before(folder)
    expected = json.loads((folder / "expected.json").read_text())
    [found] = ernie_kit.load(folder / "tuned").predict(TEXT)
    assert found == {"label": expected["label"], "score": pytest.approx(expected["score"], abs=1e-4)}


def test_the_store_vectors_and_linker_open(folder):
    store = Store.open(folder / "run/data")
    linker = ernie_kit.load_linker(folder / "run/data")
    assert len(store.train) + len(store.validation) == store.coverage.tokens and len(store.train.mentions)
    assert {mention.entity for mention in linker.link([TEXT])[0]} >= {"哈尔滨", "Songhua River"}
    assert kg.Vectors.load(folder / "run/vectors").of_graph(kg.read_graph(folder / "triples.tsv")).shape == (
        4,
        4,
    )


def test_the_run_is_finished_from_its_checkpoint(folder, caplog):
    shutil.rmtree(folder / "run/model")
    caplog.set_level("INFO", "ernie_kit")
    pretrain(folder)
    assert "Resuming after step 6" in caplog.text
    assert_embeds_as_before(folder)


@pytest.mark.parametrize(
    "file",
    [
        "data/store.json",
        "data/linker/linker.json",
        "data/linker/weights.json",
        "vectors/vectors.json",
        "run.json",
        "checkpoints/step-000000006.safetensors",
        "model/config.json",
        "model/words.json",
    ],
)
def test_a_newer_version_is_refused(folder, file):
    path = folder / "run" / file
    if path.suffix == ".json":
        path.write_text(re.sub(r'version": \d+', 'version": 99', path.read_text("utf-8")), "utf-8")
    else:
        safetensors.torch.save_file({}, path, {"version": "99"})
    with pytest.raises(InputError, match="Upgrade it"):
        if not file.startswith("model"):
            shutil.rmtree(folder / "run/model")
        ernie_kit.load(pretrain(folder).model).embed(TEXT)
