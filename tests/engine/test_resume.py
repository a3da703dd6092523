import os
import signal
import subprocess
import sys
import time

import pytest

from ernie_kit import InputError, sample
from ernie_kit.engine.loop import Loop
from ernie_kit.engine.metrics import read_metrics
from ernie_kit.engine.signals import Interrupted

TIMINGS = ("seconds", "tokens_per_second", "data_wait")


def model_bytes(folder):
    return (folder / "model/model.safetensors").read_bytes()


def history(folder):
    return [
        {k: v for k, v in line.items() if k not in TIMINGS} for line in read_metrics(folder / "metrics.jsonl")
    ]


@pytest.fixture
def signal_at(monkeypatch):
    """Sends this process a signal during one step, and lists the steps that are run."""
    step = Loop.step
    done = []

    def arm(at, number):
        def signalling(self, index, *arguments):
            done.append(index)
            if index + 1 == at and done.count(index) == 1:
                signal.raise_signal(number)
            return step(self, index, *arguments)

        monkeypatch.setattr(Loop, "step", signalling)
        return done

    return arm


@pytest.mark.parametrize(("at", "number"), [(1, signal.SIGINT), (4, signal.SIGTERM), (7, signal.SIGINT)])
def test_a_signal_saves_and_the_same_call_ends_with_the_same_weights(train, signal_at, at, number):
    """Step 1 is inside the head-only steps, 4 ends a stage, and 7 is inside one."""
    settings = {"variant": "ernie-1-staged", "steps": 12}
    whole = train("whole", **settings)
    handler = signal.getsignal(number)
    done = signal_at(at, number)
    with pytest.raises(Interrupted, match=f"after step {at}"):
        train(**settings)
    assert signal.getsignal(number) is handler
    resumed = train(**settings, workers=2, **{"runtime.log_every": 3})
    assert done == list(range(12)) and model_bytes(resumed.folder) == model_bytes(whole.folder)


def test_a_damaged_checkpoint_falls_back_to_the_one_before(train, signal_at, tmp_path, caplog):
    whole = train("whole", save_every=2)
    signal_at(4, signal.SIGTERM)
    with pytest.raises(Interrupted):
        train(save_every=2)
    os.truncate(tmp_path / "run/checkpoints/step-000000004.safetensors", 1000)
    resumed = train(save_every=2)
    assert "is damaged" in caplog.text and model_bytes(resumed.folder) == model_bytes(whole.folder)
    assert history(resumed.folder) == history(whole.folder)


def test_a_finished_run_is_left_as_it_is_and_keeps_its_derived_settings(train):
    folder = train().folder
    before = {file: file.stat().st_mtime_ns for file in folder.rglob("[!.]*")}
    train(steps=None, batch_tokens=None, max_length=None)
    assert {file: file.stat().st_mtime_ns for file in folder.rglob("[!.]*")} == before


def test_another_run_in_the_same_folder_is_refused(train, write, make_base):
    corpus = write("a.txt", sample.CORPUS.read_bytes())
    folder = train(corpus=corpus).folder
    stored = (folder / "data/store.json").read_bytes()
    for change, message in [
        ({"steps": 7}, "training.steps was 6, and is now 7"),
        ({"variant": "bert"}, "masking.strategy was knowledge"),
        ({"objectives.nsp": 0}, "objectives was"),
        ({"names": sample.NAMES}, "names changed"),
        ({"base": make_base(intermediate_size=64)}, "base model changed"),
        ({"corpus": write("b.txt", "other text")}, "text changed"),
    ]:
        with pytest.raises(InputError, match=message):
            train(**{"corpus": corpus} | change)
    assert (folder / "data/store.json").read_bytes() == stored


def test_sigkill_at_any_moment_changes_no_bit(base, tmp_path):
    def command(out):
        options = "--steps 40 --batch-tokens 256 --max-length 64 --save-every 1"
        paths = ["--base", base, "--corpus", sample.CORPUS, "--names", sample.NAMES, "--out", out]
        options += " --set runtime.device=cpu"
        return [sys.executable, "-m", "ernie_kit", "pretrain", "ernie-1", *options.split(), *paths]

    subprocess.run(command("whole"), cwd=tmp_path, check=True)
    moments = ["data/shards", "metrics.jsonl", "checkpoints/.step-00000001*", "checkpoints/step-*40.*"]
    for moment in moments:
        with subprocess.Popen(command("run"), cwd=tmp_path) as process:
            while process.poll() is None and not any((tmp_path / "run").glob(moment)):
                time.sleep(0.0005)
            process.kill()
        assert process.returncode == -signal.SIGKILL
    subprocess.run(command("run"), cwd=tmp_path, check=True)
    assert model_bytes(tmp_path / "run") == model_bytes(tmp_path / "whole")
    assert history(tmp_path / "run") == history(tmp_path / "whole")
    assert not list((tmp_path / "run").rglob("*.partial"))
