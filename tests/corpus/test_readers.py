import bz2
import gzip
import io
import lzma

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ernie_kit import InputError
from ernie_kit.config import CorpusConfig
from ernie_kit.corpus.files import corpus_files
from ernie_kit.corpus.readers import open_corpus_file, read_documents
from ernie_kit.text.document import Document

TEXTS = ["一行。\nTwo.", "三"]
PLAIN = "一行。\nTwo.\n\n三\n"
RECORDS = '{"text": "一行。\\nTwo."}\n\n{"id": 1, "text": "三"}\n'


def parquet(**columns):
    pyarrow.parquet.write_table(pyarrow.table(columns), buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", PLAIN),
        ("语料 1.txt", "\ufeff\r\n一行。\r\nTwo.\r\n\u3000\r\n\r\n三"),
        ("a.txt", PLAIN.replace("\n", "\r")),
        ("a.txt.gz", gzip.compress(PLAIN.encode(), mtime=0)),
        ("a.txt.bz2", bz2.compress(PLAIN.encode())),
        ("a.jsonl.xz", lzma.compress(RECORDS.encode())),
        ("wiki_00", "\ufeff" + RECORDS),
        ("wiki_00", '<doc id="1" title="a">\n一行。\nTwo.\n\n</doc>\n\n<doc id="2">\n三\n</doc>\n'),
        ("a.json", '["一行。\\nTwo.", "三"]'),
        ("a.json", '[\n {"text": "一行。\\nTwo."},\n {"text": "三"}\n]'),
        ("a.csv", 'id,Text\n1,"一行。\nTwo."\n2,三\n'),
        ("a.CSV.GZ", gzip.compress('text;n\n"一行。\nTwo.";1\n三;2\n'.encode(), mtime=0)),
        ("a.txt", 'id\ttext\n1\t"一行。\nTwo."\n2\t三\n'),
        ("a.parquet", parquet(id=[1, 2], text=TEXTS)),
        ("a.parquet.gz", gzip.compress(parquet(text=TEXTS), mtime=0)),
    ],
)
def test_each_format_gives_the_same_documents(write, name, content):
    assert [document.text for document in read_documents(write(name, content))] == TEXTS


@pytest.mark.parametrize(
    ("name", "content", "settings"),
    [
        ("a.csv", 'label,review\n1,"a, b"\n0,c\n', {"text_field": "review"}),
        ("a.tsv", "1\ta, b\n0\tc\n", {"text_field": 2, "text_header": False}),
        ("a.tsv", "x\ty\n1\ta, b\n0\tc\n", {"text_field": 2, "text_header": True}),
        ("a.csv", '"a, b"\nc\n', {"text_header": False}),
        ("a.txt", "id|text\n1|a, b\n2|c\n", {"text_delimiter": "pipe"}),
    ],
)
def test_settings_find_a_tables_text(write, name, content, settings):
    documents = read_documents(write(name, content), CorpusConfig(**settings))
    assert [document.text for document in documents] == ["a, b", "c"]


@pytest.mark.parametrize("line", ["[[1990]] was a year.", '["Yes", he said.]', "A word, text, and more"])
def test_prose_is_not_taken_for_json_or_a_table(write, line):
    assert list(read_documents(write("a.txt", line))) == [Document(line)]


@pytest.mark.parametrize(
    ("name", "header", "row"), [("a.jsonl", "", '{"text": "a"}'), ("a.csv", "text", "a")]
)
def test_a_table_streams(write, name, header, row):
    content = "\n".join([header, *[row] * 50_000]).encode() + b"\xff"
    documents = read_documents(write(name, content))
    assert next(documents) == Document("a")
    with pytest.raises(InputError, match="is not utf-8"):
        list(documents)


def test_without_blank_lines_each_line_is_a_document(write):
    assert list(read_documents(write("a.txt", "one\ntwo\n\n"))) == [Document("one"), Document("two")]


def test_a_stray_blank_line_does_not_merge_the_documents(write):
    file = write("a.txt", "line\n" * 10 + "\n" + "line\n" * 190)
    opened = open_corpus_file(file, CorpusConfig())
    assert len(list(opened.documents)) == 200 and "corpus.documents=blocks" in opened.warning
    assert len(list(read_documents(file, CorpusConfig(documents="blocks")))) == 2


def test_json_as_python_and_scrapers_write_it(write):
    assert list(read_documents(write("a.jsonl", '{"score": NaN, "text": "a\\ud83d"}'))) == [
        Document("a\ufffd")
    ]


def test_markup_and_foreign_fields_in_records(write):
    records = [
        {"text": "AT&amp;T", "revid": "1"},
        {"text": '<a href="/wiki/B" title="B">B</a><a href="#c1">1</a> &amp;', "entities": {"hashtags": []}},
    ]
    documents = list(read_documents(write("a.jsonl", records), CorpusConfig(spans=False)))
    assert documents == [Document("AT&T"), Document("B1 &amp;", links=((0, 1, "B"),))]


@pytest.mark.parametrize("escape", [False, True])
def test_hyperlinks_become_spans(write, escape):
    line = (
        'A &amp; <a href="Han%20River">Han</a>s, <a href="http%3A//example.org">site</a> <a href="x">😀 y</a>'
    )
    line = line.replace("<", "&lt;").replace(">", "&gt;") if escape else line
    [document] = read_documents(write("wiki", f'<doc id="1">\n{line}\n</doc>\n'))
    assert document.text == "A & Hans, site 😀 y"
    assert [document.text[start:end] for start, end, _ in document.links] == ["Han", "😀 y"]
    assert document.links[0].title == "Han River"


def test_records_may_give_spans_and_another_field(write):
    record = {"body": "New York is big", "entities": [[0, 8, "LOC"]], "phrases": [{"start": 9, "end": 15}]}
    expected = [Document("New York is big", entities=((0, 8),), phrases=((9, 15),))]
    assert list(read_documents(write("a.jsonl", [record]), CorpusConfig(text_field="body"))) == expected
    table = parquet(body=[record["body"]], spans=[[[0, 8]]], phrases=[record["phrases"]])
    assert list(read_documents(write("a.parquet", table), CorpusConfig(text_field="body"))) == expected


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", '{"text": "a"}\n{"text": "b"', "a.jsonl, line 2: not JSON"),
        ("a.jsonl", '{"body": "a"}', "line 1 has no 'text' field, only body. .* --text-field"),
        ("a.jsonl", '{"text": ["a"]}', "holds list, not text"),
        ("a.json", "[1, 2]", "item 1: expected a text, or an object"),
        ("a.jsonl", [{"text": "abc", "spans": [{"start": 0, "end": 1, "text": "ab"}]}], "'ab' covers 'a'"),
        ("a.jsonl", '{"text": "abc", "entities": [[1, 9]]}', r"line 1: \[1, 9\] is not a span"),
        ("a.parquet", parquet(body=["a"]), "no 'text' field, only body"),
        ("a.parquet", "text", "as Parquet"),
        ("a.txt.xz", lzma.compress(b"text")[:20] + b"damaged" * 9, "Cannot read"),
        ("a.html", "<p>a</p>", r"cannot be \.html"),
        ("a.csv", "id,body\n1,a", r"1 \('id'\), 2 \('body'\).* --text-field.* corpus.text_header=false"),
        ("a.csv", "id,text\n1,a, b", "line 2 has more cells"),
        ("a.txt", "中文".encode("gbk"), r"a\.txt is not utf-8.* --encoding gb18030"),
        ("a.txt", "text".encode("utf-16"), r"a\.txt is not utf-8"),
        ("a.txt.gz", gzip.compress(b"text " * 99, mtime=0)[:-12], "Cannot read"),
    ],
)
def test_bad_input_names_the_file_and_the_cause(write, name, content, message):
    with pytest.raises(InputError, match=message):
        list(read_documents(write(name, content)))


def test_real_files_as_people_saved_them(data):
    [review, *_] = read_documents(data / "zh/as_saved/review_gbk.txt", CorpusConfig(encoding="gb18030"))
    assert (data / "zh/as_saved/review_gbk.txt").read_bytes().decode("gbk").startswith(review.text)
    assert len(list(read_documents(data / "zh/zhwiki_raw/wiki_00.doc.txt.gz"))) == 64
    articles = list(read_documents(data / "en/wiki_featured/wiki_00.gz"))
    assert len(articles) == 125 and not any("href=" in article.text for article in articles)


def test_folders_and_globs_give_each_visible_file_once_in_order(write, tmp_path):
    b, a, _, out = (write(name, "x") for name in ("d/b.txt", "d/a/a.txt", "d/.hidden", "d/out/log"))
    assert corpus_files([str(tmp_path / "d"), str(b)], exclude=[out.parent]) == [a, b]
    assert corpus_files([str(tmp_path / "**/*.txt")]) == [a, b]
    with pytest.raises(InputError, match="no file of text"):
        corpus_files([str(tmp_path / "missing")])


@pytest.mark.parametrize(
    "files",
    [
        [".ernie-kit-comparison", "notes.md"],
        [".ernie-kit-graph", "triples.tsv"],
        ["vectors.json", "entities.npy"],
        ["config.json", "model.safetensors", "vocab.txt", "linker/strings.json"],
        ["run.json", "metrics.jsonl"],
        ["model.onnx"],
    ],
)
@pytest.mark.parametrize("corpus", ["d", "d/*", "d/**/*"])
def test_models_and_outputs_are_passed_over(write, tmp_path, files, corpus):
    for name in files:
        write(f"d/output/{name}", "x")
    text = write("d/a.txt", "x")
    assert corpus_files([str(tmp_path / corpus)]) == [text]


@given(st.lists(st.sampled_from(["a", "word ", "。", "\n", "New York"]), max_size=200).map("".join))
def test_a_long_document_is_cut_outside_its_spans_and_loses_nothing(text):
    spans = tuple((at, at + 8, "") for at in range(len(text)) if text.startswith("New York", at))
    parts = list(Document(text, links=spans).parts(40))
    assert "".join(part.text for part in parts) == text and all(len(part.text) <= 40 for part in parts)
    assert [part.text[a:b] for part in parts for a, b, _ in part.links] == ["New York"] * len(spans)
