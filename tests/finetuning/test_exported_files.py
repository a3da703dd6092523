"""Files as pandas and labelling tools write them, each of which has a tempting wrong reading."""

import json

import pytest

from ernie_kit import InputError
from ernie_kit.finetuning.files.options import FileOptions
from ernie_kit.finetuning.settings import TaskConfig
from ernie_kit.finetuning.tasks.catalogue import TASKS
from ernie_kit.records.columns import Columns
from ernie_kit.records.reader import read_records

pd = pytest.importorskip("pandas")

TEXTS = [f"The phone broke, and I paid {n} dollars for it" for n in range(12)]
OTHERS = [f"Somebody wrote about a phone on day {n}" for n in range(12)]
LABELS = ["bad", "good"] * 6
PASSAGE = "Acme was founded in 1901. In 1901 it had 12 staff."


@pytest.fixture
def save(tmp_path):
    def save(columns, suffix="csv", header=True):
        path = tmp_path / f"rows.{suffix}"
        frame = pd.DataFrame(columns)
        if suffix == "jsonl":
            frame.to_json(path, orient="records", lines=True)
        elif suffix == "xlsx":
            frame.to_excel(path, index=False)
        else:
            frame.to_csv(path, sep="," if suffix == "csv" else "\t", index=False, header=header)
        return path

    return save


def read(path, task="classify", labelled=True, **options):
    return TASKS[task](TaskConfig(name=task, max_length=64)).read(path, FileOptions(**options), labelled)


def entities(example):
    return [example.text[start:end] for start, end, _ in example.gold]


@pytest.mark.parametrize(
    ("task", "columns", "gold"),
    [
        ("classify", {0: TEXTS, 1: LABELS}, "bad"),
        ("classify", {"text": TEXTS, "class_id": [0, 1] * 6, "year": [2020, 2021] * 6}, "0"),
        ("classify", {"text": TEXTS, "labels": [("a", "b"), ("c",)] * 6}, ["a", "b"]),
        ("classify", {"text": TEXTS, "labels": [{"a"}, set()] * 6}, ["a"]),
        (
            "classify",
            {"annotator": 1, "id": range(12), "text": TEXTS, "label": ['{"choices": ["a", "b"]}', "a"] * 6},
            ["a", "b"],
        ),
        ("generate", {"answer": OTHERS, "question": TEXTS}, OTHERS[0]),
    ],
)
def test_a_table_gives_its_texts_and_answers(save, task, columns, gold):
    examples = read(save(columns), task)
    assert [example.text for example in examples] == TEXTS
    assert examples[0].gold == gold


@pytest.mark.parametrize(
    ("task", "columns", "role", "name"),
    [
        ("classify", {"title": OTHERS, "body": TEXTS, "label": LABELS}, "text", "body"),
        ("classify", {"text": TEXTS, "category": ["x", "y"] * 6, "sentiment": LABELS}, "label", "sentiment"),
        ("generate", {"instruction": TEXTS, "input": "", "output": LABELS}, "text", "instruction"),
    ],
)
def test_two_likely_columns_for_a_role_need_its_option(save, task, columns, role, name):
    with pytest.raises(InputError, match=f"{name}.*--{role}-column"):
        read(save(columns), task)
    first = read(save(columns), task, columns={role: name})[0]
    assert (first.text, first.gold) == (TEXTS[0], "bad")


@pytest.mark.parametrize("columns", [{"complaint": TEXTS}, {"english": TEXTS, "french": OTHERS}])
def test_unknown_words_above_long_texts_may_be_a_header(save, columns):
    with pytest.raises(InputError, match="--header or --no-header"):
        read(save(columns), "generate", labelled=False)
    assert [row.text for row in read(save(columns), "generate", labelled=False, header=True)] == TEXTS


def test_fasttext_lines_are_not_cut_at_commas(write):
    examples = read(write("a.txt", "__label__a __label__b Fine, but late\n__label__a Fine, thanks\n"))
    assert [(row.text, row.gold) for row in examples] == [
        ("Fine, but late", ["a", "b"]),
        ("Fine, thanks", ["a"]),
    ]


def test_label_studios_only_field_is_one_text(write):
    task = {"data": {"query": "a phone"}, "annotations": [{"result": [{"value": {"choices": ["a"]}}]}]}
    assert read(write("a.json", json.dumps([task])))[0].pair is None


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx"])
@pytest.mark.parametrize("indent", ["  ", "\u3000\u3000"])
def test_offsets_count_the_space_that_opens_a_cell(save, suffix, indent):
    path = save({"id": ["a1"], "text": [indent + "我爱北京天安门"], "entities": [[[4, 6, "LOC"]]]}, suffix)
    assert entities(read(path, "tag")[0]) == ["北京"]


@pytest.mark.parametrize(
    ("text", "given"),
    [
        ("你好\r\n我爱北京天安门", [{"start": 6, "end": 8, "label": "LOC", "text": "北京"}]),
        ("我爱北京天安门", [{"start": 2, "end": 3, "type": "LOC", "entity": "北京"}]),
        ("我爱北京天安门", [{"start_pos": 2, "end_pos": 4, "label_type": "LOC", "name": "北"}]),
        ("我爱北京天安门", {"entities": [(2, 4, "LOC")]}),
    ],
)
def test_a_cell_of_entities_gives_the_right_span(save, text, given):
    assert entities(read(save({"text": [text], "annotations": [given]}), "tag")[0]) == ["北京"]


def test_label_studios_csv_keeps_its_spans(save):
    spans = json.dumps([{"start": 0, "end": 4, "labels": ["ORG"]}])
    path = save({"annotator": 1, "id": [1, 2], "label": [spans, None], "text": PASSAGE})
    assert list(map(entities, read(path, "tag"))) == [["Acme"], []]


def test_sentences_are_kept_with_or_without_tags(save, write):
    tokens = {"words": ["Acme", "is", "here"] * 2, "sentence_id": [0, 0, 0, 1, 1, 1]}
    for examples in (
        read(save(tokens | {"labels": ["B-ORG", "O", "O"] * 2}), "tag"),
        read(save(tokens), "tag", labelled=False),
        read(write("a.conll", "Acme\nis\nhere\n\n" * 2), "tag", labelled=False),
    ):
        assert [example.text for example in examples] == ["Acme is here"] * 2


def test_texts_beside_blood_groups_are_not_tokens(save):
    assert len(read(save({"text": TEXTS, "group": ["O", "A"] * 6}), "tag", labelled=False)) == 12


@pytest.mark.parametrize(
    "answers",
    [
        {"answer": ["1901", None], "answer_start": [29, None]},
        {"answers.text": [["1901"]] * 2, "answers.answer_start": [[29]] * 2},
    ],
)
def test_an_answer_keeps_its_offset(save, answers):
    assert read(save({"context": PASSAGE, "question": "When?"} | answers), "span")[0].gold == [("1901", 29)]


def test_the_answer_is_neither_the_passage_nor_its_title(save):
    first = read(save({0: ["1901"] * 4, 1: "When was it?", 2: PASSAGE}, header=False), "span")[0]
    assert (first.text, first.pair, first.gold) == (PASSAGE, "When was it?", [("1901", 20)])
    assert read(save({"title": ["Acme"], "context": PASSAGE, "question": "When?"}), "span")[0].gold is None


@pytest.mark.parametrize(
    ("row", "head"),
    [
        ({"text": "Indiana and India, Oslo", "entity1": "India", "entity2": "Oslo"}, (12, 17)),
        ({"text": "Acme sued Acme in Oslo", "head": "Acme", "head_offset": 10, "tail": "Oslo"}, (10, 14)),
        ({"token": ["Big", "Co", "Oslo"], "h": {"name": "Big Co", "pos": [0, 1]}, "t": [2, 3]}, (0, 6)),
    ],
)
def test_a_relation_marks_the_mention_that_the_row_means(save, row, head):
    assert read(save([row | {"relation": "in"}], "jsonl"), "relation")[0].marked[0] == head


def test_pairs_with_no_usual_header_need_labels_in_the_third_column(save):
    roles = Columns({"query": "query", "title": "title", "label": "label"})
    assert len(read_records(save({0: TEXTS, 1: OTHERS, 2: LABELS}), roles)) == 12
    with pytest.raises(InputError, match="Give it a header"):
        read_records(save({0: LABELS, 1: TEXTS, 2: OTHERS}, header=False), roles)
    with pytest.raises(InputError, match="Give it a header"):
        read_records(save({"q": TEXTS, "d": OTHERS, "rel": LABELS}), roles)


def test_a_blank_row_does_not_cut_a_sentence_that_has_an_id(write):
    path = write("a.csv", "sentence_id,word,tag\n1,Acme,B-ORG\n,,\n1,is,O\n1,here,O\n2,Go,O\n2,on,O\n")
    assert [example.text for example in read(path, "tag")] == ["Acme is here", "Go on"]


def test_spaces_around_a_json_label_make_no_new_class(save):
    assert [row.gold for row in read(save({"text": "a phone", "label": ["a ", "a"]}, "jsonl"))] == ["a", "a"]
