import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
import transformers
from hypothesis import settings

import ernie_kit
from ernie_kit import sample
from ernie_kit.model.feed import Feed
from ernie_kit.text.vocabulary import learn_pretrained

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def index_cache(tmp_path_factory, monkeypatch):
    """The tests keep their indexes of names out of the user's cache."""
    folder = tmp_path_factory.getbasetemp() / "assets"
    monkeypatch.setenv("HF_ASSETS_CACHE", str(folder))
    monkeypatch.setattr("huggingface_hub.utils._cache_assets.HF_ASSETS_CACHE", folder)


@pytest.fixture(scope="session")
def data():
    """The folder of real corpora. Tests that download a model ask for it too, so a plain run is offline."""
    if "ERNIE_KIT_DATA" not in os.environ:
        pytest.skip("ERNIE_KIT_DATA is not set")
    return Path(os.environ["ERNIE_KIT_DATA"])


@pytest.fixture(scope="session")
def texts():
    return sample.CORPUS.read_text("utf-8").strip().split("\n\n")


@pytest.fixture(scope="session")
def pretrained(texts):
    return learn_pretrained([*texts, "abcdefghijklmnopqrstuvwxyz 0123456789 [*-] 其家长生认证糖类抗原"], 900)


@pytest.fixture(scope="session")
def tokenizer(pretrained):
    return ernie_kit.Tokenizer(pretrained)


@pytest.fixture(scope="session")
def make_base(tmp_path_factory, pretrained):
    """Saves a tiny random `transformers` model with the tokenizer, and returns its folder."""

    def make(kind=transformers.BertForPreTraining, **changes):
        shape = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 48}
        torch.manual_seed(0)
        model = kind(kind.config_class(**{"vocab_size": len(pretrained)} | shape | changes))
        with torch.no_grad():  # Zero biases and unit gains would hide a mix-up between them.
            for parameter in model.parameters():
                parameter.add_(torch.randn_like(parameter), alpha=0.05)
        folder = tmp_path_factory.mktemp("base")
        model.save_pretrained(folder)
        pretrained.save_pretrained(folder)
        return folder

    return make


@pytest.fixture(scope="session")
def base(make_base):
    return make_base()


@pytest.fixture(scope="session")
def store(tmp_path_factory, base):
    out = tmp_path_factory.mktemp("store")
    return ernie_kit.prepare(sample.CORPUS, out, base=base, names=sample.NAMES, holdout=0.2)


@pytest.fixture(scope="session")
def feed():
    """Makes the encoder's input of tensors or lists."""

    def feed(ids, lengths, segments=None, **others):
        segments = np.zeros(len(ids), np.int64) if segments is None else np.asarray(segments)
        return Feed(np.asarray(ids), segments, np.asarray(lengths), **others)

    return feed


@pytest.fixture
def write(tmp_path):
    """Writes text, bytes, or a list of records as JSON lines."""

    def write(name, content):
        if isinstance(content, list):
            content = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in content)
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture(scope="session")
def python():
    """Runs code in a fresh interpreter, and returns what it printed."""

    def run(code, *arguments, **options):
        command = [sys.executable, "-c", code, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def graph(tmp_path_factory):
    """Made-up triples between all but ten of the sample's names."""
    names = sample.NAMES.read_text("utf-8").strip().split("\n")[10:]
    path = tmp_path_factory.mktemp("graph") / "triples.tsv"
    triples = (
        f"{name}\tr{step}\t{names[index - step]}\n" for index, name in enumerate(names) for step in (1, 3)
    )
    path.write_text("".join(triples), "utf-8")
    return path


@pytest.fixture(scope="session")
def fused(tmp_path_factory, base, graph):
    """A finished run of ernie-thu, with frozen vectors for most entities and learned ones for the rest."""
    settings = {"fusion.transe": {"epochs": 2, "dim": 12}, "corpus.holdout": 0.2, "training.head_steps": 0}
    return ernie_kit.pretrain(
        "ernie-thu",
        sample.CORPUS,
        tmp_path_factory.mktemp("fused"),
        overrides=settings | {"runtime.device": "cpu", "runtime.precision": "fp32"},
        base=base,
        graph=graph,
        names=sample.NAMES,
        steps=12,
        batch_tokens=256,
        lr=3e-3,
    )


@pytest.fixture
def train(store, base, tmp_path):
    """Runs a few small steps. Dotted keywords are recipe keys."""

    def train(out="run", variant="ernie-1", **changes):
        defaults = {"base": base, "corpus": store.folder, "steps": 6, "batch_tokens": 256, "max_length": 64}
        overrides = {"runtime.device": "cpu"} | {key: changes.pop(key) for key in list(changes) if "." in key}
        return ernie_kit.pretrain(variant, out=tmp_path / out, overrides=overrides, **defaults | changes)

    return train


@pytest.fixture(scope="session")
def weights():
    return lambda folder: safetensors.torch.load_file(folder / "model.safetensors")


CITIES = ["Harbin", "Paris", "Cairo", "哈尔滨", "London", "北京"]
RIVERS = ["Nile", "长江", "Thames", "Seine"]


def _rows(task):
    for city in CITIES:
        for river in RIVERS:
            for flipped in (False, True):
                text = f"the {river} and {city}" if flipped else f"{city} is on the {river}"
                at = text.index(city)
                near = text.index(river)
                spans = [[at, at + len(city), "city"], [near, near + len(river), "river"]]
                yield {
                    "classify": {"text": text, "label": "and" if flipped else "on"},
                    "tag": {"text": text, "spans": spans},
                    "span": {"context": text, "question": "which city", "answers": [city]},
                    "typing": {
                        "sent": text,
                        "start": spans[flipped][0],
                        "end": spans[flipped][1],
                        "labels": [spans[flipped][2], "place"],
                    },
                    "relation": {
                        "text": text,
                        "h": {"pos": spans[0][:2]},
                        "t": {"pos": spans[1][:2]},
                        "relation": "NA" if flipped else "on",
                    },
                    "generate": {"source": text, "target": river},
                }[task]


@pytest.fixture(scope="session")
def rows():
    """A small task that a tiny model can learn."""
    return lambda task: list(_rows(task))


@pytest.fixture
def tune(base, rows, write, tmp_path):
    def tune(task, train=None, out="tuned", model=base, **options):
        train = train or write(f"{task}.jsonl", rows(task))
        settings = {
            "epochs": 1,
            "batch_size": 16,
            "lr": 5e-3,
            "head_boost": 1,
            "runtime": {"device": "cpu", "precision": "fp32"},
        } | options
        return ernie_kit.finetune(task, model, train, tmp_path / out, **settings)

    return tune
