import io
import json
import logging

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from kg import read_graph
from kg.errors import InputError
from kg.table import TableOptions

FIRMS = [("acme", "BASED_IN", "oslo"), ("zeta", "BASED_IN", "oslo")]
MANY = "".join(f"firm{number}\tBASED_IN\tcity{number % 2}\n" for number in range(12))


def triples(source, **options):
    return list(read_graph(source, **options).labelled())


@pytest.mark.parametrize(
    ("header", "row"),
    [
        (":START_ID(Firm),:END_ID(City),:TYPE", "{h},{t},{r}"),
        ("source,firm:START_ID,since:int,city:END_ID,:TYPE", "web,{h},1990,{t},{r}"),
        ("a.name,type(r),b.name", "{h},{r},{t}"),
        ("n.name,m.name,r.since,type(r)", "{h},{t},1990,{r}"),
        ("target.name,type(e),source.name", "{t},{r},{h}"),
        ("source,metaedge,target", "{h},{r},{t}"),
        ("source,subject,predicate,object,start,end", "web,{h},{r},{t},1990,2000"),
        ("Tail Entity,relationType,headEntity", "{t},{r},{h}"),
        ("?s,?p,?o", "{h},{r},{t}"),
        ("entity,attribute,value", "{h},{r},{t}"),
        ("实体1,实体2,关系", "{h},{t},{r}"),
        ("firm,city,relation", "{h},{t},{r}"),
        (",公司,关系,城市", "0,{h},{r},{t}"),
    ],
)
def test_a_header_gives_the_columns(write, header, row):
    rows = [row.format(h=head, r=relation, t=tail) for head, relation, tail in FIRMS]
    assert triples(write("a.csv", "\n".join([header, *rows]))) == FIRMS


def test_other_formats_hold_the_same_triples(write, tmp_path):
    records = [{"object": tail, "subject": head, "predicate": relation} for head, relation, tail in FIRMS]
    book = openpyxl.Workbook()
    for row in [("head", "relation", "tail"), *FIRMS]:
        book.active.append(row)
    book.save(buffer := io.BytesIO())
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), tmp_path / "a.parquet")
    files = [
        tmp_path / "a.parquet",
        write("a.xlsx", buffer.getvalue()),
        write("a.jsonl", records),
        write("a.json", json.dumps(records, indent=1)),
        write("arrays", json.dumps(FIRMS)),
        write("pipes.txt", "acme|BASED_IN|oslo\nzeta|BASED_IN|oslo\n"),
    ]
    assert [triples(file) for file in files] == [FIRMS] * len(files)


@pytest.mark.parametrize("value", ["联赛冠军\n杯赛亚军", "联赛冠军\n1990,2001,2014"])
def test_a_quoted_cell_may_hold_lines_and_commas(write, value):
    file = write("a.csv", f'实体,属性,值\n青河队,荣誉,"{value}"\n青河队,城市,青河市\n')
    assert triples(file) == [("青河队", "城市", "青河市"), ("青河队", "荣誉", value)]


@pytest.mark.parametrize("header", ["实体,属性,值\n", ""])
def test_a_row_with_an_empty_value_is_counted_and_left_out(write, caplog, header):
    with caplog.at_level(logging.INFO, "ernie_kit"):
        found = triples(write("a.csv", header + "青河队,描述,\n青河队,城市,青河市\n"))
    assert found == [("青河队", "城市", "青河市")]
    (line,) = caplog.messages
    assert "2 rows" in line
    assert "1 left out for an empty value" in line
    assert ("relation = 属性" if header else "relation = column 2") in line


def test_primekgs_columns_give_names_and_types(write):
    content = (
        "relation,display_relation,x_index,x_id,x_type,x_name,x_source,y_index,y_id,y_type,y_name,y_source\n"
        "drug_protein,target,0,7,drug,Aspirin,DrugBank,1,7,gene/protein,PTGS1,NCBI\n"
    )
    graph = read_graph(write("kg.csv", content))
    assert triples(graph) == [("0", "drug_protein", "1")]
    assert graph.names == {"0": ["Aspirin"], "1": ["PTGS1"]}
    assert graph.types == {"0": ["drug"], "1": ["gene/protein"]}


def test_an_apoc_export_names_its_nodes(write):
    content = "_id,_labels,name,_start,_end,_type\n0,:Firm:Big,Acme,,,\n1,:City,Oslo,,,\n,,,0,1,BASED_IN\n"
    graph = read_graph(write("all.csv", content))
    assert triples(graph) == [("0", "BASED_IN", "1")]
    assert graph.names == {"0": ["Acme"], "1": ["Oslo"]}
    assert graph.types == {"0": ["Firm", "Big"], "1": ["City"]}


def test_one_id_in_two_id_spaces_is_two_entities(write):
    graph = read_graph(write("a.csv", ":START_ID(Firm),:END_ID(City),:TYPE\n1,1,IN\n"))
    assert triples(graph) == [("Firm:1", "IN", "City:1")]
    assert graph.types == {"Firm:1": ["Firm"], "City:1": ["City"]}


def test_a_first_row_that_may_be_a_header_needs_the_setting(write):
    file = write("a.tsv", "firm\tlink\tcity\n" + MANY)
    with pytest.raises(InputError, match=r"1 \('firm'\), 2 \('link'\).*--header or --no-header"):
        read_graph(file)
    with pytest.raises(InputError, match=r"corpus\.header"):
        read_graph(file, option_names=TableOptions(header_option="corpus.header"))
    assert len(read_graph(file, header=True)) == 12
    assert len(read_graph(file, header=False)) == 13


def test_a_relation_in_the_third_column_is_not_taken_for_a_tail(write):
    file = write("a.tsv", "".join(f"p{number}\tp{number + 1}\tknows\n" for number in range(6)))
    with pytest.raises(InputError, match="third looks more like a relation"):
        read_graph(file)
    assert len(read_graph(file, header=False).relations) == 6


def test_the_delimiter_setting_settles_two_readings(write):
    file = write("a.txt", "a,b,c|d|e\n")
    with pytest.raises(InputError, match="--delimiter"):
        read_graph(file)
    assert triples(file, delimiter="pipe") == [("a,b,c", "d", "e")]


def test_unknown_fields_and_nested_values_are_refused(write):
    file = write("a.jsonl", [{"a": "acme", "b": "BASED_IN", "c": "oslo"}])
    with pytest.raises(InputError, match=r"columns a, b, c.*--header"):
        read_graph(file)
    assert triples(file, header=True) == FIRMS[:1]
    with pytest.raises(InputError, match="must be one text"):
        read_graph(write("a.jsonl", [{"h": {"name": "acme"}, "r": "in", "t": {"name": "oslo"}}]))
