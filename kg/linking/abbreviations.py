"""The abbreviations that a document defines in brackets, as in `ataxia-telangiectasia (A-T)`.

The search follows Schwartz and Hearst (2003), "A simple algorithm for identifying abbreviation definitions in
biomedical text": the letters of the short form must occur, in order, in the words before the bracket. There
are two additions. The initials of the words may come in any order, as in `myotonic dystrophy (DM)`. And the
long form may be Chinese, as in `慢性阻塞性肺疾病（COPD）` and `北京大学（简称北大）`.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from kg.characters import HAN_CLASS, has_chinese
from kg.chinese import standard_jieba
from kg.function_words import FUNCTION_WORDS

_LONGEST_SHORT_FORM = 10
_LONGEST_LONG_FORM = 120

BRACKET = re.compile(r"[(（\[]\s*([^()（）\[\]\n]{2,120}?)\s*[)）\]]")
_MAY_DEFINE = re.compile("[A-Z称稱写寫]")
_SEPARATOR = re.compile(r"\s*[;；，]\s*|\s*,\s+|,(?=[A-Z]{2})")
_INTRODUCTION = re.compile(
    r"^(?:(?:以下|下文?)?(?:简称|簡稱|缩写|縮寫)[为為]?[:：]?|or |abbreviated (?:as )?)\s*"
)
_QUOTES = "\"'“”‘’「」"
_CLAUSE_BREAK = re.compile(rf"[.;:!?]\s|[\n()（）\[\]，。；：、{HAN_CLASS}]")
_CHINESE_END = re.compile(rf"[{HAN_CLASS}A-Za-z0-9α-ωⅠ-Ⅻ·-]*[{HAN_CLASS}]$")
_WORD = re.compile(r"[^\W_]+(?:['’]s)?")
_SHORT_FORM = re.compile(r"[^\W_][\w&/.+‐‑–-]*(?: [\w-]+)?")


class Definition(NamedTuple):
    """A short form, and the place of its long form in the text."""

    short_form: str
    start: int
    end: int


def defined_abbreviations(text: str) -> dict[str, str]:
    """Each short form that the text defines, with its long form. The first definition of a short form counts.

    `Wilson disease (WD) is rare.` gives `{"WD": "Wilson disease"}`.
    """
    long_forms: dict[str, str] = {}
    for short_form, start, end in find_definitions(text):
        long_forms.setdefault(short_form, text[start:end])
    return long_forms


def find_definitions(text: str) -> Iterator[Definition]:
    """Yield every definition, in reading order."""
    return filter(None, map(definition_in, BRACKET.finditer(text)))


def definition_in(bracket: re.Match[str]) -> Definition | None:
    """The definition that a match of `BRACKET` makes together with the words before it, if it makes one."""
    text = bracket.string
    if not _MAY_DEFINE.search(bracket[1]) and not text[bracket.start() - 2 : bracket.start()].isupper():
        return None
    first = max(bracket.start() - _LONGEST_LONG_FORM, 0)
    before = text[first : bracket.start()].rstrip(" \u3000\xa0" + _QUOTES)
    for part in _SEPARATOR.split(bracket[1])[:3]:
        short_form, introduced = _INTRODUCTION.subn("", part)
        short_form = short_form.strip(_QUOTES)
        if size := _long_form_size(short_form, before, introduced=bool(introduced)):
            return Definition(short_form, first + len(before) - size, first + len(before))
    # The long form may be the one in brackets: `WD (Wilson disease)`.
    short_form = before[max(before.rfind(" "), before.rfind("\n")) + 1 :]
    if short_form.isupper() and _long_form_size(short_form, bracket[1]) == len(bracket[1]):
        return Definition(short_form, *bracket.span(1))
    return None


def _long_form_size(short_form: str, before: str, *, introduced: bool = False) -> int:
    """How many characters at the end of `before` are the long form. It is 0 if there is no long form.

    `introduced` says that words such as `简称` announce the short form.
    """
    if not 2 <= len(short_form) <= _LONGEST_SHORT_FORM or not _SHORT_FORM.fullmatch(short_form):
        return 0
    if has_chinese(short_form):
        return _chinese_size(before, short_form[0]) if introduced else 0
    if short_form == short_form.lower() or not before:
        return 0
    if has_chinese(before[-1:]):
        return _chinese_size(before) if sum(map(str.isupper, short_form)) >= 2 else 0
    clause = _CLAUSE_BREAK.split(before)[-1]
    letters = [letter for letter in short_form.removesuffix("s").lower() if letter.isalnum()]
    word_starts = [word.start() for word in _WORD.finditer(clause)]
    word_starts = word_starts[-min(len(letters) + 5, len(letters) * 2 + 1) :]
    start = _start_by_initials(letters, clause, word_starts)
    if start is None:
        start = _start_by_letters(letters, clause, word_starts)
    if start is None:
        return 0
    long_form = clause[start:]
    return len(long_form) if len(long_form) > len(short_form) and short_form not in long_form.split() else 0


def _start_by_initials(letters: list[str], clause: str, word_starts: list[int]) -> int | None:
    """Where the last words start, if `letters` are their initials in any order. `of` needs no letter."""
    content_starts = [start for start in word_starts if clause[start:].split()[0] not in FUNCTION_WORDS]
    for starts in (content_starts[-len(letters) :], word_starts[-len(letters) :]):
        if (
            sorted(clause[start].lower() for start in starts) == sorted(letters)
            and starts[0] in content_starts
        ):
            return starts[0]
    return None


def _start_by_letters(letters: list[str], clause: str, word_starts: list[int]) -> int | None:
    """The last word from whose start `letters` occur in order. A function word starts no long form."""
    for start in reversed(word_starts):
        words = clause[start:].lower()
        if words[0] == letters[0] and clause[start:].split()[0] not in FUNCTION_WORDS:
            # Each `in` consumes the iterator up to its match, so the letters must come in order.
            remaining = iter(words)
            if all(letter in remaining for letter in letters):
                return start
    return None


def _chinese_size(before: str, first_character: str = "") -> int:
    """The size of the Chinese term that ends `before`.

    The term starts at the last word with the short form's `first_character`, or else after a function word.
    """
    run = _CHINESE_END.search(before[-30:])
    if not run:
        return 0
    size = 0
    for word in reversed(standard_jieba().cut(run[0])):
        if size > 1 and word in FUNCTION_WORDS:
            break
        size += len(word)
        if first_character and word.startswith(first_character):
            break
    return size
