import json

import pytest

import ernie_kit
from ernie_kit import InputError
from ernie_kit.linking.term_vectors import TermEncoder

TERMS = ["the yellow river", "Songhua, River of", "yangtse"]


def firsts(file, **options):
    return [(term.text, term.candidates[0].entity) for term in ernie_kit.normalize(file, **options)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("terms.txt", "\n".join(TERMS) + "\n"),
        ("terms.txt", "\ufeff" + "\r\n".join(TERMS)),
        ("terms.tsv", "".join(f"{term}\tQ1\n" for term in TERMS)),
        ("terms.tsv", "原始词\t标准词\n" + "".join(f"{term}\tQ1\n" for term in TERMS)),
        ("terms.csv", "id,term\n" + "".join(f'{row},"{term}"\n' for row, term in enumerate(TERMS))),
        ("terms.jsonl", [{"text": term} for term in TERMS]),
        (
            "terms.jsonl",
            [{"text": f"See {term}.", "mentions": [{"start": 4, "end": 4 + len(term)}]} for term in TERMS],
        ),
    ],
)
def test_every_form_of_file_gives_the_same_terms(write, names, name, content):
    assert firsts(write(name, content), names=names) == list(zip(TERMS, ["Q2", "Q3", "Q1"], strict=True))


def test_an_answer_is_an_id_or_a_name_or_several_or_none(write, names):
    rows = [
        ("yangtse", "Q1"),
        ("yangtse", "long river"),
        ("the yellow river", "Pearl River"),
        ("Yellow and Pearl River", "Q2##Pearl River"),
        ("Mount Tai", ""),
    ]
    file = write("gold.tsv", "term\tanswer\n" + "".join(f"{term}\t{answer}\n" for term, answer in rows))
    assert ernie_kit.score_terms(file, names=names) == {
        "accuracy": pytest.approx(2 / 3),
        "accuracy_at_10": 1,
        "terms": 3,
        "compound_accuracy": 1,
        "compound_terms": 1,
        "no_match_accuracy": 1,
        "no_match_terms": 1,
    }


def test_any_of_a_mentions_ids_is_right(write, names):
    mentions = [
        {"start": 0, "end": 7, "entity": "Q4", "also": ["Q1"]},
        {"start": 12, "end": 16, "entity": None},
    ]
    scores = ernie_kit.score_terms(
        write("gold.jsonl", [{"text": "Yangtze and Oslo", "mentions": mentions}]), names=names
    )
    assert (scores["accuracy"], scores["terms"], scores["no_match_terms"]) == (1, 1, 1)


def test_one_span_that_cuts_a_word_does_not_cast_doubt_on_the_offsets(write, names):
    rows = [
        {"text": "The Yangtze is long.", "mentions": [{"start": 4, "end": end}]} for end in (11, 11, 11, 10)
    ]
    assert [text for text, _ in firsts(write("a.jsonl", rows), names=names)] == ["Yangtze"] * 3 + ["Yangtz"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("term\tnote\nyangtse\tlong\n", "has no answers"),
        ("term\tanswer\n\tQ1\n\tQ2\n", "Every term of .* is empty"),
        ("term\tanswer\nyangtse\tZ9\nhuang he\tZ8\n", "2 of the 2 answers are not an id or a name"),
    ],
)
def test_a_file_that_cannot_be_scored_is_refused(write, names, content, message):
    with pytest.raises(InputError, match=message):
        ernie_kit.score_terms(write("gold.tsv", content), names=names)


def test_entities_are_needed(base):
    with pytest.raises(InputError, match="--names or --graph"):
        ernie_kit.build_normalizer()
    with pytest.raises(InputError, match="no entities of its own"):
        ernie_kit.build_normalizer(base)


def test_the_index_is_built_once_for_each_list_of_names(write, names, base, monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.utils._cache_assets.HF_ASSETS_CACHE", tmp_path / "cache")
    encoded = []
    encode = TermEncoder.__call__
    monkeypatch.setattr(
        TermEncoder, "__call__", lambda self, texts: encoded.extend(texts) or encode(self, texts)
    )
    first, second = (ernie_kit.build_normalizer(base, names=names).normalize(["yangtse"]) for _ in range(2))
    assert first == second and encoded.count("Yangtze") == 1

    [file] = (tmp_path / "cache").rglob("*.safetensors")
    file.write_bytes(file.read_bytes()[:50])
    assert ernie_kit.build_normalizer(base, names=names).normalize(["yangtse"]) == first
    names.write_text(names.read_text().replace("Yangtze", "Nile"))
    assert ernie_kit.build_normalizer(base, names=names).normalize(["nile"])[0].answers == ["Q1"]


def test_the_command_prints_a_line_for_each_term_without_torch(write, names, python):
    code = """
import sys
from ernie_kit.cli.app import main
try:
    main()
finally:
    assert "torch" not in sys.modules
"""
    done = python(
        code, "normalize", write("terms.txt", "yangtse\n\nOslo\n"), "--names", names, "--top", "1", "--json"
    )
    lines = list(map(json.loads, done.splitlines()))
    assert [(line["text"], line["answers"]) for line in lines] == [
        ("yangtse", ["Q1"]),
        ("", []),
        ("Oslo", []),
    ]
    assert lines[0]["candidates"] == [
        {"entity": "Q1", "name": "Yangtze", "score": pytest.approx(0.75, abs=0.25)}
    ]
