import gzip
import pickle
import re
import unicodedata

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

import ernie_kit
from ernie_kit import Tokenizer, sample
from ernie_kit.corpus.readers import read_documents
from ernie_kit.model.pretrained import Base
from ernie_kit.text.annotator import Annotator
from ernie_kit.text.document import Document
from ernie_kit.text.marks import ENTITY, level_spans
from ernie_kit.text.vocabulary import load_pretrained
from ernie_kit.text.word_choice import grow_vocabulary
from masking.spans import positions

NAMES = ["*ST长生", "Edu Trust认证", "糖类抗原19-9"]
TEXT = "黑龙江的省会是哈尔滨。Harbin ２０２４ café 😀 锶，测糖类抗原19-9。"


@pytest.fixture(scope="module")
def words(tmp_path_factory, base):
    folder = tmp_path_factory.mktemp("words")
    (folder / "names.txt").write_text("\n".join(NAMES), "utf-8")
    (folder / "more.txt").write_text("测糖类抗原。锶。锶，糖类抗原。", "utf-8")
    corpus = [sample.CORPUS, folder / "more.txt"]
    figures = ernie_kit.add_words(
        base, folder / "model", corpus=corpus, words=400, names=folder / "names.txt"
    )
    assert figures["after"]["tokens"] < 0.9 * figures["before"]["tokens"]
    assert figures["after"]["unknown"] < figures["before"]["unknown"]
    return folder / "model"


@pytest.fixture(scope="module")
def word_tokenizer(words):
    return Tokenizer.from_pretrained(words)


@pytest.fixture(scope="module")
def character_tokenizer(word_tokenizer):
    return word_tokenizer.characters()


def tokens(tokenizer, text, **options):
    return [tokenizer.vocabulary[token] for token in tokenizer.encode(text, **options).ids]


def test_known_words_stay_whole_and_offsets_slice_the_text(words):
    tokenizer = Tokenizer.from_pretrained(words)
    found = tokens(tokenizer, TEXT)
    encoding = tokenizer.encode(TEXT)
    assert {"黑龙江", "省会", "哈尔滨", "锶", "糖类抗原"} <= set(found)
    assert all(
        TEXT[start_offset:end_offset] == token
        for token, (start_offset, end_offset) in zip(found, encoding.offsets, strict=True)
        if token > "一"
    )
    assert (encoding.offsets[1:, 0] >= encoding.offsets[:-1, 1]).all()
    assert (
        tokens(tokenizer.characters(), "哈尔滨")
        == tokens(tokenizer, "哈尔滨", apart=np.array([1]))
        == [*"哈尔滨"]
    )
    assert tokens(tokenizer, "哈尔滨", apart=np.array([0, 3])) == ["哈尔滨"]


def test_ids_depend_only_on_the_text_and_the_saved_dictionary(words):
    tokenizer = Tokenizer.from_pretrained(words)
    others = pickle.loads(pickle.dumps(tokenizer)), Tokenizer.from_pretrained(words, names=["江的省"])
    assert all(tokens(other, TEXT) == tokens(tokenizer, TEXT) for other in others)
    assert (
        tokenizer.encode("黑龙", "江", "", TEXT).ids[-5:].tolist() == tokenizer.encode(TEXT).ids[-5:].tolist()
    )


def test_names_are_one_entity_and_a_span_that_splits_a_word_is_dropped_and_counted(words):
    annotator = Annotator(Tokenizer.from_pretrained(words, names=NAMES), names=NAMES)
    annotation = annotator.annotate(
        [Document("买入*ST长生，通过Edu Trust认证，测糖类抗原19-9"), Document("哈尔滨", ((0, 2),))]
    )
    spans = annotation.encoding.character_spans(level_spans(annotation.marks, ENTITY))
    assert [annotation.encoding.text[start:end] for start, end in spans] == NAMES
    assert annotation.split_spans == 1


def test_a_new_word_starts_as_the_mean_of_its_pieces(words, base):
    (old, before), (new, after) = (
        (Tokenizer.from_pretrained(f), Base(str(f)).load()[0]) for f in (base, words)
    )
    assert new.vocabulary[:5] == ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    for word in ("哈尔滨", "the", "锶"):
        for name in ("encoder.embeddings.tokens.weight", "token_head.bias"):
            expected = before.get_parameter(name)[old.encode(word).ids].mean(0)
            torch.testing.assert_close(after.get_parameter(name)[new.vocabulary.index(word)], expected)


def test_autotokenizer_gives_the_training_ids_or_says_what_to_install(words, python, tmp_path):
    code = """
import sys, transformers
for kind in (transformers.AutoTokenizer, transformers.BertTokenizer):
    try:
        kind.from_pretrained(sys.argv[1])
    except Exception as error:
        print("install ernie-kit" in str(error))
print(type(transformers.AutoModelForMaskedLM.from_pretrained(sys.argv[1])).__name__)
import ernie_kit
print(*transformers.AutoTokenizer.from_pretrained(sys.argv[1])(sys.argv[2]).input_ids)
"""
    ours = Tokenizer.from_pretrained(words)
    ids = [ours.cls_id, *ours.encode(TEXT).ids, ours.sep_id]
    assert python(code, words, TEXT).split() == ["True", "True", "BertForMaskedLM", *map(str, ids)]
    transformers.AutoTokenizer.from_pretrained(words).save_pretrained(tmp_path)
    reloaded = pickle.loads(pickle.dumps(load_pretrained(str(tmp_path))))
    pair = reloaded("省会", "[MASK]哈尔滨")
    assert reloaded.convert_ids_to_tokens(pair.input_ids) == [
        "[CLS]",
        "省会",
        "[SEP]",
        "[MASK]",
        "哈尔滨",
        "[SEP]",
    ]
    assert pair.token_type_ids == [0, 0, 0, 1, 1, 1]
    assert len(transformers.pipeline("fill-mask", str(words))("黑龙江的[MASK]")) == 5


def woberts_rule(text, vocabulary, jieba):
    """Fold, cut by jieba, keep a known word, and give any other to BERT's splitting."""
    folded = "".join(c for c in unicodedata.normalize("NFD", text.lower()) if unicodedata.category(c) != "Mn")
    for word in jieba.cut(folded, HMM=False):
        if word in vocabulary and word.strip():
            yield word
            continue
        word = "".join(c for c in word if c not in "\0\ufffd" and unicodedata.category(c) not in ("Cc", "Cf"))
        for part in re.findall(r"[a-z0-9]+|\S", word):
            start = 0
            while start < len(part):
                pieces = ("##" * bool(start) + part[start:end] for end in range(len(part), start, -1))
                piece = next((piece for piece in pieces if piece in vocabulary), None)
                yield piece or "[UNK]"
                start += len(piece.removeprefix("##")) if piece else 1


@pytest.mark.parametrize("name", ["wobert_chinese_base", "wobert_chinese_plus_base"])
def test_the_released_vocabulary_gives_woberts_ids_on_all_of_zhwiki(data, name):
    jieba = pytest.importorskip("jieba")
    tokenizer = Tokenizer.from_pretrained(data / "zh/vocab" / name)
    vocabulary = set(tokenizer.vocabulary)
    files = sorted((data / "zh/zhwiki_2019").iterdir())
    differing = [
        line
        for file in (files if name == "wobert_chinese_base" else files[:1])
        for document in read_documents(file)
        if tokens(tokenizer, document.text) != list(woberts_rule(document.text, vocabulary, jieba))
        for line in document.text.split("\n")
        if tokens(tokenizer, line) != list(woberts_rule(line, vocabulary, jieba))
    ]
    # The differences that docs/words.md lists: jieba's entries with Latin letters, and invisible characters.
    assert all(re.search("江南style|c#|[a-z][\u00ad\u200b-\u200f]+[a-z]", line.lower()) for line in differing)
    assert len(differing) <= 3


def test_the_papers_recipe_gives_the_released_vocabulary(data):
    ours = set(grow_vocabulary(load_pretrained(str(data / "zh/vocab/bert-base-chinese")), 20_000).get_vocab())
    released = (
        gzip.decompress((data / "zh/vocab/wobert_chinese_base/vocab.txt.gz").read_bytes())
        .decode()
        .split("\n")
    )
    assert len(ours) in (33_585, 33_586) and len(ours & set(released[13_586:33_586])) >= 19_950


def test_fifty_thousand_words_leave_the_ids_of_other_text_alone(pretrained, tokenizer):
    grown = Tokenizer(grow_vocabulary(pretrained, 50_000))
    assert len(grown.vocabulary) > 50_000 and not grown._backend.get_added_tokens_decoder().keys() - set(
        range(5)
    )
    assert tokens(grown, "The river is long.") == tokens(tokenizer, "The river is long.")


@given(st.lists(st.text("哈尔滨黑龙江省会的 ab1，\u200b😀\n", max_size=12), min_size=1, max_size=4))
def test_word_tokens_cover_the_characters_that_character_tokens_do(
    word_tokenizer, character_tokenizer, texts
):
    together = word_tokenizer.encode(*texts)
    apart = character_tokenizer.encode(*texts)
    assert positions(together.offsets).tolist() == positions(apart.offsets).tolist()
    assert together.ids.tolist() == [token for text in texts for token in word_tokenizer.encode(text).ids]
