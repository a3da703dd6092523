"""Choosing the words of a word-level vocabulary."""

from __future__ import annotations

import importlib.util
import string
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from ernie_kit.text.annotator import Annotator
from ernie_kit.text.document import Document
from ernie_kit.text.marks import PHRASE, level_spans
from ernie_kit.text.tokenizer import Tokenizer
from ernie_kit.text.word_level import SPECIAL_TOKENS, WORD, character_backend
from kg.characters import HAN, kinds, to_codes
from kg.chinese import ChineseRuns, Jieba, dictionary_words
from kg.errors import InputError
from kg.function_words import FUNCTION_WORDS

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

    from ernie_kit.text.word_tokenizer import ErnieKitWordTokenizer

LONGEST_TERM = 8
PRIOR = 0.2
"""jieba's word counts are added to the corpus's counts, scaled to this share of the corpus's total.

They decide between words that occur only once.
"""


def grow_vocabulary(
    base: PreTrainedTokenizerBase, size: int, texts: Sequence[str] = (), names: Iterable[str] = ()
) -> ErnieKitWordTokenizer:
    """Return the base's tokenizer without its redundant entries, and with `size` new entries.

    Without `texts`, the new entries are jieba's most common words, as in WoBERT. With `texts`, they are the
    missing characters, and the words that save the most tokens in the texts. The user's names come first, and
    take up to half of `size`.
    """
    from ernie_kit.text.word_tokenizer import ErnieKitWordTokenizer

    base_tokenizer = Tokenizer(base)
    if not base_tokenizer.is_word_piece or not set(SPECIAL_TOKENS) <= set(base_tokenizer.vocabulary):
        raise InputError("Words can be added only to a BERT vocabulary, such as bert-base-chinese's.")
    kept = dict.fromkeys(
        [*SPECIAL_TOKENS, *(token for token in base_tokenizer.vocabulary if not is_redundant(token))]
    )
    lower_case = base_tokenizer.encode("A").ids.tolist() == base_tokenizer.encode("a").ids.tolist()
    name_words = dictionary_words(names)
    jieba_counts = _jieba_counts()
    dictionary = {*name_words, *(base_tokenizer.dictionary or ())}
    if texts:
        chosen, terms = _for_corpus(
            base_tokenizer, texts, kept, set(name_words), dictionary, jieba_counts, size
        )
        chosen = [*_missing_characters(texts, kept, lower_case), *chosen]
        dictionary |= terms.intersection(chosen[:size])
    else:
        chosen_names = sorted(name_words, key=lambda name: -jieba_counts[name])[: size // 2]
        chosen = [*chosen_names, *(word for word, _ in jieba_counts.most_common())]
    added = islice((word for word in dict.fromkeys(chosen) if word not in kept), size)
    vocabulary = {token: index for index, token in enumerate([*kept, *added])}
    return ErnieKitWordTokenizer(
        vocabulary=vocabulary,
        dictionary=dictionary,
        lower_case=lower_case,
        model_max_length=base.model_max_length,
    )


def is_redundant(token: str) -> bool:
    """Whether no text can produce the token, as with `##中` and `[unused1]`.

    Such a token is not a Chinese word, is longer than one character, and holds a Chinese character or
    punctuation.
    """
    stem = token.removeprefix("##")
    punctuated = any(
        char in string.punctuation or unicodedata.category(char).startswith("P") for char in stem
    )
    return len(token) > 1 and not WORD.fullmatch(token) and (punctuated or HAN in kinds(to_codes(stem)))


def _jieba_counts() -> Counter[str]:
    """Read the word counts from jieba's dictionary file.

    rjieba has the same dictionary, but cannot list it. jieba is not imported, because it would build its
    tables.
    """
    package = importlib.util.find_spec("jieba")
    assert package and package.origin
    lines = Path(package.origin).with_name("dict.txt").read_text("utf-8").splitlines()
    return Counter({word: int(count) for word, count, _ in map(str.split, lines)})


def _for_corpus(
    base_tokenizer: Tokenizer,
    texts: Sequence[str],
    kept: Collection[str],
    name_words: set[str],
    dictionary: set[str],
    jieba_counts: Counter[str],
    size: int,
) -> tuple[list[str], set[str]]:
    """Return the chosen words, best first, and the terms (phrases mined from the texts) among them."""
    chinese = [ChineseRuns(to_codes(text)).text for text in texts]
    plain = Jieba(sorted(dictionary))
    # A phrase that holds a function word is not a term. A phrase that holds a name is left out too, because
    # its token would hide the name.
    barred = name_words.union(FUNCTION_WORDS)
    terms = {
        term
        for term in _mine_terms(base_tokenizer.characters(), texts)
        if barred.isdisjoint([term, *plain.cut(term)])
    }
    chosen: list[str] = []
    # A term that is not chosen would be cut into characters, and not into its words. So such terms are
    # dropped after the first pass, and the words are counted again.
    for _ in range(2):
        segmenter = Jieba(sorted(dictionary | terms))
        counts = Counter[str]()
        for text in chinese:
            counts.update(segmenter.cut(text))
        if not any(map(WORD.fullmatch, counts)):
            raise InputError("The corpus has no Chinese words to choose from.")
        prior = PRIOR * counts.total() / jieba_counts.total()
        saving = {
            word: (counts[word] + prior * jieba_counts[word])
            * (len(plain.cut(word) if word in terms else word) - 1)
            for word in dict.fromkeys([*counts, *jieba_counts])
            if word not in kept and WORD.fullmatch(word)
        }
        best = sorted(saving, key=lambda word: -saving[word])
        chosen_names = [word for word in best if word in name_words and counts[word] > 1][: size // 2]
        chosen = list(dict.fromkeys([*chosen_names, *best]))[:size]
        terms &= set(chosen)
    return chosen, terms


def _mine_terms(tokenizer: Tokenizer, texts: Sequence[str]) -> set[str]:
    annotator = Annotator(tokenizer, tags=False)
    annotation = annotator.annotate([Document(text) for text in texts])
    if collocations := annotator.mine(annotation):
        collocations.mark(annotation.word_keys, annotation.marks)
    spans = annotation.encoding.character_spans(level_spans(annotation.marks, PHRASE))
    phrases = {annotation.encoding.text[start:end] for start, end in spans.tolist()}
    return {phrase for phrase in phrases if len(phrase) <= LONGEST_TERM and WORD.fullmatch(phrase)}


def _missing_characters(texts: Sequence[str], kept: Collection[str], lower_case: bool) -> list[str]:
    """Return the characters that the vocabulary lacks, most common first.

    A character that occurs only once is left out, because the model cannot learn it.
    """
    normalizer = character_backend(dict.fromkeys(SPECIAL_TOKENS, 0), lower_case).normalizer
    written = Counter[str]()
    counts = Counter[str]()
    for text in texts:
        written.update(text)
    for character, count in written.items():
        counts.update(dict.fromkeys("".join(normalizer.normalize_str(character).split()), count))
    return [character for character, count in counts.most_common() if count > 1 and character not in kept]
