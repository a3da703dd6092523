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
"""jieba's counts weigh as much as this share of the corpus's, which decides between words seen only once."""


def grow_vocabulary(
    base: PreTrainedTokenizerBase, size: int, texts: Sequence[str] = (), names: Iterable[str] = ()
) -> ErnieKitWordTokenizer:
    """The base's tokenizer less its redundant entries, with `size` new ones.

    With no `texts` those are jieba's commonest words, as in WoBERT. Else they are the missing characters, and
    the words that save the most tokens there. The user's names come first, up to half of `size`.
    """
    from ernie_kit.text.word_tokenizer import ErnieKitWordTokenizer

    old = Tokenizer(base)
    if not set(SPECIAL_TOKENS) <= set(old.vocabulary):
        raise InputError("Words can be added only to a BERT vocabulary, such as bert-base-chinese's.")
    kept = dict.fromkeys([*SPECIAL_TOKENS, *(token for token in old.vocabulary if not is_redundant(token))])
    lower_case = old.encode("A").ids.tolist() == old.encode("a").ids.tolist()
    named = dictionary_words(names)
    everyday = _jieba_counts()
    dictionary = {*named, *(old.dictionary or ())}
    if texts:
        chosen, terms = _for_corpus(old, texts, kept, set(named), dictionary, everyday, size)
        chosen = [*_missing_characters(texts, kept, lower_case), *chosen]
        dictionary |= terms.intersection(chosen[:size])
    else:
        first = sorted(named, key=lambda name: -everyday[name])[: size // 2]
        chosen = [*first, *(word for word, _ in everyday.most_common())]
    added = islice((word for word in dict.fromkeys(chosen) if word not in kept), size)
    vocabulary = {token: index for index, token in enumerate([*kept, *added])}
    return ErnieKitWordTokenizer(
        vocabulary=vocabulary,
        dictionary=dictionary,
        lower_case=lower_case,
        model_max_length=base.model_max_length,
    )


def is_redundant(token: str) -> bool:
    """Longer than a character, yet with a Chinese character or punctuation in it: `##中`, `[unused1]`."""
    stem = token.removeprefix("##")
    punctuated = any(
        char in string.punctuation or unicodedata.category(char).startswith("P") for char in stem
    )
    return len(token) > 1 and not WORD.fullmatch(token) and (punctuated or HAN in kinds(to_codes(stem)))


def _jieba_counts() -> Counter[str]:
    """rjieba holds the same dictionary, but cannot list it. Importing jieba would build its own tables."""
    package = importlib.util.find_spec("jieba")
    assert package and package.origin
    lines = Path(package.origin).with_name("dict.txt").read_text("utf-8").splitlines()
    return Counter({word: int(count) for word, count, _ in map(str.split, lines)})


def _for_corpus(
    old: Tokenizer,
    texts: Sequence[str],
    kept: Collection[str],
    named: set[str],
    dictionary: set[str],
    everyday: Counter[str],
    size: int,
) -> tuple[list[str], set[str]]:
    """The words, best first, and the terms that were mined."""
    chinese = [ChineseRuns(to_codes(text)).text for text in texts]
    plain = Jieba(sorted(dictionary))
    # A phrase with a function word is no term, and one with a name in it would swallow that name.
    barred = named.union(FUNCTION_WORDS)
    terms = {
        term for term in _mine_terms(old.characters(), texts) if barred.isdisjoint([term, *plain.cut(term)])
    }
    chosen: list[str] = []
    # A term that gets no token would be cut into characters and not into its words, so those go, and the
    # words are counted again.
    for _ in range(2):
        segmenter = Jieba(sorted(dictionary | terms))
        counts = Counter[str]()
        for text in chinese:
            counts.update(segmenter.cut(text))
        if not any(map(WORD.fullmatch, counts)):
            raise InputError("The corpus has no Chinese words to choose from.")
        prior = PRIOR * counts.total() / everyday.total()
        saving = {
            word: (counts[word] + prior * everyday[word])
            * (len(plain.cut(word) if word in terms else word) - 1)
            for word in dict.fromkeys([*counts, *everyday])
            if word not in kept and WORD.fullmatch(word)
        }
        best = sorted(saving, key=lambda word: -saving[word])
        first = [word for word in best if word in named and counts[word] > 1][: size // 2]
        chosen = list(dict.fromkeys([*first, *best]))[:size]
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
    """Commonest first. One that occurs once cannot be learned."""
    normalizer = character_backend(dict.fromkeys(SPECIAL_TOKENS, 0), lower_case).normalizer
    written = Counter[str]()
    counts = Counter[str]()
    for text in texts:
        written.update(text)
    for character, count in written.items():
        counts.update(dict.fromkeys("".join(normalizer.normalize_str(character).split()), count))
    return [character for character, count in counts.most_common() if count > 1 and character not in kept]
