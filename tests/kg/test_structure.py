from dataclasses import replace

import networkx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kg import read_graph
from kg.errors import InputError
from kg.structure import around, k_core, neighbors, statistics

nodes = st.sampled_from("abcdefghijkl")
graphs = st.lists(st.tuples(nodes, st.sampled_from("rs"), nodes), min_size=1, max_size=30)


def oracle(triples):
    graph = networkx.Graph((head, tail) for head, _, tail in triples)
    graph.remove_edges_from(list(networkx.selfloop_edges(graph)))
    return graph


@given(graphs)
def test_statistics_equal_networkxs(triples):
    figures = statistics(read_graph(triples))
    components = list(networkx.connected_components(oracle(triples)))
    assert (figures["components"], figures["largest_component"]) == (
        len(components),
        max(map(len, components)),
    )
    assert figures["triples"] == len(set(triples)) == sum(figures["top_relations"].values())


@given(graphs, st.integers(1, 4))
def test_the_core_equals_networkxs(triples, k):
    kept = set(networkx.k_core(oracle(triples), k))
    core = k_core(read_graph(triples), k)
    assert set(core.entities) == kept and set(core.labelled()) == {t for t in triples if {t[0], t[2]} <= kept}


@given(graphs, st.integers(0, 3))
def test_hops_equal_networkxs(triples, hops):
    start = triples[0][0]
    assert set(around(read_graph(triples), [start], hops).entities) == set(
        networkx.ego_graph(oracle(triples), start, hops)
    )


def test_neighbors_by_id_or_name():
    rows = [("Q1", "r", "Q2"), ("Q2", "r", "Q3"), ("Q3", "r", "Q4")]
    graph = replace(read_graph(rows), names={"Q2": ["two", "even"], "Q4": ["even"]})
    assert neighbors(graph, "Q2") == neighbors(graph, "two") == rows[:2]
    for name, message in (("even", "names Q2, Q4"), ("five", "no entity")):
        with pytest.raises(InputError, match=message):
            neighbors(graph, name)
