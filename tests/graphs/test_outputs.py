"""Folders of graphs and of vectors never lose a user's work."""

import pytest

import ernie_kit
from ernie_kit.graphs.outputs import RECORD
from kg import Graph, Vectors, read_graph
from kg.errors import InputError

TRIPLES = [("a", "r", "b"), ("b", "r", "c"), ("c", "r", "a"), ("c", "r", "d")]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_an_input_is_never_the_output(tmp_path):
    out = tmp_path / "g"
    ernie_kit.import_graph(TRIPLES, out)
    before = contents(out)
    for graph, files in (
        (out, {}),
        (out / "../g/triples.tsv", {}),
        (TRIPLES, {"names": [out / "names.tsv"]}),
    ):
        with pytest.raises(InputError, match="is an input"):
            ernie_kit.prune_graph(graph, out, core=2, **files)
        with pytest.raises(InputError, match="is an input"):
            ernie_kit.import_graph(graph, out, **files)
    assert contents(out) == before


def test_a_file_added_after_a_failed_import_is_kept(write, tmp_path):
    with pytest.raises(InputError, match="expected head"):
        ernie_kit.import_graph(write("bad.tsv", "a\n"), tmp_path / "g")
    mine = write("g/names.tsv", "mine")
    with pytest.raises(InputError, match="Choose another --out"):
        ernie_kit.import_graph(TRIPLES, tmp_path / "g")
    assert mine.read_text() == "mine"


@pytest.mark.parametrize(("name", "message"), [("names.tsv", "was edited"), ("types.tsv", "not on record")])
def test_an_import_replaces_only_what_it_wrote(write, tmp_path, name, message):
    out = tmp_path / "g"
    ernie_kit.import_graph(TRIPLES, out)
    ernie_kit.import_graph(TRIPLES[:2], out)
    assert len(read_graph(out)) == 2
    write(f"g/{name}", "a\tMy name\n")
    before = contents(out)
    with pytest.raises(InputError, match=f"{name} .*{message}"):
        ernie_kit.import_graph(TRIPLES, out)
    assert contents(out) == before


def test_a_folder_with_no_record_takes_only_the_same_graph(tmp_path):
    ernie_kit.import_graph(TRIPLES, tmp_path)
    (tmp_path / RECORD).unlink()
    with pytest.raises(InputError, match="not on record"):
        ernie_kit.import_graph(TRIPLES[:2], tmp_path)
    ernie_kit.import_graph(TRIPLES, tmp_path)
    assert (tmp_path / RECORD).exists()


def test_imported_names_read_back_as_they_were(tmp_path):
    names = {"#MeToo": ["#MeToo"], "a": ["a", "x|y"], "b": ["12", "7"]}
    ernie_kit.import_graph(Graph.from_triples([("#MeToo", "r", "a"), ("a", "r", "b")], names=names), tmp_path)
    assert read_graph(tmp_path).names == names


def test_pruning_keeps_types_and_definitions(write, tmp_path):
    rows = "".join(f"{head},{relation},{tail},letter,Is {head}\n" for head, relation, tail in TRIPLES)
    graph = write("g.csv", "head,relation,tail,head_type,head_definition\n" + rows)
    ernie_kit.prune_graph(graph, tmp_path / "core", core=2)
    core = read_graph(tmp_path / "core")
    assert core.types == {key: ["letter"] for key in "abc"}
    assert core.definitions == {key: f"Is {key}" for key in "abc"}


def test_other_vectors_are_replaced_only_when_that_is_asked(write, tmp_path):
    for _ in range(2):
        ernie_kit.train_graph(TRIPLES, tmp_path, dim=4, epochs=1)
    before = contents(tmp_path)
    with pytest.raises(InputError, match=r"another dim\..*--overwrite"):
        ernie_kit.train_graph(TRIPLES, tmp_path, dim=8, epochs=1)
    with pytest.raises(InputError, match="another graph"):
        ernie_kit.train_graph(TRIPLES[:3], tmp_path, dim=4, epochs=1)
    assert contents(tmp_path) == before
    write("entity2id.txt", "mine")
    with pytest.raises(InputError, match=r"entity2id\.txt is not on record"):
        ernie_kit.train_graph(TRIPLES, tmp_path, dim=4, epochs=1)
    ernie_kit.train_graph(TRIPLES, tmp_path, dim=8, epochs=1, overwrite=True)
    assert Vectors.load(tmp_path).table.shape == (4, 8)
