import gzip
import json

import pyoxigraph
import pytest

from kg import read_graph
from kg.errors import InputError

PREFIXES = """@prefix : <e:> .
@prefix obo: <http://purl.obolibrary.org/obo/> .
@prefix oio: <http://www.geneontology.org/formats/oboInOwl#> .
@prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix skos: <http://www.w3.org/2004/02/skos/core#> .
@prefix xl: <http://www.w3.org/2008/05/skos-xl#> .
"""

OBO = r"""format-version: 1.2
import: other.obo
default-namespace: disease

[Term]
id: D:1
name: myocardial infarction ! a comment
! A line of comment.
def: "Death of \"heart\" muscle!" [url:http\://e.org] {source="x"}
comment: An editor's note.
synonym: "heart attack" EXACT []
exact_synonym: "MI" []
synonym: "coronary" []
synonym: "Heart disease" RELATED []
synonym: "infarction" BROAD []
unknown_tag: anything
is_a: D:2 {is_inferred="true"} ! heart disease
is_a: D:9
relationship: located_in A:1 ! myocardium
relationship: located_in D:2 {all_only="true"}

[Term]
id: D:2
name: heart disease
intersection_of: D:3
intersection_of: located_in A:1

[Term]
id: D:3
name: disease

[Term]
id: A:1
name: myocardium\, 2-{[a]b}
namespace: anatomy

[Term]
id: D:4
name: alone

[Term]
id: D:9
name: obsolete attack
is_obsolete: true

[Typedef]
id: located_in
name: located in
xref: RO:1"""

OWL = (
    PREFIXES
    + r"""<e:onto> a owl:Ontology ; owl:imports <other.owl> ; rdfs:label "The ontology" ; :licence :free .
obo:RO_1 a owl:ObjectProperty ; rdfs:label "located in" ; oio:shorthand "located_in" ; rdfs:domain obo:D_3 .
:author a owl:AnnotationProperty .
obo:D_1 a owl:Class ; rdfs:label "myocardial infarction"@en ; obo:IAO_0000115 "Death of \"heart\" muscle!" ;
  rdfs:comment "An editor's note." ; :author :someone ; oio:inSubset :slim ; oio:hasOBONamespace "disease" ;
  oio:hasExactSynonym "heart attack"@en, "MI" ; oio:hasRelatedSynonym "coronary", "Heart disease" ;
  oio:hasBroadSynonym "infarction" ; owl:disjointWith obo:D_4 ;
  rdfs:subClassOf obo:D_2, obo:D_9,
    [ a owl:Restriction ; owl:onProperty obo:RO_1 ; owl:someValuesFrom obo:A_1 ],
    [ a owl:Restriction ; owl:onProperty obo:RO_1 ; owl:allValuesFrom obo:D_2 ],
    [ a owl:Class ; owl:unionOf ( obo:D_3 obo:D_4 ) ] .
[ a owl:Axiom ; owl:annotatedSource obo:D_1 ; owl:annotatedTarget "MI" ;
  rdfs:label "A source" ; :evidence :paper ] .
obo:D_2 a owl:Class ; rdfs:label "heart disease" ; oio:hasOBONamespace "disease" ;
  owl:equivalentClass [ a owl:Class ; owl:intersectionOf
    ( obo:D_3 [ a owl:Restriction ; owl:onProperty obo:RO_1 ; owl:someValuesFrom obo:A_1 ] ) ] .
obo:D_3 a owl:Class ; rdfs:label "disease" ; rdfs:subClassOf owl:Thing ; oio:hasOBONamespace "disease" .
obo:A_1 a owl:Class ; rdfs:label "myocardium, 2-{[a]b}" ; oio:hasOBONamespace "anatomy" .
obo:D_4 a owl:Class ; rdfs:label "alone" ; oio:hasOBONamespace "disease" .
obo:D_9 a owl:Class ; rdfs:label "obsolete attack" ; owl:deprecated true .
"""
)


def converted(suffix):
    quads = pyoxigraph.parse(OWL, pyoxigraph.RdfFormat.TURTLE, base_iri="file:///")
    if suffix in ("nq", "trig"):
        quads = [pyoxigraph.Quad(*quad.triple, pyoxigraph.NamedNode("e:graph")) for quad in quads]
    return pyoxigraph.serialize(quads, format=pyoxigraph.RdfFormat.from_extension(suffix))


def rdf_xml():
    """Its properties need a namespace that ends in a slash."""
    turtle = OWL.replace("<e:>", "<http://e.org/>")
    quads = pyoxigraph.parse(turtle, pyoxigraph.RdfFormat.TURTLE, base_iri="file:///")
    return pyoxigraph.serialize(quads, format=pyoxigraph.RdfFormat.RDF_XML)


FORMS = {"obo": OBO.encode(), "ttl": OWL.encode(), "owl": rdf_xml()} | {
    suffix: converted(suffix) for suffix in ("nt", "nq", "trig", "jsonld")
}


@pytest.mark.parametrize("name", ["a.{}", "a.{}.gz", "no_suffix"])
@pytest.mark.parametrize("suffix", FORMS)
def test_one_ontology_is_one_graph_in_every_syntax(write, suffix, name):
    content = gzip.compress(FORMS[suffix]) if name.endswith(".gz") else FORMS[suffix]
    graph = read_graph(write(name.format(suffix), content))
    assert list(graph.labelled()) == [
        ("D:1", "is_a", "D:2"),
        ("D:1", "located_in", "A:1"),
        ("D:2", "is_a", "D:3"),
        ("D:2", "located_in", "A:1"),
    ]
    assert graph.names == {
        "A:1": ["myocardium, 2-{[a]b}"],
        "D:1": ["myocardial infarction", "MI", "heart attack", "coronary"],
        "D:2": ["heart disease"],
        "D:3": ["disease"],
        "D:4": ["alone"],
    }
    assert graph.entities == sorted(graph.names)
    assert graph.definitions == {"D:1": 'Death of "heart" muscle!'}
    assert (graph.types["A:1"], graph.types["D:1"]) == (["anatomy"], ["disease"])


@pytest.mark.parametrize("suffix", ["obo", "owl"])
def test_broad_synonyms_are_names_when_asked_for(write, suffix):
    graph = read_graph(write(f"a.{suffix}", FORMS[suffix]), alias_relations=["hasBroadSynonym"])
    assert "infarction" in graph.names["D:1"]


def test_an_owl_file_may_hold_turtle(write):
    assert len(read_graph(write("a.owl", OWL))) == 4


def test_skos_gives_hidden_and_xl_labels_and_none_of_its_own_terms(write):
    turtle = """:s a skos:ConceptScheme ; skos:prefLabel "Drugs"@en ; skos:hasTopConcept :b .
:a a skos:Concept ; skos:prefLabel "Aspirin"@en-GB, "阿司匹林"@zh-Hans ; skos:hiddenLabel "Asprin"@en ;
  skos:broader :b ; skos:inScheme :s ; skos:definition "A drug."@en, "一种药"@zh .
:b xl:prefLabel :label ; xl:altLabel [ xl:literalForm "Medicine"@EN ] .
:label a xl:Label ; xl:literalForm "Drug"@en ; :status :approved ."""
    graph = read_graph(write("a.ttl", PREFIXES + turtle))
    assert graph.entities == ["e:a", "e:b"]
    assert graph.names == {"e:a": ["Aspirin", "Asprin"], "e:b": ["Drug", "Medicine"]}
    assert graph.definitions == {"e:a": "A drug."}


def test_individuals_have_types_and_a_list_gives_a_triple_for_each_member(write):
    turtle = ':book a owl:NamedIndividual, :Novel ; :by ( :ann :bo ) ; rdfs:comment "A story." .'
    graph = read_graph(write("a.ttl", PREFIXES + turtle))
    assert graph.tails_of("e:by") == {"e:book": ["e:ann", "e:bo"]}
    assert (graph.types, graph.definitions) == ({"e:book": ["e:Novel"]}, {"e:book": "A story."})


@pytest.mark.parametrize(
    ("language", "harbin"),
    [("zh-cn", "哈尔滨"), ("zh-Hans", "哈尔滨"), ("zh", "哈尔滨"), ("zh_TW", "哈爾濱")],
)
def test_the_asked_language_leads_and_its_other_forms_count(write, language, harbin):
    turtle = """:a rdfs:label "哈尔滨"@zh-Hans, "哈爾濱"@zh-Hant, "Harbin"@en ; :in :b .
:b rdfs:label "黑龙江"@zh, "Amur" ; :in :c . :c rdfs:label "中国"@zh-CN ."""
    names = read_graph(write("a.ttl", PREFIXES + turtle), language=language).names
    assert [names[f"e:{key}"][0] for key in "abc"] == [harbin, "黑龙江", "中国"]
    assert "Harbin" not in names["e:a"]


@pytest.mark.parametrize(("language", "human"), [("zh-cn", ["人类", "人"]), ("zh-Hans", ["人", "人类"])])
def test_a_wikidata_dump_needs_no_suffix_and_follows_the_language(write, language, human):
    def texts(**values):
        return {tag: {"language": tag.replace("_", "-"), "value": value} for tag, value in values.items()}

    claim = {"mainsnak": {"datavalue": {"value": {"entity-type": "item", "id": "Q5"}}}}
    labels = texts(mul="Douglas Adams", zh_hant="亞當斯", zh_min_nan="Tō͘", zh_classical="亞當")
    items = [
        {"type": "item", "id": "Q1", "labels": labels, "claims": {"P31": [claim]}},
        {
            "type": "item",
            "id": "Q5",
            "labels": texts(zh="人类", zh_hans="人"),
            "descriptions": texts(zh="智人"),
        },
    ]
    graph = read_graph(
        write("dump", "[\n" + "".join(f"{json.dumps(item)},\n" for item in items)), language=language
    )
    assert graph.names == {"Q1": ["亞當斯", "Douglas Adams"], "Q5": human}
    assert (graph.types, graph.definitions) == ({"Q1": ["Q5"]}, {"Q5": "智人"})


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.owl", '<?xml version="1.0"?>\n<Ontology xmlns="http://www.w3.org/2002/07/owl#"/>', "is OWL/XML"),
        ("a.owl", "Prefix(:=<e:>)\nOntology()", "functional syntax.*Save the ontology as RDF/XML"),
        ("a.json", '{"@context": "context.jsonld", "@id": "e:a"}', "never fetched"),
        ("a.obo", "[Term]\nname: x\n", r"line 1: this \[Term\] has no id"),
        ("a.obo", "[Term]\nid: a\nsynonym: x\n", "line 3: 'synonym' needs a text in double quotes"),
        ("a.obo", "[Term]\nid: a\nrelationship: x\n", "line 3: 'relationship' needs a relation and an id"),
    ],
)
def test_what_cannot_be_read_is_named(write, name, content, message):
    with pytest.raises(InputError, match=message):
        read_graph(write(name, content))


def test_both_files_of_the_disease_ontology_give_one_graph(data):
    obo = read_graph(data / "en/disease_ontology/DO_cancer_slim.obo.gz")
    owl = read_graph(data / "en/disease_ontology/DO_cancer_slim.owl.gz")
    assert (len(obo.entities), obo.relations, len(obo)) == (729, ["is_a"], 657)  # One of 730 is obsolete.
    assert obo.names["DOID:0001816"] == ["angiosarcoma", "hemangiosarcoma"]
    assert obo.entities == owl.entities
    assert list(obo.labelled()) == list(owl.labelled())
    assert (obo.names, obo.types, obo.definitions) == (owl.names, owl.types, owl.definitions)
