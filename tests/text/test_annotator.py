import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ernie_kit import InputError, Tokenizer
from ernie_kit.text.annotator import Annotator
from ernie_kit.text.document import Document
from ernie_kit.text.marks import ENTITY, PHRASE, SENTENCE_START, has, level_spans, to_stream


@pytest.fixture(scope="module")
def find(pretrained):
    """The texts of one level's spans, with collocations mined from the same documents."""

    def find(level, *documents, names=(), **options):
        annotator = Annotator(Tokenizer(pretrained, names=names), names=names, **options)
        annotation = annotator.annotate([Document(d) if isinstance(d, str) else d for d in documents])
        if collocations := annotator.mine(annotation):
            collocations.mark(annotation.word_keys, annotation.marks)
        spans = annotation.encoding.character_spans(level_spans(annotation.marks, level))
        return [annotation.encoding.text[start:end] for start, end in spans]

    return find


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("*ST长生", "今天*ST长生生物跌停"),
        ("Edu Trust认证", "获得Edu Trust认证书的学校"),
        ("糖类抗原19-9", "血清糖类抗原19-9升高"),
        ("韩玉赏", "韩玉赏鉴定了"),
        ("St. Louis", "He left St. Louis early"),
    ],
)
def test_a_listed_name_is_one_entity_however_the_segmenter_would_cut_it(find, name, text):
    assert find(ENTITY, text, names=[name]) == [name]


def test_a_short_name_does_not_match_across_a_word_boundary(find):
    assert find(ENTITY, "其中国家很多", "Annual report", "中国的Ann", names=["中国", "Ann"]) == [
        "中国",
        "Ann",
    ]


def test_the_longest_name_wins_and_none_spans_two_documents(find):
    names = ["New York", "York", "New York Times"]
    assert find(ENTITY, "The New York Times of New", "York", names=names) == ["New York Times", "York"]


def test_aliases_that_are_function_words_or_marks_are_not_entities(find):
    assert find(ENTITY, "He is in the US. I am.", names=["He", "in", "US", ".", "I"]) == ["US"]


def test_an_acronym_that_spells_a_function_word_needs_its_capitals_even_in_lower_cased_text(find):
    assert find(ENTITY, "who is in the nba", "The WHO", names=["WHO", "IN", "NBA"]) == ["nba", "WHO"]


def test_names_match_in_a_lower_cased_document(find):
    assert find(ENTITY, "apple in new york", "An apple", names=["Apple", "New York"]) == ["apple", "new york"]


def test_given_spans_beat_links_which_beat_names(find):
    document = Document(
        "Yellow River delta, Han Rivers", entities=((7, 18),), links=((0, 12, "a"), (20, 29, "b"))
    )
    assert find(ENTITY, document, names=["Han", "Yellow"]) == ["Yellow", "River delta", "Han Rivers"]


def test_jieba_tags_serve_when_nothing_else_does_or_when_asked(find):
    text = "哈尔滨是黑龙江的省会，亚当·斯密没有来过"
    assert find(ENTITY, text)[:2] == ["哈尔滨", "黑龙江"]
    assert find(ENTITY, text, names=["省会"]) == ["省会"]
    assert find(ENTITY, Document(text, entities=((8, 10),))) == ["省会"]
    assert find(ENTITY, text, names=["省会"], tags=True)[:3] == ["哈尔滨", "黑龙江", "省会"]
    assert find(ENTITY, text, tags=False) == []
    assert find(ENTITY, "约翰·保罗来了") == ["约翰·保罗"]


def test_collocations_are_mined_in_both_languages(find, texts):
    phrases = {phrase.lower() for phrase in find(PHRASE, *texts, names=["Harbin"])}
    assert {"world heritage site", "soil erosion", "high speed railway"} <= phrases
    assert "世界文化遗产" in phrases
    assert not [phrase for phrase in phrases if {phrase.split()[0], phrase.split()[-1]} & {"the", "of", "is"}]
    assert not [phrase for phrase in phrases if set(phrase) & set("，。,.") or phrase.endswith("的")]


def test_words_that_meet_by_chance_are_no_phrase(find):
    words = np.random.default_rng(0).choice(["red", "cat", "sun", "map", "fog", "ink"], 30_000)
    assert find(PHRASE, " ".join(words)) == []


def test_given_phrases_are_used_and_yield_to_entities(find):
    document = Document("a long river, a big Paris", phrases=((2, 12), (14, 25)))
    assert find(PHRASE, document, names=["Paris"]) == ["long river"]


def test_no_sentence_starts_inside_an_entity(tokenizer):
    annotation = Annotator(tokenizer, names=["Go! Team"]).annotate([Document("See Go! Team now. Then rest.")])
    assert annotation.encoding.offsets[has(annotation.marks, SENTENCE_START), 0].tolist() == [0, 18]


@given(st.integers(0, 12), st.integers(0, 12))
def test_a_cut_span_is_not_a_unit(tokenizer, start, end):
    annotation = Annotator(tokenizer, names=["黑龙江", "松花江"]).annotate(
        [Document("在黑龙江松花江的南岸城市")]
    )
    stream = to_stream(annotation.encoding.ids[start:end], annotation.marks[start:end])
    assert stream.entities.tolist() == [
        [a - start, b - start] for a, b in [(1, 4), (4, 7)] if start <= a and b <= end
    ]
    assert stream.text_tokens == len(stream)


def test_an_english_pipeline_gives_entities_and_noun_chunks(find):
    pytest.importorskip("en_core_web_sm")
    text = "Barack Obama saw the quick brown fox in Paris in 2010."
    assert find(ENTITY, "Hello.", text, spacy="en_core_web_sm") == ["Barack Obama", "Paris"]
    assert find(PHRASE, "Hello.", text, spacy="en_core_web_sm") == ["the quick brown fox"]


def test_a_chinese_pipeline_has_no_noun_chunks_so_collocations_stand_in(find, texts):
    pytest.importorskip("zh_core_web_sm")
    assert "哈尔滨" in find(ENTITY, texts[0], spacy="zh_core_web_sm")
    assert find(PHRASE, *texts[::2], spacy="zh_core_web_sm")


def test_a_pipeline_in_a_folder_serves_a_document_longer_than_one_part(find, tmp_path):
    pipeline = pytest.importorskip("spacy").blank("en")
    pipeline.add_pipe("entity_ruler").add_patterns([{"label": "DRUG", "pattern": "beta blocker"}])
    pipeline.to_disk(tmp_path)
    assert find(ENTITY, "Take a beta blocker. " * 600, spacy=str(tmp_path)) == ["beta blocker"] * 600


def test_a_missing_pipeline_is_named(find):
    pytest.importorskip("spacy")
    with pytest.raises(InputError, match="no_such_pipeline"):
        find(ENTITY, "text", spacy="no_such_pipeline")
