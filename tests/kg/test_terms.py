import numpy as np
import pytest

from kg.terms.bags import Bags
from kg.terms.compounds import readings_of_parts
from kg.terms.index import NameIndex, unit
from kg.terms.normalizer import Normalizer
from kg.terms.term import Term
from kg.terms.training import LabelledTerm, train
from kg.terms.vocabulary import Vocabulary, flat_names

NAMES = {
    "dcm": ["Cardiomyopathy, Dilated"],
    "hcm": ["Cardiomyopathy, Hypertrophic"],
    "dm1": ["Diabetes Mellitus, Type 1"],
    "dm2": ["Diabetes Mellitus, Type 2"],
    "breast": ["Breast Neoplasms", "Breast Cancer"],
    "ovary": ["Ovarian Neoplasms", "Ovarian Cancer"],
    "wilson": ["Hepatolenticular Degeneration", "Wilson Disease"],
    "her2+": ["HER2+"],
    "her2-": ["HER2-"],
    "thyroid": ["甲状腺病损切除术"],
    "urethra": ["尿道扩张"],
    "stent": ["输尿管支架置入术"],
}


def vocabulary_of(names, encode=None):
    return Vocabulary(names, NameIndex.build(flat_names(names), encode))


@pytest.fixture(scope="module")
def normalizer():
    return Normalizer(vocabulary_of(NAMES))


@pytest.mark.parametrize(
    ("term", "answers"),
    [
        ("dilated cardiomyopathies", ["dcm"]),
        ("hypertrofic cardiomiopathy", ["hcm"]),
        ("type II diabetes", ["dm2"]),
        ("ＴＹＰＥ１ diabetes", ["dm1"]),
        ("Wilson’s disease", ["wilson"]),
        ("her2+", ["her2+"]),
        ("HER2-", ["her2-"]),
        ("左側甲狀腺腫物切除術", ["thyroid"]),
        ("breast and ovarian cancer", ["breast", "ovary"]),
        ("尿道扩张+右侧输尿管支架管置入术", ["urethra", "stent"]),
        ("banana bread", []),
        ("北京大学", []),
        ("", []),
        ("?!\n\0", []),
    ],
)
def test_a_term_gets_its_answers(normalizer, term, answers):
    [result] = normalizer.normalize([term])
    assert (result.text, result.answers) == (term, answers)
    assert {candidate.entity for candidate in result.candidates[: len(answers)]} == set(answers)
    scores = [candidate.score for candidate in result.candidates]
    assert scores == sorted(scores, reverse=True) and all(0 <= score <= 1 for score in scores)


def test_an_abbreviation_means_what_its_document_says(normalizer):
    terms = [Term("DC", "Dilated cardiomyopathy (DC) is common."), Term("DC", "We flew to DC.")]
    assert [result.answers for result in normalizer.normalize(terms)] == [["dcm"], []]


def test_the_document_supplies_the_word_that_a_term_leaves_out(normalizer):
    terms = [Term("diabetes mellitus", f"It was of type {number}.") for number in (1, 2)]
    assert [result.answers for result in normalizer.normalize(terms)] == [["dm1"], ["dm2"]]


def test_a_result_does_not_depend_on_the_other_terms(normalizer):
    terms = ["breast tumour", "", "diabetes", "尿道扩张术", "breast tumour"]
    assert normalizer.normalize(terms) == [normalizer.normalize([term])[0] for term in terms]
    assert normalizer.normalize([]) == []


def test_one_name_is_a_vocabulary():
    [result] = Normalizer(vocabulary_of({"a": ["Aspirin"]})).normalize(["aspirin 100 mg"])
    assert result.answers == ["a"]


def test_vectors_find_a_name_with_no_letter_in_common():
    meanings = {"heart attack": 0, "myocardial infarction": 0, "stroke": 1, "gout": 2}

    def encode(texts):
        return np.eye(3, dtype=np.float32)[[meanings[text] for text in texts]]

    names = {name: [name] for name in list(meanings)[1:]}
    [result] = Normalizer(vocabulary_of(names, encode), encode).normalize(["heart attack"])
    assert result.answers == ["myocardial infarction"]


def test_the_search_by_vectors_is_exact_across_blocks(monkeypatch, tmp_path):
    monkeypatch.setattr("kg.terms.index._NAMES_AT_ONCE", 7)
    vectors = unit(np.random.default_rng(0).normal(size=(30, 8)).astype(np.float32))
    NameIndex.build(list(map(str, range(30))), lambda texts: vectors[list(map(int, texts))]).save(
        tmp_path / "i"
    )
    index = NameIndex.load(tmp_path / "i")
    _, found = index.nearest_by_vectors(vectors[:4], 5)
    expected = np.argsort(-vectors[:4] @ unit(vectors - index.centre).T)[:, :5]
    assert np.sort(found.reshape(4, 5)).tolist() == np.sort(expected).tolist()


def test_spelling_variants_have_one_bag():
    bags = Bags.of(["Crohn's Diseases, type IV", "typeⅣ cro\u0308hn disease", "crohn disease type 5"])
    for matrix in bags:
        assert (matrix[[0]] != matrix[[1]]).nnz == 0 and (matrix[[0]] != matrix[[2]]).nnz > 0


def test_parts_may_share_their_first_or_last_words():
    assert readings_of_parts("cleft lip and palate") == [["cleft lip"], ["palate", "cleft palate"]]
    assert readings_of_parts("sandy bandage") == []


ORGANS = "肝肺胃肾脾胆脑骨皮眼耳鼻"


@pytest.mark.parametrize("meaning", ["病损", "部分"])
def test_training_learns_which_words_stand_in_for_which(meaning):
    listed = [f"{organ}{part}切除术" for organ in ORGANS for part in ("", "病损", "部分")]
    vocabulary = vocabulary_of({name: [name] for name in listed})
    pairs = [(f"{organ}肿瘤切除术", f"{organ}{meaning}切除术") for organ in ORGANS[1:]]
    pairs += [(f"左{organ}切除术", f"{organ}切除术") for organ in ORGANS[1:]]
    labelled = [
        LabelledTerm(Term(term), (listed.index(name),), row) for row, (term, name) in enumerate(pairs)
    ]
    trained, contests = train(labelled, vocabulary)
    results = trained.normalize(["肝肿瘤切除术", "左肝切除术"])
    assert [result.candidates[0].entity for result in results] == [f"肝{meaning}切除术", "肝切除术"]
    assert contests[0].right == f"肺{meaning}切除术" and "肺切除术" in contests[0].wrong


def test_one_label_is_remembered_and_spoils_nothing(normalizer):
    vocabulary = normalizer.vocabulary
    labelled = [
        LabelledTerm(Term("sugar sickness"), (vocabulary.numbers["dm2"],), 0),
        LabelledTerm(Term("breast feeding"), (), 1),
    ]
    trained, [contest] = train(labelled, vocabulary)
    assert len(contest.wrong) == 3 and contest.right == "Diabetes Mellitus, Type 2"
    results = trained.normalize(["Sugar sickness", "Breast feeding", "ovarian cancers"])
    assert [result.answers for result in results] == [["dm2"], [], ["ovary"]]
