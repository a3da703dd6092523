"""Kills, full disks, rival processes, other people's files, and input past the limits."""

import errno
import gzip
import json
import os
import signal
import subprocess
import sys

import pytest

import ernie_kit
from ernie_kit import InputError, sample
from ernie_kit.folders import claim
from kg.files import LONGEST_LINE

KILLED = """
import json, os, signal, sys
import ernie_kit, kg.embedding.transe, torch

settings = json.loads(sys.argv[1])
ernie_kit.pretrain, torch.set_num_threads(1)
for place in sys.argv[2:]:
    if not (child := os.fork()):
        def die(*_):
            os.kill(os.getpid(), signal.SIGKILL)
        if place == "epoch":
            kg.embedding.transe.SoftmaxTransE.run_epoch = die
        else:
            os.fsync = lambda file: place in os.readlink(f"/proc/self/fd/{file}") and die()
        ernie_kit.pretrain("ernie-thu", **settings)
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
"""
PLACES = ["shards/.0", "train/ids.bin", "store.json", "entities.npy", "step-000000004", "model.safetensors"]
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and resource limits")


@pytest.fixture
def settings(base, graph, tmp_path):
    keys = {"fusion.transe": {"epochs": 1, "dim": 4}, "runtime.device": "cpu", "runtime.precision": "fp32"}
    named = {"corpus": sample.CORPUS, "base": base, "graph": graph, "out": tmp_path / "run"}
    return {key: str(path) for key, path in named.items()} | {
        "steps": 6,
        "batch_tokens": 64,
        "save_every": 2,
        "overrides": keys,
    }


def assert_ends_as_if_undisturbed(settings, tmp_path):
    assert not (tmp_path / "run/model").exists()
    runs = [ernie_kit.pretrain("ernie-thu", **settings | {"out": tmp_path / out}) for out in ("run", "calm")]
    assert runs[0].metrics[-1]["loss"] == pytest.approx(runs[1].metrics[-1]["loss"], abs=1e-5)
    assert not list(runs[0].folder.rglob("*.partial"))


@linux
def test_sigkill_in_each_phase_leaves_nothing_that_looks_whole(settings, python, tmp_path):
    places = [*PLACES[:3], "epoch", *PLACES[3:]]
    assert python(KILLED, json.dumps(settings), *places).split() == [str(-signal.SIGKILL)] * len(places)
    assert_ends_as_if_undisturbed(settings, tmp_path)


@linux
def test_a_full_disk_in_each_phase_loses_nothing_that_was_finished(settings, tmp_path, monkeypatch):
    written = []
    for place in PLACES:

        def fsync(file, place=place):
            if place in (path := os.readlink(f"/proc/self/fd/{file}")):  # noqa: PTH115
                raise OSError(errno.ENOSPC, "No space left on device")
            written.append(path)

        with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
            patch.setattr(os, "fsync", fsync)
            ernie_kit.pretrain("ernie-thu", **settings)
    once = [
        "shards/.0",
        "vectors/..ready.partial/.ready/entities.npy",
        "step-000000002",
        "step-000000004",
    ]
    assert [sum(part in path for path in written) for part in once] == [1] * len(once)
    assert_ends_as_if_undisturbed(settings, tmp_path)


def test_no_command_writes_among_other_peoples_files_or_beside_a_rival(base, graph, write, tmp_path):
    rows = write("rows.tsv", "text\tlabel\na\tx\nb\ty\n")
    theirs = write("theirs/model.onnx", "mine").parent
    study = write("study.yaml", json.dumps({"corpus": str(sample.CORPUS), "base": str(base), "variants": []}))
    commands = {
        "run": lambda out: ernie_kit.pretrain("bert", sample.CORPUS, out, base=base),
        "store": lambda out: ernie_kit.prepare(sample.CORPUS, out, base=base),
        "vectors": lambda out: ernie_kit.train_graph(graph, out),
        "graph": lambda out: ernie_kit.import_graph(graph, out),
        "fine-tuning run": lambda out: ernie_kit.finetune("classify", base, rows, out),
        "comparison": lambda out: ernie_kit.compare(study, out),
    }
    for kind, command in commands.items():
        with claim(tmp_path / kind, kind), pytest.raises(InputError, match="Another process"):
            command(tmp_path / kind)
    for command in (
        *commands.values(),
        lambda out: ernie_kit.add_words(base, out),
        lambda out: ernie_kit.export(base, out),
        ernie_kit.report,
    ):
        with pytest.raises(InputError, match=r"other files|exists already|neither a run"):
            command(theirs)
    assert [path.read_text() for path in theirs.iterdir()] == ["mine"]


def test_a_recipe_study_or_model_runs_its_code_only_when_that_is_named(base, write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(
        "theirs.py",
        "open('ran', 'w').close()\nfrom masking.strategies import word\nfrom kg.chinese import Jieba",
    )
    recipe = write("recipe.yaml", "masking: {strategy: 'theirs:word'}")
    options = {"base": base, "steps": 1}
    study = {
        "corpus": str(sample.CORPUS),
        "base": str(base),
        "variants": {"bert": {"set": {"objectives.theirs:word": 1}}},
    }
    model = ernie_kit.finetune(
        "classify", base, write("a.tsv", "a\tx\nb\ty\n"), "tuned", segmenters="jieba", epochs=1
    ).model
    (model / "config.json").write_text(
        (model / "config.json").read_text().replace('"jieba"', '"theirs:Jieba"')
    )
    for attempt in (
        lambda: ernie_kit.plan_pretraining("bert", sample.CORPUS, "run", config=recipe, **options),
        lambda: ernie_kit.compare(write("study.yaml", json.dumps(study)), "study"),
        lambda: ernie_kit.load(model),
    ):
        with pytest.raises(InputError, match="--trust theirs:"):
            attempt()
    assert not (tmp_path / "ran").exists()
    ernie_kit.plan_pretraining("bert", sample.CORPUS, "run", config=recipe, trust=["theirs:word"], **options)
    assert (tmp_path / "ran").exists() and next(ernie_kit.load(model, trust=["theirs:Jieba"]).predict("a"))


@linux
def test_input_past_the_limits_is_refused_within_little_memory_and_time(write):
    member = gzip.compress(b"a" * (LONGEST_LINE // 10))
    files = (
        write("line.txt.gz", member * 500),
        write("deep.jsonl", '{"text": ' + "[" * 10**6),
        write("deep.yaml", "[" * 10**4),
    )
    code = """
import resource, sys
from pathlib import Path
from ernie_kit import InputError
from ernie_kit.corpus.readers import read_documents
from ernie_kit.overrides import read_yaml
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
for read, file in zip((read_documents, read_documents, read_yaml), sys.argv[1:]):
    try:
        list(read(Path(file)))
    except InputError as error:
        print(error)
"""
    printed = subprocess.run(
        [sys.executable, "-c", code, *files],
        capture_output=True,
        text=True,
        env=os.environ | {"OMP_NUM_THREADS": "1"},
    )
    line, *nested = printed.stdout.splitlines()
    assert "200,000,000 characters" in line and ["too deeply" in message for message in nested] == [
        True,
        True,
    ]


@pytest.mark.parametrize("unit", ["长江很长", "abcd", "so it goes. "])
def test_a_megabyte_on_one_line_is_stored_whole(base, write, tmp_path, tokenizer, unit):
    text = unit * (1_000_000 // len(unit.encode()))
    store = ernie_kit.prepare(write("a.txt", text), tmp_path / "data", base=base, holdout=0, workers=1)
    assert store.coverage.documents > 1 and len(store.train) >= len(tokenizer.encode(text))
