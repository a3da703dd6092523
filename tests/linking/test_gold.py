import json

import pytest

import ernie_kit
from ernie_kit import InputError
from ernie_kit.linkers import save_linker
from kg.linking.contract import Mention
from kg.linking.scoring import Gold, score

TEXT = "He has asthma, eczema and gout."
NAMES = "A\tasthma\nE\teczema\nG\tgout\nX\tpsoriasis\n"


def test_scoring_follows_the_benchmarks_rules():
    labels = [
        {"span": [0, 5], "entity_id": "found"},
        {"span": [6, 20], "entity_id": "missed"},
        {"span": [6, 9], "entity_id": "nested", "parent": 0},
        {"span": [21, 25], "entity_id": "optional", "optional": True},
        {"span": [26, 30], "entity_id": "unknown"},
    ]
    gold = Gold.from_record({"labels": labels, "evaluation_span": [0, 40]})
    mentions = [
        Mention(*link, 1.0) for link in [(0, 5, "found"), (6, 9, "nested"), (31, 35, "x"), (50, 55, "x")]
    ]
    figures = score([(mentions, gold)], {"found", "missed", "nested", "optional"})
    assert figures == pytest.approx(
        {"precision": 2 / 3, "recall": 1 / 2, "f1": 4 / 7, "predicted": 3, "gold": 2}
    )


def test_any_id_is_accepted_and_a_null_id_accepts_none(write):
    mentions = [
        {"start": 7, "end": 13, "entity": "X", "also": ["A"]},
        {"start": 15, "end": 21, "entity": "X"},
        {"start": 26, "end": 30, "entity": None},
    ]
    gold = write("gold.jsonl", [{"text": TEXT, "mentions": mentions}])
    report = ernie_kit.score_links(gold, names=write("names.tsv", NAMES))
    assert (report["precision"], report["recall"], report["gold"]) == (1 / 3, 1 / 2, 2)
    assert (report["spans"]["f1"], report["dictionary"]["f1"]) == (1, pytest.approx(0.4))
    assert [tuple(error.values()) for error in report["errors"]] == [
        (1, "spurious", "gout", "G", None, None),
        (1, "wrong entity", "eczema", "E", "eczema", "X"),
    ]


@pytest.mark.parametrize(
    "fields",
    [
        {"mentions": [{"start": 7, "end": 13}, {"start": 0, "end": 2}]},
        {"mentions": [{"start": 7, "end": 13, "entity": None}, {"start": 0, "end": 2, "entity": None}]},
        {"entities": [{"start_idx": 7, "end_idx": 12, "entity": "asthma"}, {"start_idx": 0, "end_idx": 1}]},
    ],
)
def test_spans_without_ids_are_scored(write, fields):
    gold = write("gold.json", json.dumps([{"text": TEXT, **fields}], indent=1))
    report = ernie_kit.score_links(gold, names=write("names.tsv", NAMES))
    assert (report["precision"], report["recall"]) == (1 / 3, 1 / 2)


@pytest.mark.parametrize(
    ("mention", "message"), [({"start": 7, "end": 99}, "ends at 99"), ({"start": 7, "end": 7}, "not a span")]
)
def test_a_wrong_span_is_refused_with_its_line(write, mention, message):
    gold = write("gold.jsonl", [{"text": TEXT, "mentions": []}, {"text": TEXT, "mentions": [mention]}])
    with pytest.raises(InputError, match=f"line 2: .*{message}"):
        ernie_kit.score_links(gold, names=write("names.tsv", NAMES))


def test_a_saved_linker_needs_no_names_but_the_dictionary_does(write, tmp_path, monkeypatch):
    class Plugin:
        entities = ("A",)

        def link(self, pages):
            return [[Mention(7, 13, "A", 1.0)] for _ in pages]

    gold = write("gold.jsonl", [{"text": TEXT, "mentions": [{"start": 7, "end": 13, "entity": "A"}]}])
    save_linker(ernie_kit.build_linker(gold, names=write("names.tsv", NAMES)), "evidence", tmp_path / "saved")
    assert ernie_kit.score_links(gold, model=tmp_path / "saved")["dictionary"]["predicted"] == 3
    monkeypatch.setattr("ernie_kit.linking.commands.load_linker", lambda *_: Plugin())
    report = ernie_kit.score_links(gold, model=tmp_path)
    assert report["f1"] == 1
    assert "dictionary" not in report
