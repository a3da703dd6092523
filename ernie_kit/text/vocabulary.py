"""Loads the `transformers` tokenizer of a base model, or learns a tokenizer from a corpus."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from tokenizers import models, trainers
from xopen import xopen

from ernie_kit.hub import expand_home, find_file, split_reference
from ernie_kit.text.word_level import SPECIAL_TOKENS, WORDS_FILE, has_words
from kg.errors import InputError

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

_SENTENCEPIECE_FILES = ("spm.model", "spiece.model", "sentencepiece.bpe.model")
_OTHER_FILES = ("vocab.json", *_SENTENCEPIECE_FILES)
"""The files of byte-level BPE and of SentencePiece, which `transformers` converts."""
VOCABULARY_FILES = (WORDS_FILE, "tokenizer.json", "vocab.txt", "vocab.txt.gz", *_OTHER_FILES)
PLACEHOLDER = re.compile(r"\[(?!\d)\w+\]|<\|?(?!\d)\w+\|?>")
"""Entries such as [unused7] and <S>, which no text produces. Text does produce [1], and the byte <0xF0>."""
_BERT_RELATIVES = ("DistilBert", "Electra", "MPNet", "ConvBert", "MobileBert", "SqueezeBert")
"""Their tokenizer classes cut text as BERT's does, but may have other special tokens or other inputs."""


def load_pretrained(base: str) -> PreTrainedTokenizerBase:
    """The base's tokenizer, folding case if its vocabulary has no capitals.

    bert-base-chinese is set to keep case, yet its vocabulary is lower case, which makes `NBA` unknown.
    """
    from transformers import AutoTokenizer, BertTokenizer

    from ernie_kit.text.word_tokenizer import ErnieKitWordTokenizer

    base = expand_home(base)
    file = find_file(base, *VOCABULARY_FILES)
    name, hub_options = split_reference(base)
    if file.name in _SENTENCEPIECE_FILES:
        _require_sentencepiece(file)
    load: Callable[..., PreTrainedTokenizerBase]
    try:
        if file.name == WORDS_FILE:
            load = partial(ErnieKitWordTokenizer.from_pretrained, name, **hub_options)
        elif (
            file.name in ("tokenizer.json", *_OTHER_FILES)
            or (family := _tokenizer_family(base)) in _BERT_RELATIVES
        ):
            load = partial(AutoTokenizer.from_pretrained, name, trust_remote_code=False, **hub_options)
        elif has_words(vocabulary := _read_vocabulary(file)):
            load = partial(ErnieKitWordTokenizer, vocabulary=vocabulary)
        elif family in ("Bert", "Ernie"):
            load = partial(BertTokenizer.from_pretrained, name, vocab=vocabulary, **hub_options)
        else:
            raise InputError(
                f"'{base}' needs {family}Tokenizer, and has no tokenizer.json that says how it cuts text."
            )
        tokenizer = load()
    except (OSError, ValueError, KeyError, ImportError) as error:
        raise InputError(
            f"Cannot load the tokenizer of '{base}': {str(error).strip().splitlines()[0]}"
        ) from error
    if isinstance(tokenizer, BertTokenizer):
        vocabulary = tokenizer.backend_tokenizer.get_vocab(False)
        if has_words(vocabulary):
            return ErnieKitWordTokenizer(vocabulary=vocabulary)
    if isinstance(tokenizer, BertTokenizer) and not tokenizer.do_lower_case and _is_lower_case(tokenizer):
        # Left unset, `strip_accents` would follow `do_lower_case` and change more than case.
        return load(do_lower_case=True, strip_accents=bool(tokenizer.strip_accents))
    return tokenizer


def _tokenizer_family(base: str) -> str:
    """The name of the base's tokenizer class without its ending, such as `Bert`."""
    from transformers.models.auto.tokenization_auto import get_tokenizer_config

    name, hub_options = split_reference(base)
    kind = get_tokenizer_config(name, **hub_options).get("tokenizer_class") or "BertTokenizer"
    return str(kind).removesuffix("Fast").removesuffix("Tokenizer")


def _require_sentencepiece(file: Path) -> None:
    """Without these packages, `transformers` takes the file for another format, and asks for `tiktoken`."""
    from transformers.utils.import_utils import is_protobuf_available, is_sentencepiece_available

    if not (is_sentencepiece_available() and is_protobuf_available()):
        raise InputError(
            f"Reading {file} needs two more packages, because the model has no tokenizer.json. "
            "Run: pip install sentencepiece protobuf"
        )


def _is_lower_case(tokenizer: PreTrainedTokenizerBase) -> bool:
    return all(token == token.lower() or PLACEHOLDER.fullmatch(token) for token in tokenizer.get_vocab())


def _read_vocabulary(path: Path) -> dict[str, int]:
    """Read a file with one token on each line, or with ERNIE 1.0's `token<TAB>id` lines.

    A blank line takes up an id, and so does the character U+2028.
    """
    with xopen(path, "rt", encoding="utf-8-sig", threads=0) as file:
        lines = [line.removesuffix("\n") for line in file]
    if missing := set(SPECIAL_TOKENS) - {line.split("\t")[0] for line in lines}:
        raise InputError(f"{path} lacks {', '.join(sorted(missing))}, so it is not a BERT vocabulary.")
    numbered = [re.fullmatch(r"(.*)\t(\d+)", line) for line in lines if line]
    if all(numbered):
        return {match[1]: int(match[2]) for match in numbered if match}
    return {token: index for index, token in enumerate(lines)}


def learn_pretrained(texts: Sequence[str], size: int) -> PreTrainedTokenizerBase:
    """An uncased WordPiece tokenizer of at most `size` entries, or as many as the characters need."""
    from transformers import BertTokenizer

    backend = BertTokenizer().backend_tokenizer
    # The trainer numbers its `##x` entries in hash order, and breaks ties by id. Listing those entries in
    # advance makes the result the same in every run.
    probe = backend.normalizer.normalize_str(" ".join(f"a{character}" for character in set().union(*texts)))
    continuing_characters = {
        character for word, _ in backend.pre_tokenizer.pre_tokenize_str(probe) for character in word[1:]
    }
    listed = [*SPECIAL_TOKENS, *sorted(f"##{character}" for character in continuing_characters)]
    backend.model = models.WordPiece(unk_token="[UNK]")
    trainer = trainers.WordPieceTrainer(
        vocab_size=size, min_frequency=2, special_tokens=listed, show_progress=False
    )
    backend.train_from_iterator(texts, trainer)
    return BertTokenizer(vocab=backend.get_vocab(with_added_tokens=False))
