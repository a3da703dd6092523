import pytest

from kg import read_graph
from kg.errors import InputError


def read(*lines):
    return read_graph([line.split() for line in lines], alias_relations=["aka"])


def test_aliases_and_types_stop_being_entities():
    rows = [("心肌梗死", "同义词", "心梗"), ("心肌梗死", "类别", "疾病"), ("高血压", "并发症", "心梗")]
    graph = read_graph(rows, alias_relations=["同义词"], type_relations=["类别"])
    assert list(graph.labelled()) == [("高血压", "并发症", "心肌梗死")]
    assert graph.names == {"心肌梗死": ["心肌梗死", "心梗"], "高血压": ["高血压"]}
    assert graph.types == {"心肌梗死": ["疾病"]}


def test_aliases_that_point_both_ways_or_in_a_chain_make_one_entity():
    assert read("mi aka infarct", "infarct aka mi", "mi aka ami").names == {
        "infarct": ["infarct", "mi", "ami"]
    }
    assert read("mi aka infarct", "infarct aka mi", "mi in heart").names["mi"] == ["mi", "infarct"]


def test_a_shared_alias_and_one_with_facts_merge_nothing():
    assert read("sclerosis aka ms", "stenosis aka ms").entities == ["sclerosis", "stenosis"]
    graph = read("york aka apple", "apple is fruit")
    assert list(graph.labelled()) == [("apple", "is", "fruit")]
    assert graph.names["york"] == ["york", "apple"]


def test_rdf_relations_are_named_by_their_ends_and_may_hold_texts(write):
    turtle = '@prefix : <http://e.org/> . :Paris a :City ; :nick "Paname"@en, "花都"@zh ; :in :France .'
    graph = read_graph(write("a.ttl", turtle), alias_relations=["nick"], type_relations=["rdf:type"])
    assert graph.names == {"http://e.org/Paris": ["Paris", "Paname"], "http://e.org/France": ["France"]}
    assert graph.types == {"http://e.org/Paris": ["http://e.org/City"]}


def test_a_relation_that_the_graph_lacks_is_refused():
    with pytest.raises(InputError, match=r"no relation 'aka'.*are: alias"):
        read("a alias b")
