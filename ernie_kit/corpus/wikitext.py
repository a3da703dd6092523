"""Wikitext as prose: what a reader sees of an article's links, templates and conversion rules."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from ernie_kit.corpus.wiki_templates import show_template
from kg.extras import needs_extra

Piece = tuple[str, str | None]
"""A run of text, and the title of the article that it links to, if any."""

_SILENT_TAGS = """categorytree ce charinsert chem gallery graph hiero imagemap includeonly indicator inputbox
mapframe maplink math ref references score section source syntaxhighlight table templatedata templatestyles
timeline"""
_SILENT_NAMESPACES = "file image category 文件 檔案 档案 图像 圖像 分类 分類"
# These are the names that every wiki knows, the usual short forms, and the sister projects.
_OTHER_NAMESPACES = """media special talk user project wp wikipedia mediawiki template help portal
draft module w wikt wiktionary s wikisource q wikiquote b wikibooks n wikinews v wikiversity voy wikivoyage
c commons d wikidata m meta mw species wikispecies doi arxiv"""
_TWO_LETTER_LANGUAGES = """aa ab af ak am an ar as av ay az ba be bg bh bi bm bn bo br bs ca ce ch co cr cs
cu cv cy da de dv dz ee el en eo es et eu fa ff fi fj fo fr fy ga gd gl gn gu gv ha he hi ho hr ht hu hy hz
ia id ie ig ii ik io is it iu ja jv ka kg ki kj kk kl km kn ko kr ks ku kv kw ky la lb lg li ln lo lt lv mg
mh mi mk ml mn mr ms mt my na nb ne ng nl nn no nv ny oc om or os pa pi pl ps pt qu rm rn ro ru rw sa sc sd
se sg sh si sk sl sm sn so sq sr ss st su sv sw ta te tg th ti tk tl tn to tr ts tt tw ty ug uk ur uz ve vi
vo wa wo xh yi yo za zh zu"""
_OTHER_LANGUAGE = re.compile(
    rf"(?:{'|'.join(_TWO_LETTER_LANGUAGES.split())}):|(?:[a-z]{{3}}|[a-z]{{2,3}}(?:-[a-z]+)+|simple):(?! )"
)
_SILENT = frozenset(_SILENT_TAGS.split())
_MARKUP = re.compile(r"'{2,}|__[A-Z]+__")
_TABLE_INDENT = re.compile(r"^[: \t]+(?=\{\|)", re.MULTILINE)

_RULE = re.compile(r"-\{((?:(?!-\{(?!\{))[^{}]|\{\{[^{}]*\}\})*)\}-")
"""A rule that converts between the Chinese scripts, with no other rule inside it."""
_VARIANT = r"zh(?:-[a-zA-Z]+)?"
_FLAGS = re.compile(rf"((?:\s*(?:[AHRDNT-]|{_VARIANT})\s*;?)*)\|")
_NEXT_FORM = re.compile(rf";(?=\s*(?:$|(?:[^;]*=>\s*)?{_VARIANT}\s*:))")
_FORM = re.compile(rf"\s*(?:(.*?)=>)?\s*({_VARIANT})\s*:(.*)", re.DOTALL)
_SIMPLIFIED = ("zh-hans", "zh-cn", "zh", "zh-sg", "zh-my")


@dataclass(frozen=True)
class Namespaces:
    """The prefixes, in lower case, of titles that are not articles. A dump adds those of its language."""

    silent: set[str] = field(default_factory=lambda: set(_SILENT_NAMESPACES.split()))
    """A link to a file or a category puts no text where it stands."""
    other: set[str] = field(default_factory=lambda: set(_OTHER_NAMESPACES.split()))


def prose(wikitext: str, namespaces: Namespaces) -> Iterator[Piece]:
    with needs_extra("wiki", "A MediaWiki dump"):
        import mwparserfromhell

    # The parser knows a table only at the very start of a line.
    wikitext = _TABLE_INDENT.sub("", wikitext)
    replaced = 1
    while replaced:  # One rule may stand inside another.
        wikitext, replaced = _RULE.subn(lambda rule: _show_rule(rule[1]), wikitext)
    # Bold and italics are often left open, and would then swallow the markup around them.
    return _pieces(mwparserfromhell.parse(wikitext, skip_style_tags=True), namespaces)


def _show_rule(rule: str) -> str:
    """What a reader of simplified Chinese sees of `-{rule}-`."""
    if flagged := _FLAGS.match(rule):
        flags = {flag.strip() for flag in flagged[1].split(";")}
        rule = rule[flagged.end() :]
        if flags & {"H", "T", "-", "D", "N"}:  # These only set, remove or describe a conversion.
            return ""
        if "R" in flags:
            return rule
    forms: dict[str, str] = {}
    for part in _NEXT_FORM.split(rule):
        if form := _FORM.fullmatch(part):
            source, variant, text = form.groups()
            # A one-way rule, `source=>zh-tw:text`, shows `source` in every other variant.
            forms.setdefault(variant.lower(), text.strip())
            if source:
                forms.setdefault("zh", source.strip())
    first = next(iter(forms.values()), rule)
    return next((forms[variant] for variant in _SIMPLIFIED if variant in forms), first)


def _pieces(code: Any, namespaces: Namespaces) -> Iterator[Piece]:
    for node in code.nodes if code else ():
        match type(node).__name__:
            case "Text":
                yield _MARKUP.sub("", node.value), None
            case "HTMLEntity":
                yield node.normalize(), None
            case "Heading" | "ExternalLink":
                yield from _pieces(node.title, namespaces)
            case "Tag" if (tag := str(node.tag).lower()) not in _SILENT:
                if tag == "br":
                    yield " ", None
                else:
                    yield from _pieces(node.contents, namespaces)
            case "Wikilink":
                yield from _link(node, namespaces)
            case "Template":
                for part in show_template(node):
                    if isinstance(part, str):
                        yield part, None
                    else:
                        yield from _pieces(part, namespaces)


def _link(node: Any, namespaces: Namespaces) -> Iterator[Piece]:
    written = html.unescape(unquote(str(node.title))).strip()
    title = written.removeprefix(":").strip()
    prefix, colon, rest = title.partition(":")
    prefix = prefix.strip().lower().replace("_", " ") if colon else ""
    is_translation = bool(_OTHER_LANGUAGE.match(title)) and prefix not in namespaces.other
    # A leading colon turns a file, category or language link into an ordinary link, as in
    # `[[:Category:Rivers]]`.
    if not written.startswith(":") and (prefix in namespaces.silent or (is_translation and not node.text)):
        return
    is_elsewhere = is_translation or prefix in namespaces.silent or prefix in namespaces.other
    if node.text:
        shown = "".join(text for text, _ in _pieces(node.text, namespaces))
    elif "{{" in title:
        title = "".join(text for text, _ in _pieces(node.title, namespaces))
        shown = title
    else:
        shown = _MARKUP.sub("", rest if is_elsewhere else title)
    is_article = not is_elsewhere and title.partition("#")[0].strip()
    yield shown, title if is_article else None
