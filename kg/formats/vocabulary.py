"""What the terms of RDF, OWL, SKOS and OBO mean for a graph."""

from kg.formats.labels import NameKind

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
RDFS = "http://www.w3.org/2000/01/rdf-schema#"
OWL = "http://www.w3.org/2002/07/owl#"
SKOS = "http://www.w3.org/2004/02/skos/core#"
SKOS_XL = "http://www.w3.org/2008/05/skos-xl#"
OBO = "http://www.geneontology.org/formats/oboInOwl#"
SWRL = "http://www.w3.org/2003/11/swrl#"
XSD = "http://www.w3.org/2001/XMLSchema#"

SCHEMAS = (RDF, RDFS, OWL, SKOS, SKOS_XL, OBO, SWRL, XSD)
"""The terms of these namespaces describe an ontology, and are never its entities."""

TYPE = RDF + "type"
SUBCLASS = RDFS + "subClassOf"
EQUIVALENT = OWL + "equivalentClass"
DEPRECATED = OWL + "deprecated"
COMMENT = RDFS + "comment"
NAMESPACE = OBO + "hasOBONamespace"
IS_A = "is_a"

NAMES = {
    RDFS + "label": NameKind.LABEL,
    SKOS + "prefLabel": NameKind.LABEL,
    SKOS_XL + "prefLabel": NameKind.LABEL,
    "http://schema.org/name": NameKind.LABEL,
    "https://schema.org/name": NameKind.LABEL,
    "http://xmlns.com/foaf/0.1/name": NameKind.LABEL,
    SKOS + "altLabel": NameKind.ALIAS,
    SKOS + "hiddenLabel": NameKind.ALIAS,
    SKOS_XL + "altLabel": NameKind.ALIAS,
    SKOS_XL + "hiddenLabel": NameKind.ALIAS,
    "http://schema.org/alternateName": NameKind.ALIAS,
    "https://schema.org/alternateName": NameKind.ALIAS,
    "IAO:0000118": NameKind.ALIAS,  # "alternative label"
    OBO + "hasExactSynonym": NameKind.ALIAS,
    OBO + "hasNarrowSynonym": NameKind.INEXACT,
    OBO + "hasRelatedSynonym": NameKind.INEXACT,
    OBO + "hasSynonym": NameKind.INEXACT,
}
"""A broad synonym is not here. It names something wider than the entity, so a link on it would be wrong."""

DEFINITIONS = {
    "IAO:0000115": NameKind.LABEL,  # "definition"
    SKOS + "definition": NameKind.LABEL,
    "http://schema.org/description": NameKind.ALIAS,
    "https://schema.org/description": NameKind.ALIAS,
    "http://purl.org/dc/terms/description": NameKind.ALIAS,
    "http://purl.org/dc/elements/1.1/description": NameKind.ALIAS,
}
"""A true definition comes before a description, as a label comes before an alias."""

TEXT_OF_NODE = {SKOS_XL + "literalForm", RDF + "value"}
"""A label or a definition may be a node instead of a text. One of these relations then gives its text."""

SHORT_IDS = {OBO + "id", OBO + "shorthand"}
"""These give the id that a term has in the ontology's OBO file."""

ENTITY_CLASSES = {
    OWL + "Class",
    OWL + "NamedIndividual",
    OWL + "Thing",
    RDFS + "Class",
    RDFS + "Resource",
    SKOS + "Concept",
}
"""The members of these classes are entities.

The members of a schema's other classes, such as properties, axioms and schemes, are not entities.
"""

HIERARCHY = {
    SKOS + name for name in ("broader", "narrower", "related", "broaderTransitive", "narrowerTransitive")
}
FACTS = {
    TYPE,
    SUBCLASS,
    EQUIVALENT,
    OWL + "sameAs",
    RDFS + "seeAlso",
    *HIERARCHY,
    *(SKOS + name for name in ("exactMatch", "closeMatch", "broadMatch", "narrowMatch", "relatedMatch")),
}
"""The relations of the schemas that join two entities."""

ABOUT_PROPERTIES = {RDFS + "domain", RDFS + "range", RDFS + "subPropertyOf", OWL + "inverseOf"}
"""The head of one of these is a property."""

EXPRESSION_PARTS = {
    RDF + "first": "first",
    RDF + "rest": "rest",
    OWL + "intersectionOf": "intersection",
    OWL + "onProperty": "property",
    OWL + "someValuesFrom": "value",
    OWL + "hasValue": "value",
}
"""The parts of lists, and of the class expressions that hold for every member of a class."""
