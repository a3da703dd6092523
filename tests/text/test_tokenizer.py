import pickle
import re

import numpy as np
import pytest
import transformers
from hypothesis import example, given
from hypothesis import strategies as st

from ernie_kit import InputError, Tokenizer
from ernie_kit.corpus.readers import read_documents
from kg.characters import HAN, kinds, to_codes
from masking.spans import as_spans

AWKWARD = [
    "用σπδ表示",
    "境外ｏｂｕ账户",
    "Bhārat",
    "İstanbul ΟΔΟΣ",
    "a😀b 👨‍👩‍👧",
    "two  spaces",
    "zero\u200bwidth\ufeff",
    "cafe\u0301 한국어",
    "a\x0bb\x85c\x00d\u2028e\u3000f",
    "x" * 150,
    "𠀀\uf900",
]
mixed = st.lists(
    st.one_of(st.text(max_size=5), st.sampled_from([*AWKWARD, "长江", " ", "river", ".", "\n"]))
).map("".join)


def words(encoding):
    bounds = np.flatnonzero(np.append(encoding.word_starts, True))
    spans = encoding.character_spans(np.stack([bounds[:-1], bounds[1:]], axis=1))
    return [encoding.text[start:end] for start, end in spans]


def reference(pretrained, text):
    return pretrained(text, add_special_tokens=False, return_offsets_mapping=True, split_special_tokens=True)


@given(mixed)
@example("".join(AWKWARD))
def test_ids_and_offsets_equal_the_base_tokenizers(pretrained, tokenizer, text):
    encoding = tokenizer.encode(text)
    expected = reference(pretrained, text)
    assert encoding.ids.tolist() == expected["input_ids"]
    assert np.array_equal(encoding.offsets, as_spans(expected["offset_mapping"]))


@pytest.mark.parametrize("text", AWKWARD)
def test_offsets_never_go_back_and_slice_each_tokens_source(pretrained, tokenizer, text):
    encoding = tokenizer.encode(text)
    assert np.all(np.diff(encoding.offsets, axis=0) >= 0)
    normalize = pretrained.backend_tokenizer.normalizer.normalize_str
    for token, (start, end) in zip(encoding.ids, encoding.offsets, strict=True):
        assert start < end <= len(text)
        if token != tokenizer.unknown_id:
            assert tokenizer.vocabulary[token].removeprefix("##") in normalize(text[start:end])


@given(st.lists(mixed, min_size=1, max_size=4))
def test_texts_encoded_together_equal_each_alone(tokenizer, several):
    together = tokenizer.encode(*several)
    assert together.texts == several
    for index, text in enumerate(several):
        alone = tokenizer.encode(text)
        token_range = slice(*together.text_bounds[index : index + 2])
        assert np.array_equal(together.offsets[token_range] - together.text_starts[index], alone.offsets)
        for field in ("ids", "word_starts", "sentence_starts"):
            assert np.array_equal(getattr(together, field)[token_range], getattr(alone, field))


def test_chinese_characters_are_those_that_the_backend_sets_apart():
    normalizer = transformers.BertTokenizer(do_lower_case=False).backend_tokenizer.normalizer
    codes = [*range(0x3000, 0xD800), *range(0xE000, 0x32000)]
    apart = [len(normalizer.normalize_str(chr(code))) == 3 for code in codes]
    assert np.array_equal(kinds(to_codes("".join(map(chr, codes)))) == HAN, apart)


def test_words_in_mixed_text(tokenizer):
    encoding = tokenizer.encode("哈尔滨是黑龙江的省会，BERT模型 isn't unbelievable")
    assert words(encoding) == [
        *["哈尔滨", "是", "黑龙江", "的", "省会", "，", "BERT", "模型"],
        *["isn", "'", "t", "unbelievable"],
    ]
    assert encoding.word_ids[:5].tolist() == [0, 0, 0, 1, 2]


def test_sentences_in_mixed_text(tokenizer):
    encoding = tokenizer.encode("Title\nDr. Li came. He\nleft. 他说：“好。”然后走了！真的吗？")
    openings = [encoding.text[start : start + 2] for start in encoding.offsets[encoding.sentence_starts, 0]]
    assert openings == ["Ti", "Dr", "He", "他说", "然后", "真的"]


def test_a_special_token_in_the_text_stays_text(tokenizer, pretrained):
    assert not tokenizer.special_ids & set(tokenizer.encode("a [MASK] b [SEP][CLS]").ids)
    assert pretrained.mask_token_id in pretrained("[MASK]")["input_ids"]


def test_a_character_span_takes_whole_latin_words_and_single_chinese_characters(tokenizer):
    encoding = tokenizer.encode("rivers 黑龙江 x")
    spans = encoding.token_spans(as_spans([(1, 3), (7, 9), (6, 7)]))
    assert [encoding.text[a:b] for a, b in encoding.character_spans(spans[:2])] == ["rivers", "黑龙"]
    assert spans[2].tolist() == [0, 0]


def test_a_fresh_process_gives_the_same_ids_and_words_without_transformers(pretrained, python, write):
    tokenizer = Tokenizer(pretrained, names=["江南岸"])
    encoding = tokenizer.encode("在江南岸 [MASK]")
    assert "江南岸" in words(encoding)
    code = """import pickle, sys
encoding = pickle.load(open(sys.argv[1], "rb")).encode("在江南岸 [MASK]")
print(encoding.ids, encoding.word_ids, "transformers" in sys.modules)"""
    assert python(code, write("t", pickle.dumps(tokenizer))) == f"{encoding.ids} {encoding.word_ids} False\n"


def test_added_tokens_are_honoured(base):
    pretrained = transformers.AutoTokenizer.from_pretrained(base)
    pretrained.add_tokens(["high-speed", "黑龙江"])
    text = "a high-speed line to 黑龙江"
    assert Tokenizer(pretrained).encode(text).ids.tolist() == reference(pretrained, text)["input_ids"]


def test_a_tokenizer_without_offsets_is_refused():
    with pytest.raises(InputError, match="fast tokenizer"):
        Tokenizer(transformers.ByT5Tokenizer())


@pytest.mark.parametrize(
    ("base", "file"),
    [
        ("bert-base-chinese", "zh/zhwiki_2019/wiki_00.gz"),
        ("bert-base-uncased", "en/wiki_featured/wiki_08.gz"),
    ],
)
def test_ids_equal_a_real_tokenizers_on_real_text(data, base, file):
    stock_tokenizer = transformers.AutoTokenizer.from_pretrained(f"google-bert/{base}")
    texts = [document.text for document in read_documents(data / file)][:60]
    expected = [
        token
        for text in texts
        for token in reference(stock_tokenizer, "".join(map(str.lower, text)))["input_ids"]
    ]
    assert Tokenizer.from_pretrained(f"google-bert/{base}").encode(*texts).ids.tolist() == expected


def test_words_equal_the_jieba_packages_on_real_text(data, tokenizer):
    import jieba

    text = "".join(document.text for document in read_documents(data / "zh/zhwiki_2019/wiki_01.gz"))
    text = "，".join(re.findall("[一-鿕]+", text[:60_000]))
    assert words(tokenizer.encode(text)) == jieba.lcut(text, HMM=False)


def test_encoding_in_groups_changes_nothing(tokenizer, texts, monkeypatch):
    whole = tokenizer.encode(*texts, "", "a")
    monkeypatch.setattr("ernie_kit.text.tokenizer.GROUP_CHARACTERS", 100)
    for name, value in vars(tokenizer.encode(*texts, "", "a")).items():
        assert np.array_equal(value, getattr(whole, name)), name
