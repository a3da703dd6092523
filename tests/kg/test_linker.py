import pickle

import pytest

from ernie_kit.text.document import Document
from kg import read_graph
from kg.linking.contract import Anchor, Knowledge, Mention
from kg.linking.linker import EvidenceLinker


def build(names=None, triples=None, sample=(), **knowledge):
    names = {name: [name] for name in names} if isinstance(names, list) else names
    pages = [Document(page) if isinstance(page, str) else page for page in sample]
    return EvidenceLinker.build(Knowledge(names, triples and read_graph(triples), **knowledge), pages)


def links(linker, page):
    [mentions] = linker.link([page])
    assert all(0 < mention.score <= 1 for mention in mentions)
    return [(getattr(page, "text", page)[start:end], entity) for start, end, entity, _ in mentions]


def linked(text, *pairs):
    return Document(
        text,
        links=tuple(
            Anchor(text.index(words), text.index(words) + len(words), title) for words, title in pairs
        ),
    )


@pytest.mark.parametrize(
    ("name", "text", "found"),
    [
        ("*ST长生", "今天*ST长生生物跌停", "*ST长生"),
        ("Edu Trust认证", "获得Edu Trust认证书的学校", "Edu Trust认证"),
        ("糖类抗原19-9", "血清糖类抗原19-9升高", "糖类抗原19-9"),
        ("台灣", "他来自台湾。", "台湾"),
        ("哈尔滨", "他在哈爾濱工作。", "哈爾濱"),
        ("NBA", "他看ＮＢＡ比赛", "ＮＢＡ"),
        ("Ann", "The Annual report on Ann.", "Ann"),
        ("aspirin", "Aspirin helps.", "Aspirin"),
        ("肺炎", "他得了肺炎。", "肺炎"),
        ("New York", "flights to new york", "new york"),
        ("华为", "•华为发布了手机", "华为"),
        ("北京", "他住在北京市。", "北京市"),
        ("Tim Cook", "Apple CEO Tim Cook spoke.", "Tim Cook"),
        ("Apple", "On Monday Apple Inc. fell.", "Apple"),
        ("x-ray", "An x‑ray was done.", "x‑ray"),
        ("Pierre", "He met Jean‐Pierre.", None),
        ("中国", "其中国家很多", None),
        ("马", "他骑着马走了", None),
        ("若", "若明天下雨", None),
        ("经济", "经济在增长", None),
        ("Apple", "She ate an apple.", None),
        ("in", "He is in.", None),
        ("York", "He saw York Minster.", None),
        ("约翰", "约翰·列侬来了", None),
    ],
)
def test_a_lone_name(name, text, found):
    assert links(build([name], sample=[text]), text) == ([(found, name)] if found else [])


@pytest.mark.parametrize("triples", [None, [("F29x", "is_a", "F29"), ("F29", "is_a", "F2")]])
def test_a_name_with_two_ids_is_linked_whole(triples):
    names = {"F29": ["非器质性精神病"], "F29x": ["非器质性精神病"], "F09": ["器质性精神病"]}
    assert links(build(names, triples), "诊断：非器质性精神病。") == [("非器质性精神病", "F29")]


def test_no_part_of_a_name_is_linked_when_its_entity_is_in_doubt():
    names = {**{entity: ["非器质性精神病"] for entity in "abcdefg"}, "part": ["器质性精神病"]}
    linker = build(names, [("a", "r", "x"), ("a", "r", "y"), ("b", "r", "z")])
    assert links(linker, "诊断：非器质性精神病。") == []


def test_a_greek_letter_does_not_make_a_chinese_name_a_lower_case_word():
    names = ["γ重链病", "重链病", "高血压", "糖尿病", *(f"第{n}病" for n in range(30))]
    assert links(build(names), "诊断：γ重链病。") == [("γ重链病", "γ重链病")]


def test_clinical_notes_as_people_type_them():
    text = "查CT未见异常，复查ct、b超。\n①1型糖尿病，c反应蛋白升高"
    linker = build(["CT", "B超", "1型糖尿病", "糖尿病", "C反应蛋白"], sample=[text])
    assert [entity for _, entity in links(linker, text)] == ["CT", "CT", "B超", "1型糖尿病", "C反应蛋白"]


def test_a_lower_case_use_does_not_unlink_an_acronym():
    text = "The CT was clear. He had a ct later."
    assert links(build(["CT"], sample=[text]), text) == [("CT", "CT")]


def test_the_graph_chooses_between_namesakes():
    names = {"fr": ["Paris"], "tx": ["Paris"], "France": ["France"], "Texas": ["Texas"]}
    linker = build(names, [("fr", "in", "France"), ("tx", "in", "Texas")])
    assert links(linker, "Paris is in Texas.") == [("Paris", "tx"), ("Texas", "Texas")]
    assert links(linker, "France has Paris.") == [("France", "France"), ("Paris", "fr")]


def test_ids_are_names_without_their_qualifiers():
    linker = build(triples=[("哪吒 (电影)", "r", "New_York")])
    assert links(linker, "哪吒在 New York 上映") == [("哪吒", "哪吒 (电影)"), ("New York", "New_York")]


def test_a_short_form_follows_the_full_name_seen_earlier():
    linker = build({"Q1": ["Barack Obama"], "Q2": ["Obama"], "Q3": ["World Health Organization"]})
    text = "Barack Obama met the World Health Organization (WHO). Later Obama thanked the WHO."
    assert [entity for _, entity in links(linker, text)] == ["Q1", "Q3", "Q3", "Q1", "Q3"]
    assert links(linker, "Ships sail to Obama.") == [("Obama", "Q2")]
    assert links(linker, "Michelle Obama spoke. Then Obama left.") == []


def test_only_a_true_short_form_counts():
    linker = build(["Harrison Ford", "New York"])
    assert len(links(linker, "Harrison Ford (USA) won. USA lost. Gerald Ford spoke. Then Ford left.")) == 1
    assert len(links(linker, "He left New York. York is old.")) == 1


def test_a_glossary_with_capitalised_entries_links_lower_case_text():
    text = "The patient took aspirin for a headache and metformin for type 2 diabetes."
    linker = build(
        triples=[("Aspirin", "treats", "Headache"), ("Metformin", "treats", "Type 2 diabetes")], sample=[text]
    )
    assert [entity for _, entity in links(linker, text)] == [
        "Aspirin",
        "Headache",
        "Metformin",
        "Type 2 diabetes",
    ]


def test_a_chinese_surname_follows_the_full_name():
    assert links(build(["迈克尔·乔丹"]), "迈克尔·乔丹退役了。后来乔丹复出。")[1] == ("乔丹", "迈克尔·乔丹")


def test_anchors_and_redirects_teach_names_and_their_usual_meaning():
    names = {"Q1": ["Boston"], "Q2": ["Jordan"]}
    titles = {"Boston": "Q1", "Jordan": "Q2"}
    page = linked("In Beantown, Jordan won.", ("Beantown", "boston"), ("Jordan", "Michael Jordan"))
    linker = build(names, sample=[page] * 9, given_titles=titles, redirects={"Boston, Mass": "Boston"})
    assert links(linker, "To Beantown or Jordan, or Boston, Mass") == [
        ("Beantown", "Q1"),
        ("Boston, Mass", "Q1"),
    ]


def test_a_pages_own_hyperlinks_outrank_any_guess():
    linker = build({"Q1": ["Boston"]}, given_titles={"Boston": "Q1"}, redirects={"Hub": "Boston"})
    page = linked("Boston played there.", ("Boston", "Boston (band)"), ("there", "Hub#History"))
    assert linker.link([page]) == [[Mention(14, 19, "Q1", 1.0)]]


def test_a_corpus_shows_that_a_name_is_an_everyday_word():
    names = ["Time", "Paris", "Rome", "Oslo"]
    assert links(build(names), "Time passes.") == [("Time", "Time")]
    assert links(build(names, sample=["He had no time at the time."] * 50), "Time passes.") == []


def test_pages_are_independent_and_a_saved_or_pickled_linker_is_the_same(tmp_path):
    linker = build({"a": ["Barack Obama"], "b": ["北京"]}, [("a", "visited", "b")])
    pages = ["Barack", "Obama in 北京", "", "Barack Obama. Obama."]
    expected = [linker.link([page])[0] for page in pages]
    linker.save(tmp_path)
    for same in (linker, EvidenceLinker.load(tmp_path), pickle.loads(pickle.dumps(linker))):
        assert same.link(pages) == expected and list(map(len, expected)) == [0, 1, 0, 2]


def test_the_winner_of_a_name_does_not_support_its_rival():
    names = {"city": ["New York"], "state": ["New York State", "New York"]}
    linker = build(names, [("city", "in", "state")])
    alone = build(names, [("city", "in", "x"), ("state", "in", "y")])
    assert linker.link(["He left New York."]) == alone.link(["He left New York."])


def test_an_article_is_not_part_of_a_mention():
    assert links(build({"Q1": ["the Red Sea"]}), "They crossed the Red Sea.") == [("Red Sea", "Q1")]
