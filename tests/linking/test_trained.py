import pickle
import shutil

import pytest
import torch
import transformers

import ernie_kit
from ernie_kit import InputError, sample
from ernie_kit.engine.loop import Loop

SPELLINGS = {"Q1": "Chang Jiang", "Q2": "Huang He", "Q3": "Sungari", "Q4": "Pearl River"}
FRAMES = [
    "Boats sail on the {} today.",
    "The {} is wide.",
    "They crossed the {} in winter.",
    "We saw the {}.",
]


def document(frame, entity):
    start = frame.index("{}")
    mention = {"start": start, "end": start + len(SPELLINGS[entity]), "entity": entity}
    return {"text": frame.format(SPELLINGS[entity]), "mentions": [mention]}


@pytest.fixture
def documents(write):
    return write("train.jsonl", [document(frame, entity) for frame in FRAMES for entity in SPELLINGS])


@pytest.fixture
def pairs(write):
    rows = [(f"{start}{term}", entity) for entity, term in SPELLINGS.items() for start in ("", "River ")]
    return write("train.tsv", "".join(f"{term}\t{entity}\n" for term, entity in rows))


@pytest.fixture
def train_linker(base, names, tmp_path):
    def train_linker(file, out="run", model=base, **options):
        return ernie_kit.finetune("link", model, file, tmp_path / out, names=names, **options)

    return train_linker


def test_mentions_teach_a_linker_that_every_command_takes(train_linker, documents, write, base, tmp_path):
    dev = write("dev.jsonl", [document("They sail on the {} in winter.", entity) for entity in SPELLINGS])
    run = train_linker(documents, dev=dev, dropout=0)
    assert (run.scores["accuracy"], run.scores["f1"]) == (1, 1)
    assert ernie_kit.score_links(dev, model=run.model)["f1"] == 1
    assert ernie_kit.score_terms(dev, model=run.model)["accuracy"] == 1
    text = "The Huang He is wide."
    [[mention]] = pickle.loads(pickle.dumps(ernie_kit.load_linker(run.model))).link([text])
    assert (*mention[:3], mention.name) == (4, 12, "Q2", "Yellow River")
    assert transformers.AutoModelForTokenClassification.from_pretrained(run.model).num_labels == 3

    corpus = write(
        "corpus.txt", "\n\n".join(frame.format(name) for frame in FRAMES for name in SPELLINGS.values())
    )
    store = ernie_kit.prepare(corpus, tmp_path / "store", base=base, linker=run.model, holdout=0)
    assert len(store.train.mentions) == 16
    fused = ernie_kit.pretrain("ernie-thu", corpus, tmp_path / "fused", base=base, linker=run.model, steps=2)
    shutil.rmtree(run.folder)
    assert ernie_kit.load_linker(store.folder).link([text, ""]) == [[mention], []]
    assert ernie_kit.load(fused.model).encode(text)[0].mentions == [mention]


def test_pairs_teach_a_linker_too(train_linker, pairs):
    run = train_linker(pairs, dropout=0)
    losses = [record["loss/terms"] for record in run.metrics]
    assert losses[-1] < losses[0] / 2
    assert ernie_kit.build_normalizer(run.model).normalize(["the huang he river"])[0].answers == ["Q2"]
    [found] = ernie_kit.load_linker(run.model).link(["From the Huang He to the Yangtze."])
    assert [mention.entity for mention in found] == ["Q2", "Q1"]


def test_micro_batches_do_not_change_the_training(train_linker, documents):
    runs = [
        train_linker(
            documents,
            f"run{tokens}",
            epochs=2,
            batch_size=10,
            dropout=0,
            overrides={"runtime": {"micro_batch_tokens": tokens, "precision": "fp32", "log_every": 1}},
        )
        for tokens in (16, 4096)
    ]
    small, large = ([record[key] for record in run.metrics for key in ("loss", "grad_norm")] for run in runs)
    assert small == pytest.approx(large, rel=1e-3)


def test_a_stopped_run_resumes_to_the_same_weights(train_linker, pairs, names, weights, monkeypatch):
    options = {"epochs": 2, "overrides": {"runtime.save_every": 3}}
    whole = train_linker(pairs, "whole", **options)
    step = Loop.step
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(
            Loop, "step", lambda self, index, *rest: step(self, index, *rest) if index < 4 else 1 / 0
        )
        train_linker(pairs, **options)
    torch.testing.assert_close(weights(train_linker(pairs, **options).model), weights(whole.model))
    names.write_text(names.read_text() + "Q5\tNile\n")
    with pytest.raises(InputError, match="the names changed"):
        train_linker(pairs, **options)


def test_a_linker_refuses_another_encoder(train_linker, pairs):
    first, second = (train_linker(pairs, f"run{epochs}", epochs=epochs).model for epochs in (1, 2))
    shutil.copy(second / "model.safetensors", first)
    with pytest.raises(InputError, match="another encoder"):
        ernie_kit.build_normalizer(first)


def test_what_cannot_work_is_refused_before_anything_is_written(
    train_linker, pairs, documents, base, fused, tmp_path
):
    with pytest.raises(InputError, match="--names or --graph"):
        ernie_kit.finetune("link", base, pairs, tmp_path / "run")
    with pytest.raises(InputError, match="for the task link"):
        ernie_kit.finetune("tag", base, documents, tmp_path / "run", names=sample.NAMES)
    with pytest.raises(InputError, match="fuses entities"):
        train_linker(pairs, model=fused.model)
    with pytest.raises(InputError, match="the same form"):
        train_linker(pairs, dev=documents)
    assert not (tmp_path / "run").exists()
