import gzip
import json

import networkx
import numpy as np
import pytest

from kg import Graph, read_graph
from kg.errors import InputError
from kg.formats.plain import write_folder
from kg.titles import read_titles

TRIPLES = [("Paris", "capital of", "France"), ("里昂", "in", "France")]
TSV = "Paris\tcapital of\tFrance\n里昂\tin\tFrance\n"


def triples(source, **options):
    return list(read_graph(source, **options).labelled())


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", TSV),
        ("a.txt.gz", gzip.compress(TSV.encode(), mtime=0)),
        ("a.tsv", "\ufeff里昂\t in\tFrance\u3000\t\r\rParis\tcapital of\tFrance\r里昂\tin\tFrance"),
        ("a.csv", "Head,Relation,Tail\r\n" + TSV.replace("\t", ",")),
        ("a.csv", "My graph\n\n头实体;关系;尾实体\n" + TSV.replace("\t", ";")),
        ("a.csv", ',source,target,type,weight\n0,Paris,France,"capital of",1\n1,里昂,France,in,\n'),
        ("a.tsv", '"Paris"\t"capital of"\t"France"\n"里昂"\t"in"\t"France"\n'),
        ("a.csv", ":START_ID,:END_ID,:TYPE\nParis,France,capital of\n里昂,France,in\n"),
        ("a.csv", "source,type,relation,target\nParis,x,capital of,France\n里昂,x,in,France\n"),
        ("a.txt", 'Paris "capital of" France\n里昂 in France\n'),
    ],
)
def test_tables_as_people_save_them(write, name, content):
    assert triples(write(name, content)) == TRIPLES


def test_odd_names_stay_as_typed(write):
    rows = [('"Weird Al" Yankovic', "a, b, c", "null"), ("NA", "is", "007")]
    assert triples(write("a.tsv", "\n".join(map("\t".join, rows)))) == rows


def test_the_header_option_settles_what_the_words_do_not(write):
    assert triples(write("a.tsv", "x\ty\tz\n" + TSV), header=True) == TRIPLES
    assert triples(write("a.tsv", "s\tp\to\n"), header=False) == [("s", "p", "o")]


def test_line_order_changes_nothing_and_a_triple_does():
    assert read_graph(TRIPLES).fingerprint == read_graph(TRIPLES[::-1]).fingerprint
    assert read_graph(TRIPLES).fingerprint != read_graph([TRIPLES[0], ("France", "in", "里昂")]).fingerprint


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.tsv", TSV + "a b c\n", "line 3: expected head, relation and tail"),
        ("a.tsv", "a\tb\tc\t0.5\n", "give it a header"),
        ("a.csv", "source,target,weight\na,b,1\n", "Call the relation's column"),
        ("a.tsv", "a\t\tc\n", "line 1"),
        ("a.tsv", "head\trelation\ttail\n", "holds no triples"),
        ("a.json", '{"nodes": [], "links": []}', "has the columns nodes, links"),
        ("a.json", '{"type": "item", "id": "Q1"}\n{"id"', "line 2: not a Wikidata entity"),
        ("a.ttl", "<a> <b>", "Cannot read"),
        ("a.graphml", "<graphml", "as GraphML"),
    ],
)
def test_bad_input_names_the_cause(write, name, content, message):
    with pytest.raises(InputError, match=message):
        read_graph(write(name, content))


def test_openke_orders_head_tail_relation_and_checks_its_counts(write, tmp_path):
    write("entity2id.txt", "4\r\nFrance\t0\r\n里昂\t1\r\nParis\t2\r\nRome\t3\r\n")
    write("relation2id.txt", "2\nin\t0\ncapital of\t1\n")
    file = write("train2id.txt", "2\n2 0 1\n1 0 0\n")
    assert triples(tmp_path) == triples(file) == TRIPLES and "Rome" in read_graph(tmp_path).entities
    with pytest.raises(InputError, match="says that it has 2 lines, and has 1"):
        read_graph(write("train2id.txt", "2\n2 0 1\n"))


def test_turtle_gives_triples_and_one_languages_names(write):
    turtle = """\ufeff@prefix : <http://example.org/> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
:Paris :in :New_France, [ :in :Paris ] ; :size 105 ; rdfs:label "Paris"@en, "巴黎"@zh-Hans ;
  <http://www.w3.org/2004/02/skos/core#altLabel> "花都"@zh ."""
    graph = read_graph(write("a.ttl", turtle), language="zh")
    assert len(graph) == 3 and graph.fingerprint == read_graph(write("a.ttl", turtle)).fingerprint
    assert graph.names == {
        "http://example.org/Paris": ["巴黎", "花都"],
        "http://example.org/New_France": ["New France"],
    }


def test_a_wikidata_dump_gives_statements_names_and_titles(write):
    def claim(number, rank="normal"):
        return {
            "rank": rank,
            "mainsnak": {"datavalue": {"value": {"entity-type": "item", "numeric-id": number}}},
        }

    item = {
        "type": "item",
        "id": "Q90",
        "labels": {"en": {"language": "en", "value": "Paris"}, "zh": {"language": "zh", "value": "巴黎"}},
        "aliases": {"en": [{"language": "en", "value": "City of Light"}]},
        "sitelinks": {"enwiki": {"title": "Paris (city)"}},
        "claims": {"P17": [claim(142), claim(1, "deprecated"), {"mainsnak": {"snaktype": "novalue"}}]},
    }
    bare = {"type": "item", "id": "Q1", "labels": [], "claims": []}
    graph = read_graph(write("a.json", f"[\n{json.dumps(item)},\n{json.dumps(bare)},\n]\n"))
    assert triples(graph) == [("Q90", "P17", "Q142")]
    assert (graph.names, graph.titles) == ({"Q90": ["Paris", "City of Light"]}, {"Paris (city)": "Q90"})


def test_networkx_and_graphml(tmp_path):
    graph = networkx.MultiDiGraph()
    graph.add_edge("Paris", "France", relation="capital of")
    graph.add_edge("里昂", "France", key="in")
    assert triples(graph) == TRIPLES
    graph.edges["里昂", "France", "in"]["label"] = "in"
    graph.nodes["里昂"]["name"] = "Lyon"
    networkx.write_graphml(graph, tmp_path / "a.graphml")
    assert triples(tmp_path / "a.graphml") == TRIPLES and read_graph(tmp_path / "a.graphml").names[
        "里昂"
    ] == ["Lyon"]
    assert triples(networkx.path_graph(2)) == [("0", "related_to", "1")]


def test_rows_that_are_not_triples_are_refused():
    for rows in (["src", "rel", "dst"], [{"head": "a", "relation": "r", "tail": "b"}]):
        with pytest.raises(InputError, match="is not a graph"):
            read_graph(rows)


def test_labels_of_another_language_serve_when_there_are_no_others(write):
    file = write("a.nt", '<a:a> <a:r> <a:b> .\n<a:a> <http://schema.org/name> "巴黎"@zh .\n')
    assert read_graph(file).names == {"a:a": ["巴黎"]}


def test_pykeen_triples():
    factory = pytest.importorskip("pykeen.triples").TriplesFactory
    assert triples(factory.from_labeled_triples(np.array(TRIPLES))) == TRIPLES


@pytest.mark.parametrize(
    "rows",
    [
        TRIPLES,
        [("head", "relation", "tail")],
        [("1", "r", "2")],
        [('"A"', "r", "b")],
        [('"A, B"', "r", '"c ""d"""')],
        [("#MeToo", "r", "b"), ("source", "r", "target")],
        [("张三", "关系", "李四")],
    ],
)
def test_plain_files_read_back_the_same(rows, tmp_path):
    write_folder(read_graph(rows), tmp_path)
    graph = read_graph(tmp_path)
    assert triples(graph) == rows and graph.names == {entity: [entity] for entity in graph.entities}


def test_titles_are_read_in_mediawikis_normal_form(write):
    assert read_titles(write("a.csv", 'id,title\nQ1,"iPhone_4, black"\n')) == {"IPhone 4, black": "Q1"}
    with pytest.raises(InputError, match="line 2: expected page title"):
        read_titles(write("a.tsv", "a\tQ1\nb\n"))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", "Q1\tParis\nQ2\tA, B\n"),
        ("a.csv", 'n,page title,qid\n1,Paris,Q1\n2,"A, B",Q2\n3,Oslo,\n'),
        ("a.jsonl", [{"title": "Paris", "id": "Q1"}, {"title": "A, B", "id": "Q2"}]),
    ],
)
def test_titles_come_in_any_table(write, name, content):
    assert read_titles(write(name, content)) == {"Paris": "Q1", "A, B": "Q2"}


def test_a_folder_keeps_types_definitions_titles_and_isolated_entities(tmp_path):
    graph = Graph.from_triples(
        TRIPLES,
        entities=["#1"],
        titles={"Q7": "Paris"},
        types={"Paris": ["city", "capital"], "里昂": ["city"]},
        definitions={"Paris": '"Lutetia", a city'},
    )
    write_folder(graph, tmp_path)
    again = read_graph(tmp_path)
    assert again.fingerprint == graph.fingerprint
    assert (again.titles, again.types, again.definitions) == (graph.titles, graph.types, graph.definitions)
    part = again.restrict(np.array([entity != "Paris" for entity in again.entities]))
    assert (part.types, part.definitions) == ({"里昂": ["city"]}, {})


def test_a_folder_of_three_files_opens_and_a_tables_fingerprint_is_fixed(write, tmp_path):
    """Stored vectors name their graph by this hash."""
    write("triples.tsv", TSV)
    write("names.tsv", "Paris\tParis\tLutetia\n里昂\tLyon\n")
    write("titles.tsv", "")
    graph = read_graph(tmp_path)
    assert graph.names == {"Paris": ["Paris", "Lutetia"], "里昂": ["Lyon"]}
    assert graph.fingerprint.startswith("859d4249d922812d")


def test_a_folders_first_triple_is_no_header_for_its_relation_alone(write):
    assert triples(write("g/triples.tsv", "张三\t关系\t李四\n").parent) == [("张三", "关系", "李四")]


def test_graphml_keeps_types_and_definitions(tmp_path):
    graph = networkx.DiGraph([("a", "b")])
    graph.nodes["a"].update(labels=":Person:Actor", description="Someone")
    networkx.write_graphml(graph, tmp_path / "export.xml")
    loaded = read_graph(tmp_path / "export.xml")
    assert (loaded.types, loaded.definitions) == ({"a": ["Person", "Actor"]}, {"a": "Someone"})


def test_the_real_files(data):
    sizes = {"en/codex/s/train.txt.gz": 32_888, "en/fb15k237": 272_115, "zh/dbp15k/triples.tsv.gz": 70_414}
    assert {name: len(read_graph(data / name)) for name in sizes} == sizes
    dump = read_graph(data / "en/dumps/sample_wikidata_items.json.bz2", language="de")
    assert dump.names["Q31"][0] == "Belgien" and dump.titles["Belgien"] == "Q31"
    truthy = read_graph(data / "en/dumps/truthy_Q8.nt")
    assert truthy.names["Q8"][0] == "happiness" and all(entity[0] in "QP" for entity in truthy.entities)
