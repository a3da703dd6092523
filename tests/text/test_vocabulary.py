import gzip

import pytest
import tokenizers
import transformers

from ernie_kit import InputError, Tokenizer, sample
from ernie_kit.text.vocabulary import learn_pretrained, load_pretrained

SPECIAL = "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\n"


def test_case_is_folded_for_a_lower_case_vocabulary_and_saved_so(write, tmp_path):
    write("base/vocab.txt", SPECIAL + "<S>\nnba\ne\né\n")
    write("base/tokenizer_config.json", '{"do_lower_case": false}')
    load_pretrained(str(tmp_path / "base")).save_pretrained(tmp_path / "saved")
    assert transformers.AutoTokenizer.from_pretrained(tmp_path / "saved").tokenize("NBA É") == ["nba", "é"]
    ours = [Tokenizer.from_pretrained(tmp_path / name).fingerprint for name in ("base", "saved")]
    assert ours[0] == ours[1]


def test_tokens_added_beside_a_vocabulary_file_keep_their_ids(write, tmp_path):
    write("vocab.txt", SPECIAL + "a\n")
    write("added_tokens.json", '{"covid": 6}')
    assert Tokenizer.from_pretrained(tmp_path).encode("a covid").ids.tolist() == [5, 6]


def test_a_cased_vocabulary_keeps_case(write, tmp_path):
    write("vocab.txt", SPECIAL + "nba\nNBA\n")
    write("tokenizer_config.json", '{"do_lower_case": false}')
    assert Tokenizer.from_pretrained(tmp_path).encode("NBA nba").ids.tolist() == [6, 5]


@pytest.mark.parametrize(
    ("content", "mask", "word"),
    [
        (SPECIAL + "\n\u2028\n##\u2028\n好\n", 4, 8),
        ((SPECIAL + "好\n").replace("\n", "\r\n"), 4, 5),
        ("[PAD]\t0\n[CLS]\t1\n[SEP]\t2\n[MASK]\t3\n[UNK]\t5\n好\t4\n", 3, 4),
    ],
)
def test_odd_vocabulary_files_keep_their_ids_through_a_save(write, tmp_path, content, mask, word):
    load_pretrained(str(write("base/vocab.txt", content).parent)).save_pretrained(tmp_path / "saved")
    for name in ("base", "saved"):
        tokenizer = Tokenizer.from_pretrained(tmp_path / name)
        assert (tokenizer.mask_id, tokenizer.encode("好").ids.tolist()) == (mask, [word])


@pytest.mark.parametrize(
    ("name", "special"),
    [
        ("bert-base-chinese", (100, 101, 102, 103)),
        ("ernie-1.0", (17963, 1, 2, 3)),
        ("wobert_chinese_base", (1, 2, 3, 4)),
        ("wobert_chinese_plus_base", (100, 101, 102, 103)),
    ],
)
def test_released_vocabularies_load_with_the_right_ids(data, name, special):
    [file] = (data / "zh/vocab" / name).glob("vocab.txt*")
    content = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
    lines = [line.split("\t")[0] for line in content.decode().removesuffix("\n").split("\n")]
    tokenizer = Tokenizer.from_pretrained(file.parent)
    assert (tokenizer.unknown_id, tokenizer.cls_id, tokenizer.sep_id, tokenizer.mask_id) == special
    assert [lines[token] for token in tokenizer.encode("龙，NBA").ids] == ["龙", "，", "nba"]
    assert tokenizer.vocabulary == lines
    assert not {"[unused1]", "[MASK]", "[UNK]", ""} & {lines[token] for token in tokenizer.ordinary_ids}


def test_bert_base_chinese_knows_words_with_capitals(data):
    tokenizer = Tokenizer.from_pretrained("google-bert/bert-base-chinese")
    assert [tokenizer.vocabulary[token] for token in tokenizer.encode("iPhone和NBA").ids] == [
        "iphone",
        "和",
        "nba",
    ]


def test_a_learned_vocabulary_is_the_same_every_time_and_covers_its_text(texts):
    first, *others = (learn_pretrained(texts, 800) for _ in range(4))
    assert all(other.get_vocab() == first.get_vocab() for other in others)
    assert first.unk_token_id not in first(sample.CORPUS.read_text("utf-8"))["input_ids"]


def test_a_folder_without_a_bert_vocabulary_is_refused(write, tmp_path):
    with pytest.raises(InputError, match=r"has no .*tokenizer\.json"):
        load_pretrained(str(tmp_path))
    write("vocab.txt", "a\nb\n")
    with pytest.raises(InputError, match="not a BERT vocabulary"):
        load_pretrained(str(tmp_path))
    write("vocab.txt", SPECIAL)
    write("tokenizer_config.json", '{"tokenizer_class": "BertJapaneseTokenizer"}')
    with pytest.raises(InputError, match="BertJapaneseTokenizer"):
        load_pretrained(str(tmp_path))


@pytest.mark.parametrize(
    ("kind", "opening"), [("DistilBert", "[CLS]"), ("Electra", "[CLS]"), ("MPNet", "<s>")]
)
def test_a_relative_of_bert_needs_only_its_vocabulary_file(write, tmp_path, kind, opening):
    write("vocab.txt", "<s>\n<pad>\n</s>\n<mask>\n" + SPECIAL + "a\n##b\n")
    write("tokenizer_config.json", f'{{"tokenizer_class": "{kind}Tokenizer"}}')
    tokenizer = Tokenizer.from_pretrained(tmp_path)
    assert tokenizer.encode("Ab").ids.tolist() == [9, 10]
    assert tokenizer.vocabulary[tokenizer.cls_id] == opening


def test_byte_level_bpe_needs_only_its_vocabulary_and_merges(write, tmp_path, texts):
    learned = tokenizers.ByteLevelBPETokenizer()
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    learned.train_from_iterator(texts, vocab_size=500, special_tokens=special, show_progress=False)
    learned.save_model(str(tmp_path))
    write("config.json", '{"model_type": "roberta"}')
    tokenizer = Tokenizer.from_pretrained(tmp_path)
    assert tokenizer.encode("The 长江 😀").ids.tolist() == learned.encode("The 长江 😀").ids
    ids = tokenizer.encode("a </s> b<mask>").ids
    assert not tokenizer.special_ids & set(ids)
    assert tokenizer.to_text(ids) == "a </s> b<mask>"


def test_a_sentencepiece_file_names_the_packages_that_it_needs(write, tmp_path, monkeypatch):
    monkeypatch.setattr("transformers.utils.import_utils.is_sentencepiece_available", lambda: False)
    write("spm.model", b"")
    with pytest.raises(InputError, match="pip install sentencepiece protobuf"):
        load_pretrained(str(tmp_path))


@pytest.fixture
def unigram():
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    pieces = [*"▁<>/sabmkpdun", "▁a", "[1]", "<0xF0>", "[unused1]"]
    vocabulary = [(token, 0.0) for token in special] + [(piece, -5.0) for piece in pieces]
    return Tokenizer(transformers.XLMRobertaTokenizer(vocab=vocabulary))


def test_a_special_token_in_a_text_stays_text_in_a_unigram_model(unigram):
    text = "a </s> b<mask><s>a <pad> <unk>"
    ids = unigram.encode(text).ids
    assert set(ids) <= set(unigram.ordinary_ids)
    assert unigram.to_text(ids) == text


def test_bytes_and_numbers_in_brackets_are_ordinary_tokens(unigram):
    ordinary = {unigram.vocabulary[token] for token in unigram.ordinary_ids}
    assert ordinary & {"[1]", "<0xF0>", "[unused1]", "<unk>"} == {"[1]", "<0xF0>"}
