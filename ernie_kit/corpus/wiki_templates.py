"""The text that each inline Wikipedia template shows. A template that is not listed here shows nothing.

A dump does not expand its templates. Without these rules, `an area of {{convert|53|km2}}` would lose its
number.
"""

import re
from collections.abc import Callable
from typing import Any

Parts = list[Any]
"""Strings, and parsed wikitext."""

_RANGES = {"-": "–", "–": "–", "to(-)": " to ", "and(-)": " and ", "x": " × ", "+/-": " ± ", "±": " ± "} | {
    word: f" {word} " for word in ("to", "and", "or", "by", "×")
}
_UNITS = {"C": "°C", "F": "°F", "C-change": "°C", "F-change": "°F", "sqmi": "sq mi", "sqft": "sq ft"}
_NUMBER = re.compile(r"[-−+]?[\d.,/+]+")
_MONTHS = "January February March April May June July August September October November December"
_MONTH_NAMES = dict(enumerate(_MONTHS.split(), 1))


def _quantity(arguments: Parts, named: dict[str, Any]) -> Parts:
    """The number and unit as the author gave them: `53 km2`, `5 to 7 m`, or `5 ft 6 in`."""
    words = [str(argument).strip() for argument in arguments]
    parts = arguments[:1]
    unit = 1
    while unit + 1 < len(words) and words[unit] in _RANGES:
        parts += [_RANGES[words[unit]], arguments[unit + 1]]
        unit += 2
    if unit < len(words):
        parts += [" ", _UNITS.get(words[unit], arguments[unit])]
    # A number after the unit is the precision, unless a second unit follows it.
    if unit + 2 < len(words) and _NUMBER.fullmatch(words[unit + 1]) and words[unit + 2].isalpha():
        parts += [" ", words[unit + 1], " ", words[unit + 2]]
    return parts


def _value(arguments: Parts, named: dict[str, Any]) -> Parts:
    parts = arguments[:1]
    if "e" in named:
        parts += ["×10^", named["e"]]
    unit = named.get("u") or named.get("ul")
    if unit:
        parts += [" ", unit]
    return parts


def _fraction(arguments: Parts, named: dict[str, Any]) -> Parts:
    match arguments:
        case [whole, above, below]:
            return [whole, " ", above, "/", below]
        case [above, below]:
            return [above, "/", below]
    return ["1/", *arguments[:1]]


def _date(arguments: Parts, named: dict[str, Any]) -> Parts:
    """`{{birth date|1879|3|14}}` shows 14 March 1879."""
    words = [str(argument).strip() for argument in arguments[:3]]
    if len(words) > 1 and words[1].isdecimal():
        words[1] = _MONTH_NAMES.get(int(words[1]), words[1])
    return [" ".join(reversed(words)).strip()]


def _as_of(arguments: Parts, named: dict[str, Any]) -> Parts:
    return ["as of " if "lc" in named else "As of ", *_date(arguments, named)]


def _life_span(arguments: Parts, named: dict[str, Any]) -> Parts:
    """Chinese Wikipedia's `{{bd|1881年|9月25日|1936年|10月19日}}`."""
    return [*arguments[:2], "－", *arguments[2:4]]


def _chinese(arguments: Parts, named: dict[str, Any]) -> Parts:
    return ([named[key] for key in ("c", "s", "t", "p") if key in named] or arguments)[:1]


Show = Callable[[Parts, dict[str, Any]], Parts]


def _argument(*numbers: int) -> Show:
    """Make a rule that shows the first of these arguments that is given. Arguments count from 1."""

    def show(arguments: Parts, named: dict[str, Any]) -> Parts:
        given = [arguments[number - 1] for number in numbers if number <= len(arguments)]
        return [argument for argument in given if str(argument).strip()][:1]

    return show


def _between(before: str, after: str = "") -> Show:
    return lambda arguments, named: [before, *arguments[:1], after]


def _constant(text: str) -> Show:
    return lambda arguments, named: [text]


def _ship(prefix: str) -> Show:
    return _between(f"{prefix} ")


_TEMPLATES: dict[str, Show] = {
    r"convert|cvt|单位转换|單位轉換": _quantity,
    r"val": _value,
    r"s?frac": _fraction,
    r"(birth|death|start|end) date( and age)?": _date,
    r"as of": _as_of,
    r"bd": _life_span,
    r"zh": _chinese,
    r"(rtl-)?lang|langx|colou?r|script": _argument(2),
    r"transl|transliteration": _argument(3, 2),
    r"tsl|translink": _argument(4, 3),
    r"lang-[\w-]+|nihongo|ill|interlanguage link|le|l[jk]|link-\w+|\w+-link|ipa|flag|flagcountry": _argument(
        1
    ),
    r"nowrap|nobr|nobreak|no(bold|italic)|small(er|caps)?|sc|big|large|em|strong|su[bp]|var|math|mvar|code"
    r"|abbr|tooltip|sic|keypress|vanchor|ruby|formatnum|nts|quote|blockquote": _argument(1),
    r"chem|linktext": lambda arguments, named: arguments,
    r"circa|c\.": _between("c. "),
    r"us\$|usd": _between("US$"),
    r"angbr": _between("⟨", "⟩"),
    r"uss": _ship("USS"),
    r"hms": _ship("HMS"),
    r"ndash|en dash": _constant("–"),
    r"mdashb?|em dash": _constant("—"),
    r"snd|spnd|spaced ndash": _constant(" – "),
    r"nbsp|spaces?|thinsp": _constant(" "),
    r"'": _constant("'"),
    r"'s": _constant("'s"),
    r"=": _constant("="),
}
_PATTERNS = [(re.compile(names), show) for names, show in _TEMPLATES.items()]


def show_template(template: Any) -> Parts:
    """What a `mwparserfromhell` template puts in the sentence."""
    # A parser function has its first argument after a colon: `{{formatnum:1200}}`.
    name, colon, first = str(template.name).partition(":")
    name = name.strip().lower().replace("_", " ")
    show = next((show for pattern, show in _PATTERNS if pattern.fullmatch(name)), None)
    if show is None:
        return []
    named = {str(parameter.name).strip(): parameter.value for parameter in template.params}
    arguments = [named[key] for key in sorted(filter(str.isdecimal, named), key=int)]
    if colon and "{" not in first:
        arguments.insert(0, first.strip())
    return show(arguments, named)
