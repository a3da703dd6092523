"""The differences between two spellings of an English word that do not change its meaning."""

import numpy as np
from numpy.typing import NDArray

from kg.characters import HAN, LETTER, Codes, Kinds

_MARGIN = 8
_SHORTEST_PLURAL = 4
_SHORTEST_BRITISH_WORD = 6


def plain_spelling(folded: Codes, kind: Kinds) -> tuple[Codes, NDArray[np.bool_]]:
    """Return the text with `ie` as `y` at the end of a word, and flags for the letters to leave out.

    The result is the same for `tumours` and `tumor`, `therapies` and `therapy`, `psychoses` and `psychosis`,
    and `haemolysis` and `hemolysis`. It need not be a word: `diseases` becomes `diseas`.
    """
    text = np.pad(folded, _MARGIN)
    is_letter = np.pad(kind >= LETTER, _MARGIN)
    dropped = np.zeros(len(text), dtype=bool)
    first, end = np.flatnonzero(np.diff(is_letter)).reshape(-1, 2).T + 1
    size = end - first
    end = end[size >= _SHORTEST_PLURAL]
    size = size[size >= _SHORTEST_PLURAL]

    def ends_with(*endings: str) -> NDArray[np.bool_]:
        last = text[end - 1]
        found = np.zeros(len(end), dtype=bool)
        for ending in endings:
            rows = np.flatnonzero(last == ord(ending[-1]))
            for back in range(2, len(ending) + 1):
                rows = rows[text[end[rows] - back] == ord(ending[-back])]
            found[rows] = True
        return found

    plural = ends_with("s") & ~ends_with("ss", "us")
    dropped[end[plural] - 1] = True
    end = end - plural
    ends_in_ie = ends_with("ie")
    silent_vowel = ends_with("se", "xe", "che", "she") | (plural & ends_with("si"))
    dropped[end[ends_in_ie | silent_vowel] - 1] = True
    dropped[end[ends_with("our") & (size >= _SHORTEST_BRITISH_WORD)] - 2] = True
    text[end[ends_in_ie] - 2] = ord("y")

    e = np.flatnonzero(text == ord("e"))
    e = e[(text[e - 1] == ord("a")) | (text[e - 1] == ord("o"))]
    dropped[e[is_letter[e + 1] & (is_letter[e + 2] | (text[e + 1] == ord("a")))] - 1] = True
    return text[_MARGIN:-_MARGIN], dropped[_MARGIN:-_MARGIN]


def joining_hyphens(folded: Codes, kind: Kinds) -> NDArray[np.intp]:
    """The positions of the hyphens that join two words. Such a hyphen means the same as a space."""
    hyphens = np.flatnonzero(folded[1:-1] == ord("-")) + 1
    return hyphens[(kind[hyphens - 1] >= HAN) & (kind[hyphens + 1] >= HAN)]


def possessives(folded: Codes, kind: Kinds) -> NDArray[np.intp]:
    """The positions of the `'s` in `Crohn's disease`, and of the `'` in `Graves' disease`."""
    text = np.pad(folded, (0, 2))
    is_letter = np.pad(kind >= LETTER, (0, 2))
    marks = np.flatnonzero(folded == ord("'"))
    marks = marks[is_letter[marks - 1]]
    before_s = marks[(text[marks + 1] == ord("s")) & ~is_letter[marks + 2]]
    after_s = marks[(text[marks - 1] == ord("s")) & (text[marks + 1] == ord(" "))]
    return np.concatenate([before_s, before_s + 1, after_s])
