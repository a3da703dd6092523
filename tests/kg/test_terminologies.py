"""Linking with a list of terms, and what a mention carries."""

import pickle

import pytest

from ernie_kit.text.document import Document
from kg import read_graph
from kg.linking.contract import Knowledge, Mention
from kg.linking.linker import EvidenceLinker

TERMS = {
    "dcm": ["Cardiomyopathy, Dilated"],
    "at": ["Ataxia Telangiectasia"],
    "ataxia": ["Ataxia"],
    "wd": ["Wilson's Disease"],
    "tumor": ["Brain Tumor"],
    "as": ["Angelman Syndrome", "AS"],
    "htn": ["Hypertension"],
    "diarrhea": ["Diarrhea"],
    "gal": ["GALACTOSEMIA"],
    "disease": ["Disease"],
    **{f"other{number}": [f"Type{number} Disease"] for number in range(60)},
}
USAGE = "They had hypertension, ataxia, diarrhea, a brain tumor, galactosemia or dilated cardiomyopathy."


@pytest.fixture(scope="module")
def linker():
    return EvidenceLinker.build(Knowledge(TERMS), [Document(USAGE)])


def links(linker, text):
    return [(text[start:end], entity) for start, end, entity, _ in linker.link([text])[0]]


@pytest.mark.parametrize(
    ("words", "entity"),
    [
        ("dilated cardiomyopathy", "dcm"),
        ("dilated cardiomyopathies", "dcm"),
        ("ataxia-telangiectasia", "at"),
        ("Wilson disease", "wd"),
        ("brain tumours", "tumor"),
        ("diarrhoea", "diarrhea"),
        ("galactosemia", "gal"),
        ("HYPERTENSION", "htn"),
    ],
)
def test_a_term_is_linked_in_any_spelling(linker, words, entity):
    assert links(linker, f"She was treated for {words}.") == [(words, entity)]


@pytest.mark.parametrize("text", ["The disease is rare.", "It was non-ataxia.", "Non‑hypertension is usual."])
def test_a_general_class_and_a_negated_term_are_not_linked(linker, text):
    assert links(linker, text) == []


def test_an_abbreviation_means_what_its_document_says(linker):
    assert links(linker, "Wilson disease (WD) is rare. He has WD.") == [
        ("Wilson disease", "wd"),
        ("WD", "wd"),
        ("WD", "wd"),
    ]
    assert links(linker, "He has AS.") == [("AS", "as")]
    assert links(linker, "Aortic stenosis (AS) is common. He has AS.") == []


def test_a_page_gets_the_same_links_in_any_batch(linker):
    pages = [
        "Wilson disease (WD) is",
        "WD",
        "",
        "non-",
        "ataxia",
        "brain",
        "tumor (",
        "AS) ataxia",
        "It is AS",
    ]
    assert linker.link(pages) == [linker.link([page])[0] for page in pages]


def test_synonyms_teach_other_wordings():
    organs = ["cyst", "failure", "injury", "abscess"]
    names = {word: [f"kidney {word}", f"renal {word}"] for word in organs} | {"stone": ["kidney calculi"]}
    linker = EvidenceLinker.build(Knowledge(names), [Document("A kidney cyst, or a renal injury.")])
    assert links(linker, "He has renal calculi.") == [("renal calculi", "stone")]


def test_a_mention_has_its_entitys_name_and_types():
    graph = read_graph([("D1", "is_a", "C"), ("D2", "is_a", "C")])
    names = {"D1": ["myocardial infarction", "heart attack"], "C": ["heart condition"]}
    linker = EvidenceLinker.build(Knowledge(names, graph))
    [[mention]] = pickle.loads(pickle.dumps(linker.link(["He had a heart attack."])))
    assert (mention.entity, mention.name, mention.types) == (
        "D1",
        "myocardial infarction",
        ("heart condition",),
    )


def test_a_mention_is_still_a_tuple_of_four():
    mention = Mention(0, 5, "Q90", 0.9, "Paris", ["city"])
    assert tuple(mention) == (0, 5, "Q90", 0.9)
    assert mention == Mention(0, 5, "Q90", 0.9)
    assert Mention(0, 5, "Q90", 0.9).name == "Q90"
    assert mention._replace(start=1).types == ("city",)
    assert mention._replace(entity="Q1").name == "Q1"
    with pytest.raises(AttributeError):
        mention.name = "Rome"
