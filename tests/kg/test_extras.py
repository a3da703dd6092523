import subprocess
import sys

import pytest

from kg import read_graph
from kg.embedding.other_models import pykeen_class
from kg.errors import InputError
from kg.table import read_table

TURTLE = "@prefix : <e:> .\n:a :r :b .\n"


def hide(monkeypatch, package):
    """Make every import of the package fail, even if another test has imported it already."""
    for name in list(sys.modules):
        if name.startswith(f"{package}."):
            monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, package, None)


@pytest.mark.parametrize("read", [read_table, read_graph])
def test_parquet_without_pyarrow_gives_the_install_command(write, monkeypatch, read):
    hide(monkeypatch, "pyarrow")
    with pytest.raises(InputError, match=r"a\.parquet needs the package pyarrow\.") as refusal:
        read(write("a.parquet", b"PAR1"))
    assert str(refusal.value).endswith('pip install ".[parquet]"')


@pytest.mark.parametrize("name", ["a.ttl", "a.owl", "no_suffix"])
def test_rdf_without_pyoxigraph_gives_the_install_command(write, monkeypatch, name):
    hide(monkeypatch, "pyoxigraph")
    with pytest.raises(InputError, match=rf"{name} needs the package pyoxigraph\.") as refusal:
        read_graph(write(name, TURTLE))
    assert str(refusal.value).endswith('pip install ".[rdf]"')


def test_another_model_without_pykeen_gives_the_install_command(monkeypatch):
    hide(monkeypatch, "pykeen")
    with pytest.raises(InputError, match="--model RotatE needs the package pykeen") as refusal:
        pykeen_class("RotatE")
    assert str(refusal.value).endswith('pip install ".[pykeen]"')


def test_the_other_formats_import_no_optional_package(write):
    obo = "[Term]\nid: a\nis_a: b\n"
    claim = {"mainsnak": {"datavalue": {"value": {"entity-type": "item", "id": "Q2"}}}}
    files = [
        write("a.obo", obo),
        write("obo_without_suffix", obo),
        write("a.csv", "head,relation,tail\na,r,b\n"),
        write("a.txt", "a\tr\tb\n"),
        write("a.jsonl", [{"head": "a", "relation": "r", "tail": "b"}]),
        write("wikidata.json", [{"type": "item", "id": "Q1", "claims": {"P1": [claim]}}]),
    ]
    # A new process is needed, because other tests have imported these packages into this one.
    program = """
import sys
import kg.linking.linker
from kg import read_graph

for path in sys.argv[1:]:
    assert len(read_graph(path)) == 1, path
print(sorted({"pyarrow", "pyoxigraph", "pykeen"} & set(sys.modules)))
"""
    result = subprocess.run([sys.executable, "-c", program, *files], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout == "[]\n"
