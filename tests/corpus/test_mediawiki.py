import sys
from xml.sax.saxutils import escape

import pytest

from ernie_kit import InputError, link, prepare
from ernie_kit.config import CorpusConfig
from ernie_kit.corpus.readers import read_documents, read_redirects

WIKITEXT = """{{Infobox|a=[[Hidden]]}}'''Boston''' has [[river]]s<ref>[[Cited]]</ref>
&amp; a [[Hub#Old|''big'' hub]].
[[Datei:a.png|thumb|[[Caption]]]][[Category:Cities]][[de:Boston]]<!-- note -->
== History ==
See [http://example.org this] -{zh-hans:计算机;zh-hant:電腦}-"""
DUMP = f"""<?xml version="1.0"?>
<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/">
<siteinfo><namespaces><namespace key="0" /><namespace key="6">Datei</namespace></namespaces></siteinfo>
<page><title>Boston</title><ns>0</ns><revision><text>{escape(WIKITEXT)}</text></revision></page>
<page><title>Hub</title><ns>0</ns><redirect title="Boston" />
<revision><text>#REDIRECT</text></revision></page>
<page><title>Talk:Boston</title><ns>1</ns><revision><text>Chat</text></revision></page>
</mediawiki>"""


def test_articles_are_prose_with_their_links(write):
    file = write("dump.xml", DUMP)
    [article] = read_documents(file)
    assert " ".join(article.text.split()) == "Boston Boston has rivers & a big hub. History See this 计算机"
    assert [(article.text[a:b], title) for a, b, title in article.links] == [
        ("rivers", "river"),
        ("big hub", "Hub#Old"),
    ]
    assert list(read_redirects(file, CorpusConfig())) == [("Hub", "Boston")]


def read(write, wikitext):
    [article] = read_documents(write("dump.xml", DUMP.replace(escape(WIKITEXT), escape(wikitext))))
    return " ".join(article.text.split()[1:]), [title for _, _, title in article.links]


@pytest.mark.parametrize(
    ("wikitext", "shown"),
    [
        ("a-{H|zh-cn:博客;zh-tw:部落格;}--{T|zh-cn:标题;zh-tw:標題}--{-|zh-cn:甲}-b", "ab"),
        (
            "-{zh-tw:雷射;zh-cn:激光}- -{ zh-hans : 内存; zh-hant : 記憶體 }- -{A|zh-hk:甲;zh-tw:乙}-",
            "激光 内存 甲",
        ),
        ("-{R|a; b}- -{激光=>zh-tw:雷射}- -{干}-", "a; b 激光 干"),
        ("-{zh-cn:{{lang|en|A&amp;B}}-{干}-;zh-tw:乙}-", "A&B干"),
        ('a\n::{| class="wikitable"\n|-\n| x || y\n|}\nb', "a b"),
        ('a<mapframe>{"type":"x"}</mapframe><includeonly>x</includeonly><hiero>A1</hiero>b', "ab"),
        ("{{convert|53|km2}}, {{Convert|7|-|8|C|F}}, {{cvt|5|ft|6|in|m}}", "53 km2, 7–8 °C, 5 ft 6 in"),
        ("{{convert|323|mm|0|abbr=on}} {{formatnum:1200}} {{frac|1|2}}", "323 mm 1200 1/2"),
        ("{{lang|en|Harbin}} {{lang-ru|Харбин}} {{nowrap|1=a = {{small|b}}}}", "Harbin Харбин a = b"),
        ("{{link-en|哈尔滨|Harbin}} {{tsl|en|Harbin|哈市}} {{citation needed|date=May}}", "哈尔滨 哈市"),
        ("{{as of|2010|5}}, a{{ndash}}b{{convert}}", "As of May 2010, a–b"),
    ],
)
def test_only_what_a_reader_sees_is_kept(write, wikitext, shown):
    assert read(write, wikitext) == (shown, [])


def test_titles_are_normalised_and_only_articles_are_linked(write):
    articles = "[[AT&amp;T]] [[Caf%C3%A9]] [[:Paris]] {{nowrap|[[Star Trek: Voyager]]}} [[tv: show]]"
    others = "[[:Category:Foo|foo]] [[:fr:Paris|bar]] [[wikt:word]] [[WP:NPOV|npov]] [[#Top|up]] [[fr:Paris]]"
    text, titles = read(write, f"{articles} {others}")
    assert text == "AT&T Café Paris Star Trek: Voyager tv: show foo bar word npov up"
    assert titles == ["AT&T", "Café", "Paris", "Star Trek: Voyager", "tv: show"]


def test_a_link_resolves_through_a_redirect(write):
    [article] = link(write("dump.xml", DUMP), names=write("names.tsv", "Q100\tBoston\n"))
    assert ("big hub", "Q100") in [(article.text[m.start : m.end], m.entity) for m in article.mentions]


def test_a_dump_that_was_cut_short_and_other_xml_are_refused(write):
    for content, message in ((DUMP[:-60], "not a whole MediaWiki dump"), ("<rss/>", r"cannot be \.xml")):
        with pytest.raises(InputError, match=message):
            list(read_documents(write("a.xml", content)))


def test_a_real_dump(data):
    file = data / "en/dumps/enwiki-sample.xml.bz2"
    articles = list(read_documents(file))
    assert len(articles) > 100 and len(dict(read_redirects(file, CorpusConfig()))) >= 99
    text = "".join(article.text for article in articles)
    assert sum(map(text.count, ("[[", "{{", "<ref"))) < len(text) / 100_000


def test_a_dump_asks_for_the_wiki_extra_before_any_file_is_prepared(write, tmp_path, base, monkeypatch):
    monkeypatch.setitem(sys.modules, "mwparserfromhell", None)
    text = write("corpus/a.txt", "the river\n")
    dump = write("corpus/b.xml", DUMP)
    advice = r'needs the package mwparserfromhell.*pip install "\.\[wiki\]"'
    with pytest.raises(InputError, match=rf"b\.xml {advice}"):
        prepare(tmp_path / "corpus", tmp_path / "store", base=base)
    assert not (tmp_path / "store").exists()
    with pytest.raises(InputError, match=advice):
        list(read_documents(dump))
    assert prepare(text, tmp_path / "store", base=base).coverage.documents == 1
