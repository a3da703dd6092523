import numpy as np
import pytest

import ernie_kit
from ernie_kit import InputError, sample
from ernie_kit.corpus import preparation
from ernie_kit.text.marks import ENTITY, level_spans

TRIPLES = "长江\tflows through\t上海\nYangtze River\tflows through\tShanghai\n哈尔滨\tin\t黑龙江\n"


@pytest.fixture
def graph(write):
    return write("graph.tsv", TRIPLES)


@pytest.mark.parametrize("workers", [1, 2])
def test_each_stored_mention_is_an_entity_span_that_spells_its_name(
    graph, base, tokenizer, tmp_path, monkeypatch, workers
):
    monkeypatch.setattr(preparation, "SHARD_CHARACTERS", 1000)
    store = ernie_kit.prepare(
        sample.CORPUS, tmp_path / "data", base=base, graph=graph, holdout=0.4, workers=workers
    )
    entities = ernie_kit.load_linker(store.folder).entities
    for split in (store.train, store.validation):
        assert len(split.mentions) > 3 and np.array_equal(
            split.mentions[:, :2], level_spans(split.marks, ENTITY)
        )
        for first, end, entity in split.mentions:
            assert np.array_equal(split.ids[first:end], tokenizer.encode(entities[entity]).ids)
    assert store.coverage.links == len(store.train.mentions) + len(store.validation.mentions)
    assert "长江 → 长江" in store.coverage.describe()


def test_a_changed_graph_makes_the_store_stale(graph, write, base, tmp_path):
    before = ernie_kit.prepare(sample.CORPUS, tmp_path / "data", base=base, graph=graph).coverage.links
    write("graph.tsv", TRIPLES + "Paris\tin\tFrance\n")
    assert ernie_kit.prepare(sample.CORPUS, tmp_path / "data", base=base, graph=graph).coverage.links > before


def test_the_linker_is_saved_with_the_model(graph, write, base, tmp_path):
    run = ernie_kit.pretrain("ernie-1", sample.CORPUS, tmp_path / "run", base=base, graph=graph, steps=1)
    graph.unlink()
    [document] = ernie_kit.link(write("a.txt", "我住在哈爾濱"), model=run.model)
    assert [mention[:3] for mention in document.mentions] == [(3, 6, "哈尔滨")]


def test_a_plugin_links_and_loads_only_when_named(write, base, tmp_path, monkeypatch):
    write(
        "my_linker.py",
        """
from kg.linking.contract import Mention
class First:
    entities = ["first"]
    build = classmethod(lambda cls, knowledge, sample: cls())
    load = classmethod(lambda cls, folder: cls())
    def save(self, folder): pass
    def link(self, pages): return [[Mention(0, 1, "first", 1.0)] for page in pages]
""",
    )
    monkeypatch.chdir(tmp_path)
    store = ernie_kit.prepare(sample.CORPUS, "data", base=base, names=sample.NAMES, linker="my_linker:First")
    assert store.coverage.links == store.coverage.documents
    with pytest.raises(InputError, match="runs the code 'my_linker:First'"):
        ernie_kit.load_linker("data")
    assert ernie_kit.load_linker("data", "my_linker:First").entities == ["first"]


def test_knowledge_that_does_not_fit_is_refused(write, base, tmp_path):
    ids = write("ids.tsv", "Q1\tP1\tQ2\n")
    with pytest.raises(InputError, match="No entity could be linked"):
        ernie_kit.prepare(sample.CORPUS, tmp_path / "data", base=base, graph=ids)
    with pytest.raises(InputError, match=r"No id of .* is an entity of the graph"):
        ernie_kit.prepare(sample.CORPUS, tmp_path / "data", base=base, graph=ids, names=sample.NAMES)
