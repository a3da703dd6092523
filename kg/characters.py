"""Text as an array of code points, with the kind and the folded form of each."""

import re
import unicodedata
from functools import cache

import numpy as np
from numpy.typing import NDArray
from opencc import OpenCC

Codes = NDArray[np.uint32]
Kinds = NDArray[np.uint8]

SPACE, SYMBOL, HAN, LETTER, CAPITAL = range(5)
"""Kinds of character. `LETTER` and above make up the words of spaced scripts, digits and accents included."""

HAN_RANGES = (
    (0x3400, 0x4DBF),
    (0x4E00, 0x9FFF),
    (0xF900, 0xFAFF),
    (0x20000, 0x2A6DF),
    (0x2A700, 0x2B81F),
    (0x2B920, 0x2CEAF),
    (0x2F800, 0x2FA1F),
)
"""The Chinese characters. BERT's normalizer in `tokenizers` makes each of them a separate token."""

HAN_CLASS = "".join(f"{chr(first)}-{chr(last)}" for first, last in HAN_RANGES)
"""`HAN_RANGES`, written for use between the square brackets of a regular expression."""
UNSPACED_CLASS = f"{HAN_CLASS}\u3000-\u303f\uff00-\uffef“”‘’·—…"

_CHINESE = re.compile(f"[{HAN_CLASS}]")
_PLANE = 0x10000
_ACCENTED_LATIN = (range(0xC0, 0x250), range(0x1E00, 0x1F00))
_INSIDE_WORDS = ("<super>", "<sub>", "<fraction>")
"""The numbers of `m²`, `CO₂` and `1½` belong to their words. A list's marker, such as `①`, does not."""


def to_codes(text: str) -> Codes:
    return np.frombuffer(text.encode("utf-32-le"), dtype=np.uint32)


def to_text(codes: Codes) -> str:
    return codes.tobytes().decode("utf-32-le")


def kinds(codes: Codes) -> Kinds:
    return _kind_table().take(codes)


def fold(codes: Codes) -> Codes:
    """Map each character to one character, so that variant spellings become equal.

    The result has lower case, normal width, no Latin accents, and simplified Chinese. Quotes become straight,
    and every dash and decimal digit becomes its ASCII form.
    """
    return _fold_table().take(codes)


def has_chinese(text: str) -> bool:
    return bool(_CHINESE.search(text))


@cache
def _kind_table() -> Kinds:
    table = np.full(0x11 * _PLANE, SYMBOL, dtype=np.uint8)
    table[:_PLANE] = [_kind(chr(code)) for code in range(_PLANE)]
    for first, last in HAN_RANGES:
        table[first : last + 1] = HAN
    return table


def _kind(character: str) -> int:
    if character.isspace():
        return SPACE
    category = unicodedata.category(character)
    if category == "Lu":
        return CAPITAL
    if category == "No" and not unicodedata.decomposition(character).startswith(_INSIDE_WORDS):
        return SYMBOL
    return LETTER if category[0] in "LMN" else SYMBOL


@cache
def _fold_table() -> Codes:
    table = np.arange(0x11 * _PLANE, dtype=np.uint32)
    for code in (*range(0x3400), *range(0xFE10, 0xFF60)):
        if len(plain := _plain_form(chr(code)).lower()) == 1:
            table[code] = ord(plain)
    # Each character is converted separately, because converting a phrase could change its length. That is
    # exact enough for matching names.
    han = [chr(code) for first, last in HAN_RANGES[:3] for code in range(first, last + 1)]
    simplified = OpenCC("t2s").convert(" ".join(han)).split(" ")
    table[to_codes("".join(han))] = to_codes("".join(forms[0] for forms in simplified))
    table[to_codes("‘’“”−⁃・•‧")] = to_codes("''\"\"--···")
    return table


def _plain_form(character: str) -> str:
    category = unicodedata.category(character)
    if category == "Pd":
        return "-"
    if category == "Nd":
        return str(unicodedata.decimal(character))
    if any(ord(character) in block for block in _ACCENTED_LATIN):
        return unicodedata.normalize("NFD", character)[0]
    plain = unicodedata.normalize("NFKC", character)
    # A symbol must not become a word: `①` is not the name `1`.
    if _kind(character) == SYMBOL and plain.isascii() and plain.isalnum():
        return character
    return plain
