import json

import pytest

from ernie_kit import InputError
from ernie_kit.finetuning.files.options import FileOptions
from ernie_kit.finetuning.settings import TaskConfig
from ernie_kit.finetuning.tasks.catalogue import TASKS


def read(path, task="classify", labelled=True, trained=None, **options):
    config = TaskConfig(name=task, max_length=64, **(trained or {}))
    return TASKS[task](config).read(path, FileOptions(**options), labelled)


def table(header, line):
    """Twelve rows, in which {n} is the row's number and {y} is 0 or 1."""
    return header + "".join(line.format(n=n, y=n % 2, word="一二三四五六七八九十百千"[n]) for n in range(12))


@pytest.mark.parametrize(
    ("name", "header", "line", "first"),
    [
        ("a.csv", ",complaint,spam\n", "{n},note {n},{y}\n", ("note 0", None, "0", "0")),
        ("a.csv", "complaint,spam\n", "note {n},{y}\n", ("note 0", None, "0", None)),
        ("a.csv", "评论内容,情感倾向\n", "房间{word},类{y}\n", ("房间一", None, "类0", None)),
        ("a.tsv", "", "r00{n}\tnote {n}\t{y}\n", ("note 0", None, "0", "r000")),
        ("a.tsv", "", "{y}\t2024-01-0{y}x{n}\tnote {n}\n", ("note 0", None, "0", "2024-01-00x0")),
        ("a.tsv", "", "{word}\ta-long-label-{y}\n", ("一", None, "a-long-label-0", None)),
        ("a.tsv", "", "one {n}\ttwo {n}\t{y}\n", ("one 0", "two 0", "0", None)),
        ("a.csv", "text1,text2,label\n", "a{n},b{n},{y}\n", ("a0", "b0", "0", None)),
        ("a.csv", "query2,query1,label\n", "b{n},a{n},{y}\n", ("a0", "b0", "0", None)),
        ("a.csv", "id,comment_text,rude,spam\n", "{n},note {n},1,{y}\n", ("note 0", None, ["rude"], "0")),
    ],
)
def test_the_header_and_each_columns_role_follow_from_the_file(write, name, header, line, first):
    examples = read(write(name, table(header, line)))
    assert len(examples) == 12
    assert (examples[0].text, examples[0].pair, examples[0].gold, examples[0].id) == first


@pytest.mark.parametrize(
    ("header", "line", "message", "options"),
    [
        ("", "the first of two texts {n}\tthe second of them {n}\n", "--label-column", None),
        (
            "",
            "note {n}\t{y}\tkind {y}\n",
            r"1 \('note 0'\).*--label-column",
            {"columns": {"label": "2", "text": "1"}},
        ),
        (
            "ask\treply\tlabel\n",
            "note {n}\tb {n}\t{y}\n",
            "ask, reply, label.*--text-column",
            {"columns": {"text": "ask"}},
        ),
        ("remark\tmood\n", "note {n}\tmood {y}\n", "--header or --no-header", {"header": True}),
        ("", "{word}a\tnote {n}\t{y}\tmore {n}\n", "--text-column", {"columns": {"text": "2"}}),
        ("text\tlabel\n", "note {n}\tanswer {n}\n", "12 different labels", {"kind": "single"}),
    ],
)
def test_columns_that_fit_two_readings_are_refused_until_an_option_settles_it(
    write, header, line, message, options
):
    file = write("a.tsv", table(header, line))
    with pytest.raises(InputError, match=message):
        read(file)
    if options:
        assert [(e.text, e.pair) for e in read(file, **options)] == [(f"note {n}", None) for n in range(12)]


def test_a_header_that_joined_files_repeat_is_no_row(write):
    assert len(read(write("a.csv", table("text,label\n", "note {n},{y}\n") * 2))) == 24


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("src_text\ttgt_text\tid\n", "ask {n}\tsay {n}\t{n}\n"),
        ("", "ask {n}\tsay {n}\t{n}\n"),
        ("", "to title\task {n}\tsay {n}\n"),
    ],
)
def test_generation_never_takes_an_id_or_a_prompt_for_a_text(write, header, line):
    example = read(write("a.tsv", table(header, line)), "generate")[0]
    assert (example.text, example.gold) == ("ask 0", "say 0")


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ("good\n\nbad\n \nok\n", ["good", "", "bad", "", "ok"]),
        ("Review\ngood\n", ["Review", "good"]),
        ("great, answer\nok, fine\n", ["great, answer", "ok, fine"]),
        ("# one\n[two]\nthree\tand four\n", ["# one", "[two]", "three\tand four"]),
        ("review-001\t好\nreview-002\t坏\n", ["好", "坏"]),
    ],
)
def test_a_file_to_predict_on_loses_no_text(write, content, texts):
    examples = read(write("a.txt", content), labelled=False, trained={"labels": ["a", "b"]})
    assert [example.text for example in examples] == texts


def labelled(write, labels, form="tsv"):
    if form == "jsonl":
        return write("a.jsonl", [{"text": "a", "label": label} for label in labels])
    return write("a.tsv", "text\tlabel\n" + "".join(f"a\t{label}\n" for label in labels))


@pytest.mark.parametrize(
    ("labels", "kind", "golds"),
    [
        (["[1, 0, 1]", "[0, 1, 0]"], None, [[0, 2], [1]]),
        (["[1 0 1]", "[0. 1. 0.]"], None, [[0, 2], [1]]),
        ([[1, 0], [1, 1], [0, 0]], None, [[0], [0, 1], []]),
        ([[1, 0], [0, 1]], None, [0, 1]),
        (["['a' 'b']", "['b']"], None, [["a", "b"], ["b"]]),
        (["[a, b]", "[]"], None, [["a", "b"], []]),
        ([["good"], ["bad"]], None, ["good", "bad"]),
        ([["good"], ["bad"]], "multi", [["good"], ["bad"]]),
        (["pos", "[other]"], None, ["pos", "[other]"]),
        (["[0,10]", "[10,20]"], None, ["[0,10]", "[10,20]"]),
        (["[a, b]", "[c]"], "single", ["[a, b]", "[c]"]),
        (["good", "late", "good#late"], None, [["good"], ["late"], ["good", "late"]]),
        (["C#", "C", "C#,C"], None, [["C#"], ["C"], ["C#", "C"]]),
        (["a,b", "a", "b", ""], None, [["a", "b"], ["a"], ["b"], []]),
        (
            ["Arts, Crafts", "Food", "Food|Arts, Crafts"],
            None,
            [["Arts, Crafts"], ["Food"], ["Food", "Arts, Crafts"]],
        ),
        (["a,b", "c"], None, ["a,b", "c"]),
        (["a,b", "a", "b"], "single", ["a,b", "a", "b"]),
        (["0,25", "3"], "regression", [0.25, 3.0]),
        (["4.5", "1"], None, [4.5, 1.0]),
        (["1", "0", "1.0", "0.0"], None, ["1", "0", "1", "0"]),
        (["250", "250.0", "250.1"], "single", ["250", "250.0", "250.1"]),
        (["True", "TRUE", "False"], None, ["True", "True", "False"]),
        (["NA", "None", "for"], None, ["NA", "None", "for"]),
    ],
    ids=json.dumps,
)
def test_labels_keep_their_meaning_and_a_setting_wins(write, labels, kind, golds):
    file = labelled(write, labels, "jsonl" if isinstance(labels[0], list) else "tsv")
    assert [example.gold for example in read(file, kind=kind)] == golds


@pytest.mark.parametrize(
    ("labels", "kind", "message"),
    [
        (["Food", "Drink", "Food, Drink", "Arts, Crafts"], None, "line 5: 'Arts, Crafts' .*kind=single"),
        (["0,25", "3,8"], None, "line 2.*decimal comma.*kind=regression"),
        (["1", "0", "nan"], None, "line 4.*missing value"),
        (["pos", "neg", "NULL"], None, "line 4.*missing value"),
        (["4.5", "1", "N/A"], None, "line 4.*missing value"),
        (["4.5", "1.5", "high"], None, "line 4.*not a number"),
        (["Pos", "pos"], None, "line 3.*capitals"),
        ([["a"], ["a", "b"]], "single", "line 2 has 2 labels"),
        ([[0.2, 0.8], [0.5, 0.5]], None, "line 1.*not a list of labels"),
    ],
)
def test_labels_that_could_mean_two_things_are_refused_with_their_line(write, labels, kind, message):
    with pytest.raises(InputError, match=message):
        read(labelled(write, labels, "jsonl" if isinstance(labels[0], list) else "tsv"), kind=kind)


def test_a_test_files_labels_are_read_as_the_models_are(write):
    several = {"kind": "multi", "labels": ["a", "b", "c, d"]}
    assert [e.gold for e in read(labelled(write, ["a#b", "c, d"]), trained=several)] == [["a", "b"], ["c, d"]]
    assert read(labelled(write, ["1.0"]), trained={"labels": ["0", "1"]})[0].gold == "1"
    assert read(write("a.csv", "body,a,b,c\nx,0,1,1\ny,1,0,0\n"), trained=several)[0].gold == ["b"]


@pytest.mark.parametrize(
    ("labels", "message", "kind"),
    [
        ([401.9, 250.01] * 6, "code of a class", "single"),
        ([0, 1, 2] * 4 + [-1], "'-1' often marks", "single"),
        (["neutral", "entailment"] * 6 + ["-"], "'-' often marks", "single"),
        (["neg", "pos"] * 6 + ["neg."], "full stop", "single"),
        (["neg", "pos"] * 6 + ["ｎｅｇ"], "width", "single"),
        ([["neg"], ["pos"]] * 6 + [[]], "line 13 has no label", "multi"),
    ],
)
def test_a_label_that_may_be_a_code_or_a_gap_needs_the_kind(write, labels, message, kind):
    lines = [json.dumps({"text": f"note {n}", "label": label}) + "\n" for n, label in enumerate(labels)]
    path = write("a.jsonl", "".join(lines))
    with pytest.raises(InputError, match=message):
        read(path)
    assert len(read(path, kind=kind)) == len(labels)


@pytest.mark.parametrize(
    "rows", ["text,label\na b,x\nc d,y\n", '{"text": "a b", "label": "x"}\n{"text": "c d", "label": "y"}\n']
)
def test_a_markdown_fence_around_a_table_is_not_a_row(write, rows):
    examples = read(write("a.csv" if rows[0] == "t" else "a.jsonl", f"```text\n{rows}```\n"))
    assert [(example.text, example.gold) for example in examples] == [("a b", "x"), ("c d", "y")]


def test_an_infinite_offset_is_refused_with_its_line(write):
    with pytest.raises(InputError, match=r"line 1.*whole numbers"):
        read(write("a.jsonl", '{"text": "a b", "spans": [[0, Infinity, "X"]]}\n'), "tag")
