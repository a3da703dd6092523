import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest
import torch
from distributed import LocalCluster

import ernie_kit
from ernie_kit import sample
from ernie_kit.corpus import preparation
from ernie_kit.engine.loop import Loop

EXACT = {
    "training.dropout": 0,
    "runtime.precision": "fp32",
    "runtime.device": "cpu",
    "training.head_steps": 2,
}


def launch(arguments, ranks=2):
    command = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node",
        str(ranks),
        "--local-addr",
        "127.0.0.1",
    ]
    command += [
        "--rdzv-backend",
        "c10d",
        "--rdzv-endpoint",
        "127.0.0.1:0",
        "-m",
        "ernie_kit",
        *map(str, arguments),
    ]
    environment = os.environ | {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
    return subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def pretraining(variant, out, keys, **options):
    named = [part for key, value in options.items() for part in (f"--{key.replace('_', '-')}", value)]
    return [
        "pretrain",
        variant,
        "--out",
        out,
        "--json",
        *named,
        *(f"--set={key}={value}" for key, value in keys.items()),
    ]


def assert_close(weights, first, second):
    torch.testing.assert_close(weights(first), weights(second), atol=2e-5, rtol=0)


def test_two_ranks_give_one_ranks_weights_also_when_one_has_no_entity(base, write, tmp_path, weights):
    # Rows go longest first, so the second rank has only the short ones, with no name in them.
    long = "".join(
        f"{name} is far from the {other} and from the sea {n}.\n"
        for n in range(9)
        for name, other in [("Paris", "River Nile")]
    )
    corpus = write("a.txt", long + "".join(f"a river {n}\n" for n in range(70)))
    options = {
        "corpus": corpus,
        "names": sample.NAMES,
        "base": base,
        "steps": 8,
        "batch_tokens": 128,
        "lr": 1e-3,
    }
    several = launch(pretraining("ernie-thu", tmp_path / "two", EXACT, **options))
    alone = ernie_kit.pretrain("ernie-thu", out=tmp_path / "one", overrides=EXACT, **options)
    printed, errors = several.communicate()
    assert several.returncode == 0, errors
    assert json.loads(printed)["loss"] == pytest.approx(alone.metrics[-1]["loss"], abs=1e-4)
    assert_close(weights, tmp_path / "two/model", alone.model)


def test_a_run_whose_rank_was_killed_resumes_on_another_number_of_ranks(base, store, tmp_path, weights):
    options = {
        "corpus": store.folder,
        "base": base,
        "steps": 100,
        "batch_tokens": 256,
        "max_length": 128,
        "lr": 1e-4,
    }
    several = launch(pretraining("ernie-2", tmp_path / "two", EXACT, save_every=10, **options))
    while not list(tmp_path.glob("two/checkpoints/step-*[5-9]0.safetensors")):
        assert several.poll() is None, several.communicate()
        time.sleep(0.01)
    psutil.Process(several.pid).children()[-1].send_signal(signal.SIGKILL)
    several.communicate()
    assert several.returncode and not (tmp_path / "two/model").exists()
    resumed, alone = (
        ernie_kit.pretrain("ernie-2", out=tmp_path / n, overrides=EXACT, **options) for n in ("two", "one")
    )
    assert_close(weights, resumed.model, alone.model)


def test_recomputed_layers_give_the_same_weights(train, fused, weights):
    runs = [
        train(
            str(again),
            base=fused.model,
            corpus=fused.folder / "data",
            **{"runtime.recompute": again, "training.head_steps": 0},
        )
        for again in (False, True)
    ]
    assert_close(weights, *(run.model for run in runs))


def test_muon_learns_and_resumes_exactly(train, weights, monkeypatch):
    settings = {
        "steps": 30,
        "lr": 3e-3,
        "save_every": 4,
        "training.optimizer": "muon",
        "training.head_steps": 0,
    }
    whole = train("whole", **settings)
    step = Loop.step
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Loop, "step", lambda self, n, *rest: step(self, n + 0 // (n - 9), *rest))
        train(**settings)
    torch.testing.assert_close(weights(train(**settings).model), weights(whole.model), atol=0, rtol=0)
    assert whole.metrics[-1]["loss/mlm"] < whole.metrics[0]["loss/mlm"] - 0.1


def test_a_cluster_writes_the_same_store_as_one_process(base, graph, tmp_path, monkeypatch):
    monkeypatch.setattr(preparation, "SHARD_CHARACTERS", 500)
    settings = {"base": base, "names": sample.NAMES, "graph": graph}
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        ernie_kit.prepare(sample.CORPUS, tmp_path / "cluster", cluster=cluster.scheduler_address, **settings)
    ernie_kit.prepare(sample.CORPUS, tmp_path / "alone", workers=1, **settings)
    files = [
        {path.relative_to(top): path.read_bytes() for path in top.rglob("*.*")} for top in tmp_path.iterdir()
    ]
    assert files[0] == files[1] and len(files[0]) > 15
