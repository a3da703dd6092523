import json
import os
import shutil
import sys
import tracemalloc

import numpy as np
import pytest

from ernie_kit import InputError, prepare, sample
from ernie_kit.config import CorpusConfig
from ernie_kit.corpus import assembly, preparation
from ernie_kit.corpus.store import Store
from ernie_kit.folders import claim
from ernie_kit.text.annotator import Annotator
from ernie_kit.text.marks import ENTITY, PHRASE, has


@pytest.fixture
def small_shards(monkeypatch):
    monkeypatch.setattr(preparation, "SHARD_CHARACTERS", 1000)


def content(store):
    return {str(file.relative_to(store.folder)): file.read_bytes() for file in store.folder.glob("*/*.bin")}


def documents(split):
    return [tuple(ids) for ids in np.split(split.ids, split.documents[1:])[:-1]]


def test_every_document_is_stored_on_exactly_one_side(store, tokenizer, texts):
    expected = [tuple(tokenizer.encode(text).ids) for text in texts]
    assert sorted(documents(store.train) + documents(store.validation)) == sorted(expected)
    assert len(store.validation) and set(store.train.documents) <= set(store.train.sentences)


def test_coverage_is_what_the_store_holds(store):
    marks = np.concatenate([store.train.marks, store.validation.marks])
    assert store.coverage.of("entity") == pytest.approx({"names": has(marks, ENTITY).mean()})
    assert store.coverage.of("phrase") == pytest.approx({"collocations": has(marks, PHRASE).mean()})
    assert has(marks, PHRASE).any()


def test_unknown_tokens_are_reported_with_their_causes(write, tmp_path, base):
    coverage = prepare(write("a.txt", "锶和锶和钡\n"), tmp_path / "data", base=base).coverage
    assert "unknown to the vocabulary: 60.00%, mostly '锶' ×2, '钡' ×1" in coverage.describe()


def test_copies_of_a_document_stay_on_one_side(write, tmp_path, base, texts):
    store = prepare(write("a.txt", "\n".join(texts * 3)), tmp_path / "data", base=base)
    assert len(store.validation) and not set(documents(store.train)) & set(documents(store.validation))


def test_workers_and_shard_size_do_not_change_the_store(store, tmp_path, base, small_shards):
    again = prepare(sample.CORPUS, tmp_path, base=base, names=sample.NAMES, holdout=0.2, workers=2)
    assert content(again) == content(store)


def test_a_stopped_preparation_continues(store, tmp_path, base, small_shards, monkeypatch):
    annotate = Annotator.annotate
    seen = []

    def stop_at_the_third(self, group):
        if len(seen) == 2 and not resumed:
            raise KeyboardInterrupt
        seen.append(group[0].text)
        return annotate(self, group)

    monkeypatch.setattr(Annotator, "annotate", stop_at_the_third)
    settings = {"base": base, "names": sample.NAMES, "holdout": 0.2, "workers": 1}
    resumed = False
    with pytest.raises(KeyboardInterrupt):
        prepare(sample.CORPUS, tmp_path, **settings)
    with pytest.raises(InputError, match="not a finished store"):
        Store.open(tmp_path)
    resumed = True
    assert content(prepare(sample.CORPUS, tmp_path, **settings)) == content(store)
    assert len(seen) == len(set(seen)) > 2


def test_shards_of_another_input_are_not_reused(write, tmp_path, base, tokenizer):
    corpus = write("a.txt", "the river\n")
    out = tmp_path / "data"
    with pytest.raises(InputError, match=r"None of the 1 names .* occurs in the corpus"):
        prepare(corpus, out, base=base, names=write("names.txt", "Paris"))
    store = prepare(write("a.txt", "Paris\n"), out, base=base, names=tmp_path / "names.txt")
    assert store.train.ids.tolist() == tokenizer.encode("Paris").ids.tolist()


def test_an_up_to_date_store_is_reused_and_a_stale_one_never(write, tmp_path, base):
    corpus = write("a.txt", "长江和黄河\n")
    names = write("names.txt", "长江")
    out = tmp_path / "data"
    first = content(prepare(corpus, out, base=base, names=names))
    written = (out / "store.json").stat().st_mtime_ns
    prepare(corpus, out, base=base, names=names)
    assert (out / "store.json").stat().st_mtime_ns == written

    stamp = corpus.stat()
    write("a.txt", "黄河和长江\n")
    os.utime(corpus, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    second = content(prepare(corpus, out, base=base, names=names))
    third = content(prepare(corpus, out, base=base, names=write("names.txt", "黄河")))
    fourth = content(prepare(corpus, out, base=base, names=names, tags=True))
    assert first != second != third != fourth


def test_a_store_whose_rebuilding_was_stopped_is_not_served(write, tmp_path, base):
    out = prepare(write("a.txt", "old text"), tmp_path / "data", base=base).folder
    with pytest.raises(InputError, match="not JSON"):
        prepare(write("a.txt", '{"text": "new'), out, base=base)
    with pytest.raises(InputError, match="out of date"):
        preparation.prepared_store(CorpusConfig(paths=out))


def test_memory_is_flat_when_the_corpus_grows_tenfold(write, tmp_path, base, texts, monkeypatch):
    monkeypatch.setattr(preparation, "SHARD_CHARACTERS", 50_000)
    monkeypatch.setattr(assembly, "MINED_TOKENS", 40_000)
    peaks = []
    for copies in (1, 40, 400):  # The first fills the caches.
        corpus = write(f"{copies}.jsonl", [{"text": f"{n} {text}"} for n in range(copies) for text in texts])
        tracemalloc.start()
        prepare(corpus, tmp_path / str(copies), base=base, workers=1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]


def test_an_empty_corpus_is_refused(write, tmp_path, base):
    with pytest.raises(InputError, match="The corpus is empty"):
        prepare(write("a.txt", " \n\u200b\n"), tmp_path / "data", base=base)


def test_a_folder_of_other_files_or_in_use_is_left_alone(write, tmp_path, base):
    mine = write("data/train/notes.txt", "mine")
    with pytest.raises(InputError, match="holds other files"):
        prepare(sample.CORPUS, tmp_path / "data", base=base)
    assert mine.read_text() == "mine"
    with claim(tmp_path / "busy", "store"), pytest.raises(InputError, match="Another process"):
        prepare(sample.CORPUS, tmp_path / "busy", base=base)


def test_a_damaged_or_newer_store_is_refused(store, tmp_path):
    copy = shutil.copytree(store.folder, tmp_path / "copy")
    os.truncate(copy / "train/ids.bin", 10)
    with pytest.raises(InputError, match=r"ids\.bin is damaged"):
        Store.open(copy)
    (copy / "store.json").write_text(json.dumps({"version": 99}))
    with pytest.raises(InputError, match="Upgrade"):
        Store.open(copy)


@pytest.mark.parametrize(
    ("module", "extra", "settings"),
    [
        ("spacy", "spacy", {"spacy": "en_core_web_sm"}),
        ("thulac", "segmenters", {"segmenter": "thulac"}),
        ("distributed", "cluster", {"cluster": "no-such-scheme://cluster"}),
    ],
)
def test_a_missing_extra_is_named_before_any_work(tmp_path, base, monkeypatch, module, extra, settings):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf'pip install "\.\[{extra}\]"'):
        prepare(sample.CORPUS, tmp_path / "store", base=base, **settings)
    assert not (tmp_path / "store").exists()
