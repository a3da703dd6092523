import csv
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ernie_kit import InputError
from ernie_kit.finetuning import metrics
from ernie_kit.finetuning.files.options import FileOptions
from ernie_kit.finetuning.settings import TaskConfig
from ernie_kit.finetuning.tasks.catalogue import TASKS
from ernie_kit.model.featurizer import Featurizer


@pytest.fixture
def read(tokenizer):
    def read(task, path, labelled=True, **columns):
        return TASKS[task](TaskConfig(name=task, max_length=64), Featurizer(tokenizer)).read(
            path, FileOptions(columns=columns), labelled
        )

    return read


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", 'text\tlabel\n"Good", I say\tNA\n不好\t007\n'),
        ("a.tsv", '\ufeffMy reviews\r\nLABEL\t Text_A \r\n\r\nNA\t"Good", I say\r\n007\t不好\u3000\r\n'),
        ("a.txt", '"Good", I say\tNA\r不好\t007\r'),
        ("a.csv", 'id,sentence,label\n1,"""Good"", I say",NA\n2,不好,007\n,,\n'),
        ("a.txt", '标签;文本\nNA;"""Good"", I say"\n007;不好\n'),
        (
            "a.json",
            json.dumps(
                [{"text": '"Good", I say', "label": "NA"}, {"label": "007", "text": "不好"}], indent=2
            ),
        ),
    ],
)
def test_a_table_as_people_save_it_gives_the_clean_rows(read, write, name, content):
    assert [(e.text, e.gold) for e in read("classify", write(name, content))] == [
        ('"Good", I say', "NA"),
        ("不好", "007"),
    ]


def test_named_columns_win_and_a_quoted_cell_may_hold_lines(read, write):
    file = write("a.csv", 'title,body,stars,label\nt,"one\ntwo",5,x\n')
    [example] = read("classify", file, text="body", label="stars", pair="title")
    assert (example.text, example.pair, example.gold) == ("one\ntwo", "t", "5")
    assert read("classify", file, text="body")[0].pair is None
    with pytest.raises(InputError, match="Check its quotes"):
        read("classify", write("b.csv", 'text,label\n"open,1\nb,0\n'))


@pytest.mark.parametrize(
    "content",
    [
        "-DOCSTART- -X- O\n\n在 P O\n哈 N B-LOC\n尔 N M-LOC\n滨 N E-LOC\n# S O\nAl N S-PER\n",
        "# text = x\n1\t在\tO\t-\n2\t哈尔滨\tB-LOC\t-\n3\t#\tO\t-\n4\tAl\tI-PER\t-\n\t\n",
        '{"tokens": ["在", "哈尔", "滨", "#", "Al"], "tags": ["O", "B-LOC", "L-LOC", "O", "U-PER"]}',
        '{"text": "在哈尔滨# Al", "spans": [{"start": 1, "end": 4, "label": "LOC"}, [5, 8, "PER"]]}',
    ],
)
def test_every_tagging_scheme_gives_the_same_spans(read, write, content):
    [example] = read("tag", write("a.txt", content))
    assert (example.text, example.gold) == ("在哈尔滨# Al", [(1, 4, "LOC"), (6, 8, "PER")])


@pytest.mark.parametrize(
    "content",
    [
        [
            {
                "token": ["a", "b", "c"],
                "h": {"id": "Q1", "pos": [0, 2]},
                "t": {"id": "Q2", "pos": [2, 3]},
                "relation": "r",
            }
        ],
        {"r": [{"tokens": ["a", "b", "c"], "h": ["a b", "Q1", [[0, 1]]], "t": ["c", "Q2", [[2]]]}]},
        [{"text": "a b c", "ents": [["Q1", 0, 3, 0.5], ["Q2", 4, 5, 0.5]], "label": "r"}],
        [
            {
                "text": "a b c",
                "ents": [["a b", 0, 3], ["c", 4, 5]],
                "ann": [["Q1", 0, 3, 1], ["Q2", 4, 5, 1]],
                "label": "r",
            }
        ],
    ],
)
def test_opennres_fewrels_and_tsinghuas_relations_agree(read, write, content):
    [example] = read("relation", write("a.json", json.dumps(content)))
    assert (example.text, example.marked, example.gold) == ("a b c", ((0, 3), (4, 5)), "r")
    assert example.links == [(0, 3, "Q1", 1), (4, 5, "Q2", 1)]


def test_an_answer_with_a_wrong_offset_is_its_nearest_occurrence(read, write):
    questions = [
        {"question": "q", "answers": [{"text": "ab", "answer_start": 7}, {"text": "z", "answer_start": 0}]}
    ]
    file = write(
        "a.json", json.dumps({"data": [{"paragraphs": [{"context": "ab cd ab", "qas": questions}]}]})
    )
    assert read("span", file)[0].gold == [("ab", 6), ("z", None)]


def test_metrics_match_worked_examples():
    assert metrics.exact_spans({1, 2, 3, 4}, {1, 9}) == pytest.approx(
        {"precision": 0.5, "recall": 0.25, "f1": 1 / 3}
    )
    assert metrics.answers([["The Nile", "x"], ["哈尔滨市。"]], ["nile!", "哈尔"]) == pytest.approx(
        {"exact_match": 0.5, "f1": 5 / 6}
    )
    assert metrics.answers([["哈尔滨市"]], ["市哈尔滨"]) == {"exact_match": 0, "f1": 1, "substring_f1": 0.75}
    assert metrics.multi_label([{"a", "b"}, {"c"}], [{"a"}, {"c", "d", "e"}]) == pytest.approx(
        {"accuracy": 0, "precision": 1 / 2, "recall": 2 / 3, "f1": 4 / 7, "macro_f1": 12 / 17}
    )
    scores = metrics.generation(["哈尔滨市A"], ["哈尔市a"])
    assert (scores["rouge_l"], scores["rouge_2"]) == pytest.approx((8 / 9, 4 / 7))


@pytest.mark.parametrize(
    ("task", "pattern", "counts"),
    [
        ("classify", "en/sst2/*.tsv*", [872, 67_349]),
        ("classify", "zh/chnsenticorp/*.gz", [1193, 1190, 9535]),
        ("classify", "zh/tnews/*.gz", [1098, 2010, 1185]),
        ("classify", "zh/afqmc/*.gz", [4316, 34_334]),
        ("classify", "zh/qbqtc/*.gz", [19_737, 4933]),
        ("tag", "en/wnut17/*.[ac]*", [1009, 1287, 3394]),
        ("tag", "zh/uner_gsdsimp/*.gz", [500, 500, 3997]),
        ("span", "en/squad/*.gz", [10_570]),
        ("span", "zh/cmrc2018/*.gz", [3219, 1002]),
        ("typing", "en/open_entity/*.gz", [1998] * 3),
        ("relation", "en/wiki80/*.gz", [5600, 3920]),
        ("generate", "zh/csl/*.gz", [1000, 1000]),
    ],
)
def test_every_real_task_file_is_read_whole(read, data, task, pattern, counts):
    files = [read(task, file) for file in sorted(data.glob(pattern))]
    assert list(map(len, files)) == counts
    assert all(example.gold is not None for examples in files for example in examples)
    assert (files[0][0].pair is not None) == (task == "span" or "afqmc" in pattern or "qbqtc" in pattern)


@pytest.mark.parametrize(
    ("name", "content", "rows_read"),
    [
        ("a.csv", "id,text\nf3,好\n9c,差\n", [("好", None), ("差", None)]),
        ("a.csv", 'text\n好\n""\n差\n', [("好", None), ("", None), ("差", None)]),
        ("a.tsv", 'text\tlabel\n"one\ntwo"\t1\n"say ""hi"""\t0\n', [("one\ntwo", None), ('say "hi"', None)]),
        ("a.tsv", "one\ttext\ntwo\timage\nthree\ttext\n", [("one", None), ("two", None), ("three", None)]),
        ("a.txt", "Good, title, bad.\nFine\n", [("Good, title, bad.", None), ("Fine", None)]),
        ("a.tsv", "index\tquestion\tsentence\tlabel\n0\tq\ts\t1\n", [("q", "s")]),
        ("a.csv", "Query,Title,Label\nq,t,1\n", [("q", "t")]),
    ],
)
def test_no_header_becomes_a_row_and_no_row_or_second_text_is_lost(read, write, name, content, rows_read):
    examples = read("classify", write(name, content), labelled=False)
    assert [(example.text, example.pair) for example in examples] == rows_read


def test_a_misspelt_column_and_a_ragged_table_are_refused(read, write):
    with pytest.raises(InputError, match="no column 'star'"):
        read("classify", write("a.csv", "text,label,stars\na,1,5\n"), label="star")
    with pytest.raises(InputError, match="line 1: 2 cells"):
        read("classify", write("b.csv", "Good room, nice staff\nBad\nFine\n"), labelled=False)


def test_a_character_a_line_gives_the_text_as_written_and_prose_is_no_conll(read, write):
    tags = ["O", "B-X", "I-X", "I-X", "O"]
    for gap in " ,":
        [example] = read(
            "tag", write("a.txt", "".join(f"{c}{gap}{tag}\n" for c, tag in zip("用iOS了", tags, strict=True)))
        )
        assert (example.text, example.gold) == ("用iOS了", [(1, 4, "X")])
    assert len(read("tag", write("b.txt", "Yesterday I met John\nSo I left\n"), labelled=False)) == 2


CELL = st.text('ab好, ;"\t\n', min_size=1, max_size=8).map(lambda text: f"x{text}x")


@given(
    st.lists(CELL, min_size=1, max_size=5),
    st.sampled_from(",;"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_table_that_the_csv_module_writes_reads_back(tmp_path_factory, texts, delimiter, quoting):
    path = tmp_path_factory.mktemp("table") / "a.csv"
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=delimiter, quoting=quoting).writerows(
            [("Text", "Label"), *((text, "007") for text in texts)]
        )
    examples = TASKS["classify"](TaskConfig(name="classify", max_length=9)).read(path)
    assert [(example.text, example.gold) for example in examples] == [(text, "007") for text in texts]
