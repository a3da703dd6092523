"""Folders that were moved, copied, thinned, damaged or put on a read-only or full disk."""

import contextlib
import errno
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml
from filelock import FileLock

import ernie_kit
from ernie_kit import InputError, sample
from ernie_kit.engine.loop import Loop

SMALL = {"steps": 2, "batch_tokens": 128, "max_length": 64}
STUDY = {"corpus": str(sample.CORPUS), "names": str(sample.NAMES), "batch_tokens": 128}
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and resource limits")


@pytest.fixture(params=["pretrain", "finetune"])
def command(request, base, write):
    rows = write("a.tsv", "text\tlabel\nthe river\tx\na city\ty\n")
    if request.param == "pretrain":
        return lambda out: ernie_kit.pretrain("bert", sample.CORPUS, out, base=base, **SMALL)
    return lambda out: ernie_kit.finetune("classify", base, rows, out, epochs=1)


def copy_visible(source, target):
    """As `cp -r source/* target` does."""
    shutil.copytree(source, target)
    for hidden in target.glob(".*"):
        hidden.unlink()
    return target


def test_a_run_copied_without_hidden_files_is_still_that_run(command, tmp_path):
    run = command(tmp_path / "run")
    copy = copy_visible(run.folder, tmp_path / "copy/run")
    assert ernie_kit.report(copy).read_bytes() == (run.folder / "report.html").read_bytes()
    assert command(copy).metrics == run.metrics
    shutil.rmtree(copy / "model")
    assert command(copy).model.exists()


def test_a_finished_run_opens_on_a_read_only_disk(command, tmp_path, monkeypatch):
    run = command(tmp_path / "run")
    (run.folder / "report.html").unlink()

    def read_only(*_, **__):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    for owner, name in ((FileLock, "acquire"), (Path, "mkdir"), (Path, "touch"), (Path, "write_text")):
        monkeypatch.setattr(owner, name, read_only)
    assert command(run.folder).metrics == run.metrics


def test_a_moved_comparison_opens_and_a_thinned_one_keeps_its_reports(base, write, tmp_path, monkeypatch):
    settings = {"base": str(base), "variants": [], "steps": 2, "set": {"corpus.holdout": 0.2}}
    study = write("study.yaml", yaml.safe_dump(STUDY | settings))
    results = ernie_kit.compare(study, tmp_path / "study")
    moved = copy_visible(tmp_path / "study", tmp_path / "elsewhere/study")
    shutil.rmtree(tmp_path / "study")
    run = moved / "runs/bert"
    pages = {folder: (folder / "report.html").read_bytes() for folder in (moved, run)}
    assert {folder: ernie_kit.report(folder).read_bytes() for folder in pages} == pages
    assert ernie_kit.probe(run) == results["variants"]["bert"]["probes"]
    added = {"objectives.capitalization": 1}
    assert ernie_kit.plan_pretraining("bert", None, tmp_path / "next", from_run=run, overrides=added)[
        "stages"
    ]
    monkeypatch.setattr(Loop, "step", None)
    shutil.rmtree(moved / "probes")
    assert ernie_kit.compare(study, moved) == results

    shutil.rmtree(moved / "data")
    (run / "metrics.jsonl").unlink()
    for folder, page in pages.items():
        with pytest.raises(InputError, match="is kept"):
            ernie_kit.report(folder)
        assert (folder / "report.html").read_bytes() == page


@pytest.mark.parametrize(
    "name",
    [
        "run.json",
        "metrics.jsonl",
        "data/store.json",
        "data/linker/linker.json",
        "data/linker/weights.json",
        "data/linker/strings.json",
        "data/linker/arrays.safetensors",
        "model/entities/learned.json",
    ],
)
def test_a_foreign_or_truncated_file_is_refused_by_name(fused, tmp_path, name):
    file = shutil.copytree(fused.folder, tmp_path / "run") / name
    foreign = [b'{"name": "mine"}\n', b"[1]\n", b'{"version": "1.0"}\n', b'{"version": 1, "mine": 2}\n']
    for content in [file.read_bytes()[:5] + b"\n", b"\xff\n", *foreign]:
        file.write_bytes(content)
        with pytest.raises(InputError, match=re.escape(str(file))):
            ernie_kit.report(tmp_path / "run")


def test_another_programs_manifest_is_refused(base, write, tmp_path):
    store = write("store/store.json", '{"version": 1, "items": []}')
    run = write("run/run.json", '{"version": 1, "items": []}')
    results = write("study/results.json", '{"version": 1}')
    write("study/.ernie-kit-comparison", "")
    for file, attempt in (
        (store, lambda: ernie_kit.prepare(sample.CORPUS, store.parent, base=base)),
        (store, lambda: ernie_kit.pretrain("bert", store.parent, tmp_path / "out", base=base)),
        (run, lambda: ernie_kit.plan_pretraining("bert", sample.CORPUS, run.parent, base=base)),
        (run, lambda: ernie_kit.report(run.parent)),
        (results, lambda: ernie_kit.report(results.parent)),
    ):
        with pytest.raises(InputError, match=re.escape(str(file))):
            attempt()


FULL_DISK = """
import resource, sys
import ernie_kit
from ernie_kit import sample

base, out = sys.argv[1:]
ernie_kit.pretrain
for limit in (100, 10_000, 100_000):
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
    try:
        ernie_kit.pretrain("bert", sample.CORPUS, f"{out}/{limit}", base=base, steps=2, batch_tokens=128)
    except OSError as error:
        print(error.filename)
"""


@linux
def test_a_write_that_the_disk_refuses_names_its_file(base, python, tmp_path):
    names = python(FULL_DISK, base, tmp_path).split()
    assert [Path(name).is_relative_to(tmp_path) for name in names] == [True] * 3
    assert names[-1].endswith("step-000000002.safetensors")


@linux
def test_no_file_is_removed_while_it_is_mapped(base, fused, tmp_path, monkeypatch):
    """Windows and NFS do not allow that."""
    mapped = []
    rmtree = shutil.rmtree

    def checked(path, **options):
        mapped.extend(line for line in Path("/proc/self/maps").read_text().split("\n") if f"{path}/" in line)
        rmtree(path, **options)

    monkeypatch.setattr(shutil, "rmtree", checked)
    for holdout in (0.1, 0.2):
        ernie_kit.prepare(sample.CORPUS, tmp_path / "data", base=base, holdout=holdout)
    ernie_kit.plan_pretraining("ernie-2", sample.CORPUS, tmp_path / "run", base=base)
    ernie_kit.probe(fused.model, corpus=sample.CORPUS)
    assert not mapped


@linux
@pytest.mark.parametrize("number", [signal.SIGTERM, getattr(signal, "SIGKILL", None)])
def test_the_workers_of_a_comparison_stop_with_it(base, write, tmp_path, number):
    study = write(
        "study.yaml", yaml.safe_dump(STUDY | {"base": str(base), "variants": ["ernie-1"], "steps": 10**5})
    )
    runs = [tmp_path / "out/runs" / name for name in ("bert", "ernie-1")]
    arguments = [
        sys.executable,
        "-m",
        "ernie_kit",
        "compare",
        study,
        "--out",
        tmp_path / "out",
        "--jobs",
        "2",
    ]
    process = subprocess.Popen(arguments, start_new_session=True)
    try:
        while not all((run / "metrics.jsonl").exists() for run in runs):
            assert process.poll() is None
            time.sleep(0.1)
        process.send_signal(number)
        assert process.wait() == -number
        for run in runs:
            with FileLock(run / ".lock", timeout=120):
                assert not (run / "model").exists()
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
