import csv
import io
import json

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import event, given, settings
from hypothesis import strategies as st

from kg.errors import InputError
from kg.table import Expectation, TableOptions, read_table

KNOWN = Expectation(is_header=lambda cells, below: "name" in cells)
ROWS = [["7", "Boston, MA"], ["8", "哈尔滨"]]


def read(path, expected=KNOWN, **options):
    table = read_table(path, TableOptions(**options), expected)
    return table.columns, [row.cells for row in table.rows()]


def workbook(*sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def parquet(records):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), buffer := io.BytesIO())
    return buffer.getvalue()


RECORDS = [{"id": 7, "name": "Boston, MA"}, {"id": 8, "name": "哈尔滨"}]
SHEET = [["My places"], [], ["id", "name"], [7, "Boston, MA"], [8.0, "哈尔滨"]]
FORMS = {
    "plain.tsv": "id\tname\n7\tBoston, MA\n8\t哈尔滨\n",
    "excel.txt": 'id\tname\r\n7\t"Boston, MA"\r\n8\t哈尔滨\r\n\t\r\n',
    "commented.tsv": "# Made in 2020, by us\n#\n# id\tname\n#\n7\tBoston, MA\n8\t哈尔滨\n",
    "commented.csv": '# Made in 2020, by us\nid,name\n7,"Boston, MA" \n8,哈尔滨\n',
    "titled.csv": "My places;\n;\nid;name\n7;Boston, MA\n8;哈尔滨\n",
    "hinted.csv": "sep=|\nid|name\n7|Boston, MA\n8|哈尔滨\n",
    "tabs.csv": "id\tname\n7\tBoston, MA\n8\t哈尔滨\n",
    "double.txt": "id||name\n7||Boston, MA\n8||哈尔滨\n",
    "lines.jsonl": RECORDS,
    "array.json": json.dumps(RECORDS, indent=1),
    "no_suffix": json.dumps(RECORDS),
    "lists.json": json.dumps([["id", "name"], *ROWS]),
    "pandas.json": json.dumps({"id": {"0": 7, "1": 8}, "name": {"0": "Boston, MA", "1": "哈尔滨"}}),
    "split.json": json.dumps({"columns": ["id", "name"], "index": [0, 1], "data": ROWS}),
    "a.parquet": parquet(RECORDS),
    "a.xlsx": workbook([["Read me"]], SHEET),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_table(write, name):
    assert read(write(name, FORMS[name])) == (["id", "name"], ROWS)


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ('"Weird Al" Y\t1\n5" disk\t2\n', [['"Weird Al" Y', "1"], ['5" disk', "2"]]),
        ('a\t1\nb\t2\n"Good"\t3\n', [["a", "1"], ["b", "2"], ['"Good"', "3"]]),
        ('"a"\t1\n"b"\t2\n', [["a", "1"], ["b", "2"]]),
        ("a\t1\n" * 3000 + '"b ""c""\nd"\t2\n', [["a", "1"]] * 3000 + [['b "c"\nd', "2"]]),
        ("#great day\t1\nbad\t2\n", [["#great day", "1"], ["bad", "2"]]),
        ("# A comment\na\t1\n", [["a", "1"]]),
    ],
    ids=range(6),
)
def test_quotes_and_hashes_between_tabs_are_text_unless_the_file_shows_otherwise(write, content, rows):
    assert read(write("a.tsv", content)) == ([], rows)


def test_a_text_file_keeps_its_commas_and_its_blank_lines(write):
    table = read_table(write("a.txt", "\na, b\n\nc, d\n\n"))
    assert list(table.rows()) == [(1, [""]), (2, ["a, b"]), (3, [""]), (4, ["c, d"])]


@pytest.mark.parametrize(
    ("name", "content", "message", "delimiter", "rows"),
    [
        ("a.csv", "a;0,5\nb;1,5\n", "comma or at each semicolon", ";", [["a", "0,5"], ["b", "1,5"]]),
        ("a.tsv", 'x\t0\n"a\t1\nb"\t2\n', "quoted-tab", "tab", [["x", "0"], ['"a', "1"], ['b"', "2"]]),
    ],
)
def test_two_readings_are_refused_and_the_option_settles_it(write, name, content, message, delimiter, rows):
    with pytest.raises(InputError, match=f"(?=.*--delimiter).*{message}"):
        read(write(name, content))
    assert read(write(name, content), delimiter=delimiter) == ([], rows)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", 'id,name\n1,a\n2,"open\n3,b\n', "line 3.*Check its quotes"),
        ("a.jsonl", '{"id": 1}\n\n{"id": 2\n', "line 3: not JSON"),
        ("a.xlsx", "text", "as a workbook"),
        ("a.xlsx", workbook(SHEET, SHEET), "several sheets"),
    ],
    ids=range(4),
)
def test_a_bad_file_is_refused_with_its_cause(write, name, content, message):
    with pytest.raises(InputError, match=message):
        read(write(name, content))


def test_the_header_setting_wins(write):
    file = write("a.csv", "id,name\n1,a\n")
    assert read(file, header=False) == ([], [["id", "name"], ["1", "a"]])
    assert read(file, Expectation(), header=True) == (["id", "name"], [["1", "a"]])


# A cell has a letter at its start or end, or a quote, since the reader strips white space.
EDGE = st.sampled_from(["x", "好", "7", '"'])
CELL = st.tuples(EDGE, st.text('ab ,;|"\t\n#', max_size=5), EDGE).map("".join)
TABLES = st.integers(2, 4).flatmap(
    lambda width: st.lists(st.lists(CELL, min_size=width, max_size=width), min_size=1, max_size=6)
)


def with_csv(delimiter, quoting, ending):
    def save(rows):
        writer = csv.writer(
            buffer := io.StringIO(), delimiter=delimiter, quoting=quoting, lineterminator=ending
        )
        writer.writerows(rows)
        return buffer.getvalue()

    return save


WRITERS = [
    *(
        ("a.tsv" if delimiter == "\t" else "a.csv", with_csv(delimiter, quoting, ending))
        for delimiter in ",;|\t"
        for quoting, ending in ((csv.QUOTE_MINIMAL, "\r\n"), (csv.QUOTE_ALL, "\n"))
    ),
    ("a.json", json.dumps),
    ("a.jsonl", lambda rows: "".join(json.dumps(row) + "\n" for row in rows)),
    ("a.xlsx", workbook),
]


@pytest.mark.parametrize(("name", "save"), WRITERS, ids=range(len(WRITERS)))
@settings(max_examples=150)
@given(rows=TABLES, headed=st.booleans())
def test_a_random_table_reads_back_the_same_or_is_refused(tmp_path_factory, name, save, rows, headed):
    header = ["name", "b", "c", "d"][: len(rows[0])] if headed else []
    content = save([header, *rows] if headed else rows)
    path = tmp_path_factory.mktemp("table") / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    try:
        found = read(path)
    except InputError as error:
        event("refused")
        assert "--delimiter" in str(error) and not (headed and name == "a.csv")
    else:
        assert found == (header, rows)


def test_a_damaged_line_of_json_is_refused_before_the_rest_is_read(tmp_path):
    lines = iter(['{"a": 1}', '{"a": ', *['{"a": 2}'] * 5000])
    with pytest.raises(InputError, match="line 2: not JSON"):
        read_table(tmp_path / "a.jsonl", lines=lines)
    assert len(list(lines)) > 3000


def test_parquet_loads_only_the_needed_columns(tmp_path):
    import pyarrow.parquet

    file = tmp_path / "a.parquet"
    pyarrow.parquet.write_table(pyarrow.table({"image": [b"x"], "text": ["a"]}), file)
    assert read_table(file, expected=Expectation(needed_columns=["text", "spans"])).columns == ["text"]
    assert read_table(file, expected=Expectation(needed_columns=["body"])).columns == ["image", "text"]
