from xml.sax.saxutils import escape

import pytest

from ernie_kit import InputError, link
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
