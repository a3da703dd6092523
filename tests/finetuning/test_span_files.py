import json

import pytest

from ernie_kit import InputError
from ernie_kit.finetuning.files.options import FileOptions
from ernie_kit.finetuning.settings import TaskConfig
from ernie_kit.finetuning.tasks.catalogue import TASKS

TEXT = "Acme opened in Oslo ."
ENTITIES = [("Acme", "ORG"), ("Oslo", "LOC")]
TOKENS = list(zip(TEXT.split(), ["B-ORG", "O", "O", "B-LOC", "O"], strict=True))


def read(path, task="tag", **options):
    return TASKS[task](TaskConfig(name=task, max_length=64)).read(path, FileOptions(**options))


def entities(example):
    return [(example.text[start:end], label) for start, end, label in example.gold]


def token_rows(line, header="", gap=""):
    """Two sentences, in which {s} is the sentence's number and {n} is the token's."""
    sentences = (
        "".join(line.format(s=s, n=n, word=word, tag=tag) for n, (word, tag) in enumerate(TOKENS, 1))
        for s in range(2)
    )
    return header + gap.join(sentences)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", token_rows("{s},{word},{tag}\n", "sentence_id,words,labels\n")),
        ("a.tsv", token_rows("{s}\t{word}\t{tag}\n", "sentence_id\twords\tlabels\n")),
        ("a.csv", token_rows("{s},{word},{tag}\n")),
        ("a.csv", token_rows("{s}{n},Sentence: {s},{word},NN,{tag}\n", ",Sentence #,Word,POS,Tag\n")),
        ("a.csv", token_rows("{word},NN,{tag}\n", "Text,Pos,Ner\n", "\n")),
        ("a.tsv", token_rows("{n}\t{word}\t{tag}\n")),
        ("a.conll", token_rows("{word} NN B-NP {tag}\n", "-DOCSTART- -X- -X- O\n\n", "\n")),
        ("a.conll", token_rows("{word} _ _ {tag}\n", "# id 1 domain=en\n", "\n# id 2\tdomain=en\n")),
        ("a.txt", token_rows("{word}\t{tag}\n", gap="\n").replace("B-", "")),
        ("a.tsv", "text_a\tlabel\n" + f"{TEXT}\tB-ORG O O B-LOC O\n" * 2),
        ("a.tsv", f"{TEXT}\tB-ORG O O B-LOC O\n" * 2),
        (
            "a.csv",
            "tokens,ner_tags\n" + "['Acme' 'opened' 'in' 'Oslo' '.'],['B-ORG' 'O' 'O' 'B-LOC' 'O']\n" * 2,
        ),
    ],
    ids=range(12),
)
def test_each_layout_of_tokens_gives_the_same_sentences(write, name, content):
    assert [(example.text, entities(example)) for example in read(write(name, content))] == [
        (TEXT, ENTITIES)
    ] * 2


@pytest.mark.parametrize(
    ("content", "text", "expected"),
    [
        (
            "1\tMeyer\tB-PER\tO\n2\tKieler\tB-ORG\tB-LOC\n3\tBlatt\tI-ORG\tO\n",
            "Meyer Kieler Blatt",
            [("Meyer", "PER"), ("Kieler Blatt", "ORG")],
        ),
        ("我0\tO\n北0\tB-GPE.NAM\n京1\tI-GPE.NAM\n", "我北京", [("北京", "GPE.NAM")]),
        ("in -X- _ O\nOslo -X- _ B-Place Name\n", "in Oslo", [("Oslo", "Place Name")]),
    ],
)
def test_no_tag_is_lost_or_cut(write, content, text, expected):
    [example] = read(write("a.conll", content))
    assert (example.text, entities(example)) == (text, expected)


def test_two_columns_of_tags_that_are_not_nested_are_refused_until_one_is_named(write):
    file = write("a.conll", "Acme B-ORG O\nsells O O\naspirin O B-DRUG\n")
    with pytest.raises(InputError, match=r"several columns of tags.*--label-column"):
        read(file)
    assert entities(read(file, columns={"label": "3"})[0]) == [("aspirin", "DRUG")]


SPANS = [{"start": 0, "end": 4, "label": "ORG"}, {"start": 15, "end": 19, "label": "LOC"}]
STUDIO = [{"start": s["start"], "end": s["end"], "labels": [s["label"]]} for s in SPANS]
DOCCANO = {
    "id": 1,
    "text": TEXT,
    "entities": [
        {"id": n, "start_offset": s["start"], "end_offset": s["end"], "label": s["label"]}
        for n, s in enumerate(SPANS)
    ],
    "relations": [{"id": 1, "from_id": 0, "to_id": 1, "type": "in"}],
}
STUDIO_FULL = {
    "id": 1,
    "data": {"body": TEXT},
    "annotations": [
        {"was_cancelled": True, "result": []},
        {
            "result": [
                *({"id": f"e{n}", "value": value} for n, value in enumerate(STUDIO)),
                {"type": "relation", "from_id": "e0", "to_id": "e1", "labels": ["in"]},
            ]
        },
    ],
}
PUBTATOR = "7|t|Acme opened\n7|a|in Oslo .\n7\t0\t4\tAcme\tORG\tC1\n7\t15\t19\tOslo\tLOC\tC2\n7\tin\tC1\tC2\n"


@pytest.mark.parametrize(
    "content",
    [
        json.dumps([{"text": TEXT, "id": 1, "my_spans": STUDIO, "annotator": 1}]),
        json.dumps([STUDIO_FULL]),
        json.dumps(DOCCANO),
        json.dumps([[TEXT, {"entities": [[0, 4, "ORG"], [15, 19, "LOC"]]}]]),
        json.dumps({"text": TEXT, "label": {"ORG": {"Acme": [[0, 3]]}, "LOC": {"Oslo": [[15, 18]]}}}),
        json.dumps({"text": TEXT, "mentions": [span | {"entity": "Q1"} for span in SPANS]}),
        json.dumps(
            {"text": TEXT, "spans": SPANS, "tokens": [{"id": 0}], "_input_hash": 1, "answer": "accept"}
        ),
        PUBTATOR,
    ],
    ids=["studio-min", "studio", "doccano", "spacy", "cluener", "mentions", "prodigy", "pubtator"],
)
def test_each_export_gives_the_same_entities_and_none_as_links(write, content):
    [example] = read(write("export", content))
    assert (example.text, entities(example), example.links) == (TEXT, ENTITIES, None)


@pytest.fixture
def brat(write):
    write("brat/a.txt", TEXT.replace("d ", "\r\n"))
    return write(
        "brat/a.ann", "T1\tORG 0 4\tAcme\nT2\tLOC 15 19\tOslo\nR1\tin Arg1:T1 Arg2:T2\n#1\tNote T1\tx\n"
    )


def test_brat_is_read_as_a_file_or_a_folder(brat):
    assert entities(read(brat)[0]) == entities(read(brat.parent)[0]) == ENTITIES


def test_documents_with_relations_give_a_row_for_each_pair(write, brat):
    files = [write(f"{n}.json", json.dumps(row)) for n, row in enumerate([DOCCANO, STUDIO_FULL])]
    for file in (*files, brat, write("a.txt", PUBTATOR)):
        [example] = read(file, "relation")
        assert (example.marked, example.gold) == (((0, 4), (15, 19)), "in")
    unrelated = PUBTATOR.replace("7\tin\tC1\tC2\n", "").replace("7", "8")
    pairs = read(write("a.txt", f"{PUBTATOR}\n{unrelated}"), "relation")
    assert [(example.id, example.gold) for example in pairs] == [("7 C1 C2", "in"), ("8 C1 C2", "NA")]


@pytest.mark.parametrize(
    ("start", "end"),
    [(3, 7), (3, 6), (5, 9), (9, 13), (4, 7)],
    ids=["plain", "inclusive", "utf-16", "bytes", "one"],
)
def test_a_spans_own_text_shows_what_its_offsets_count(write, start, end):
    span = {"start": start, "end": end, "text": "Acme"}
    file = write("a.jsonl", [{"text": "🎉🎉 Acme opened now", "spans": [span | {"label": "ORG"}]}])
    assert entities(read(file)[0]) == [("Acme", "ORG")]
    file = write("b.jsonl", [{"text": "🎉🎉 Acme opened now", "head": span, "tail": span, "relation": "r"}])
    assert read(file, "relation")[0].marked == ((3, 7), (3, 7))


def test_spans_that_fit_no_reading_or_another_one_are_refused_until_the_option_settles_it(write):
    wrong = write("a.jsonl", [{"text": TEXT, "spans": [SPANS[0] | {"text": "Oslo"}]}])
    with pytest.raises(InputError, match=r"line 1: .* holds 'Acme', but the file says 'Oslo'"):
        read(wrong)
    assert entities(read(wrong, offsets="characters")[0]) == ENTITIES[:1]
    shifted = write("b.jsonl", [{"text": TEXT, "spans": [[0, 3, "ORG"], [15, 18, "LOC"]]}])
    with pytest.raises(InputError, match=r"holds 'Acm'.*--offsets inclusive"):
        read(shifted)
    assert entities(read(shifted, offsets="inclusive")[0]) == ENTITIES


def test_annotations_that_differ_are_refused(write):
    row = STUDIO_FULL | {"annotations": [STUDIO_FULL["annotations"][1], {"result": []}]}
    with pytest.raises(InputError, match="annotations that differ"):
        read(write("a.json", json.dumps([row])))


def test_tacreds_ends_are_inclusive(write):
    row = {
        "relation": "r",
        "token": TEXT.split(),
        "subj_start": 0,
        "subj_end": 0,
        "obj_start": 2,
        "obj_end": 3,
    }
    [example] = read(write("a.json", json.dumps([row])), "relation")
    assert [TEXT[start:end] for start, end in example.marked] == ["Acme", "in Oslo"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "a.csv",
            "context,question,answers\nIn 1901 (or so).,When?,\"{'text': ['1901'], 'answer_start': [3]}\"",
        ),
        (
            "a.csv",
            "context,question,answers\nIn 1901 (or so).,When?,"
            "\"{'text': array(['1901'], dtype=object), 'answer_start': array([3], dtype=int32)}\"",
        ),
        ("a.tsv", "In 1901 (or so).\tWhen?\t1901"),
        (
            "a.json",
            json.dumps(
                [{"context_text": "In 1901 (or so).", "qas": [{"query_text": "When?", "answers": [1901]}]}]
            ),
        ),
    ],
    ids=range(4),
)
def test_each_form_of_questions_gives_the_answer(write, name, content):
    [example] = read(write(name, content), "span")
    assert (example.pair, example.gold) == ("When?", [("1901", 3)])


def test_the_real_medical_files_are_read_unchanged(data):
    cmeee = read(data / "zh/cmeee/train.json.gz")
    assert len(cmeee) == 3000 and entities(cmeee[0]) == [("SARST细胞", "bod"), ("成人SARS", "dis")]
    pubtator = data / "en/bc5cdr/CDR_TrainingSet.PubTator.txt.gz"
    abstracts = read(pubtator)
    assert len(abstracts) == 500 and sum(len(example.gold) for example in abstracts) == 9385
    assert sum(example.gold == "CID" for example in read(pubtator, "relation")) == 1038
