"""One small ontology, written out in each syntax with plain string formatting."""

import json
from dataclasses import dataclass, field
from xml.sax.saxutils import escape

import pyoxigraph

from hastcw.formats.ontology import read_ontology

NS = "http://purl.obolibrary.org/obo/T_"
PREFIXES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "owl": "http://www.w3.org/2002/07/owl#",
    "skos": "http://www.w3.org/2004/02/skos/core#",
    "": NS,
}


@dataclass
class Term:
    id: str
    name: str
    parents: list[str] = field(default_factory=list)
    genera: list[str] = field(default_factory=list)  # it is equivalent to: these and (near some itself)
    obsolete: bool = False


def read(folder, text, name="ontology.owl", **options):
    """Save the text, under a name that does not give its syntax away, and read it."""
    (path := folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_ontology(path, **options)


def edges(graph):
    return {
        (child.removeprefix(NS), parent.removeprefix(NS))
        for child, parents in graph.parents.items()
        for parent in parents
        if not graph.retired.keys() & {child, parent}
    }


def names(graph):
    return {id_.removeprefix(NS): name for id_, name in graph.names.items() if id_ not in graph.retired}


def as_turtle(body):
    return "".join(f"@prefix {name}: <{iri}> .\n" for name, iri in PREFIXES.items()) + body + "\n"


def as_rdf_xml(body, attributes="", prolog=""):
    namespaces = "".join(f' xmlns:{name}="{iri}"' for name, iri in PREFIXES.items() if name)
    return f'<?xml version="1.0"?>\n{prolog}<rdf:RDF{namespaces} {attributes}>\n{body}</rdf:RDF>\n'


def as_owl_xml(body, attributes=""):
    return f'<Ontology xmlns="{PREFIXES["owl"]}" {attributes}>\n<Prefix name="" IRI="{NS}"/>\n{body}</Ontology>\n'


def as_functional(body):
    return "".join(f"Prefix({name}:=<{iri}>)\n" for name, iri in PREFIXES.items()) + f"Ontology(<{NS}>\n{body}\n)\n"


def as_manchester(body):
    return "".join(f"Prefix: {name}: <{iri}>\n" for name, iri in PREFIXES.items()) + f"Ontology: <{NS}>\n{body}\n"


def _quoted(text):
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def rdf_xml(terms):
    body = ""
    for t in terms:
        body += f'<owl:Class rdf:about="{NS}{t.id}"><rdfs:label>{escape(t.name)}</rdfs:label>\n'
        body += "".join(f'<rdfs:subClassOf rdf:resource="{NS}{parent}"/>\n' for parent in t.parents)
        if t.genera:
            body += '<owl:equivalentClass><owl:Class><owl:intersectionOf rdf:parseType="Collection">'
            body += "".join(f'<rdf:Description rdf:about="{NS}{genus}"/>' for genus in t.genera)
            body += f'<owl:Restriction><owl:onProperty rdf:resource="{NS}near"/>'
            body += f'<owl:someValuesFrom rdf:resource="{NS}{t.id}"/></owl:Restriction>'
            body += "</owl:intersectionOf></owl:Class></owl:equivalentClass>\n"
        body += "<owl:deprecated>true</owl:deprecated>" * t.obsolete + "</owl:Class>\n"
    return as_rdf_xml(body)


def turtle(terms):
    body = ""
    for t in terms:
        body += f":{t.id} a owl:Class ; rdfs:label {_quoted(t.name)}"
        body += "".join(f" ; rdfs:subClassOf :{parent}" for parent in t.parents)
        if t.genera:
            some = f"[ a owl:Restriction ; owl:onProperty :near ; owl:someValuesFrom :{t.id} ]"
            body += f" ; owl:equivalentClass [ owl:intersectionOf ( :{' :'.join(t.genera)} {some} ) ]"
        body += " ; owl:deprecated true" * t.obsolete + " .\n"
    return as_turtle(body)


def n_triples(terms):
    quads = pyoxigraph.parse(turtle(terms), pyoxigraph.RdfFormat.TURTLE)
    return pyoxigraph.serialize(quads, format=pyoxigraph.RdfFormat.N_TRIPLES).decode()


def json_ld(terms):
    nodes = []
    for t in terms:
        node = {"@id": NS + t.id, "@type": "owl:Class", "rdfs:label": t.name, "owl:deprecated": t.obsolete}
        node["rdfs:subClassOf"] = [{"@id": NS + parent} for parent in t.parents]
        if t.genera:
            members = [*({"@id": NS + genus} for genus in t.genera), {"owl:someValuesFrom": {"@id": NS + t.id}}]
            node["owl:equivalentClass"] = {"owl:intersectionOf": {"@list": members}}
        nodes.append(node)
    return json.dumps({"@context": {name: iri for name, iri in PREFIXES.items() if name}, "@graph": nodes})


def owl_xml(terms):
    def named(*ids):
        return "".join(f'<Class abbreviatedIRI=":{id_}"/>' for id_ in ids)

    def annotation(relation, id_, text):
        about = f'<AnnotationProperty abbreviatedIRI="{relation}"/><IRI>{NS}{id_}</IRI>'
        return f"<AnnotationAssertion>{about}<Literal>{escape(text)}</Literal></AnnotationAssertion>\n"

    body = ""
    for t in terms:
        body += f"<Declaration>{named(t.id)}</Declaration>\n" + annotation("rdfs:label", t.id, t.name)
        body += "".join(f"<SubClassOf>{named(t.id, parent)}</SubClassOf>\n" for parent in t.parents)
        if t.genera:
            some = f'<ObjectSomeValuesFrom><ObjectProperty IRI="{NS}near"/>{named(t.id)}</ObjectSomeValuesFrom>'
            intersection = f"<ObjectIntersectionOf>{named(*t.genera)}{some}</ObjectIntersectionOf>"
            body += f"<EquivalentClasses>{named(t.id)}{intersection}</EquivalentClasses>\n"
        body += annotation("owl:deprecated", t.id, "true") * t.obsolete
    return as_owl_xml(body)


def functional(terms):
    body = ""
    for t in terms:
        body += f"Declaration(Class(:{t.id}))\nAnnotationAssertion(rdfs:label :{t.id} {_quoted(t.name)})\n"
        body += "".join(f"SubClassOf(:{t.id} :{parent})\n" for parent in t.parents)
        if t.genera:
            members = f":{' :'.join(t.genera)} ObjectSomeValuesFrom(:near :{t.id})"
            body += f"EquivalentClasses(:{t.id} ObjectIntersectionOf({members}))\n"
        body += f'AnnotationAssertion(owl:deprecated :{t.id} "true"^^xsd:boolean)\n' * t.obsolete
    return as_functional(body)


def manchester(terms):
    body = "ObjectProperty: :near\n"
    for t in terms:
        body += f"Class: :{t.id}\n  Annotations: rdfs:label {_quoted(t.name)}{', owl:deprecated true' * t.obsolete}\n"
        body += "".join(f"  SubClassOf: :{parent}\n" for parent in t.parents)
        if t.genera:
            body += f"  EquivalentTo: :{' and :'.join(t.genera)} and (:near some :{t.id})\n"
    return as_manchester(body)


def obo(terms):
    text = "format-version: 1.2\nontology: t\n"
    for t in terms:
        name = "".join("\\" + letter if letter in "\\!{" else letter for letter in t.name)
        text += f"\n[Term]\nid: T:{t.id}\nname: {name}\n"
        text += "".join(f"is_a: T:{parent} ! a parent\n" for parent in t.parents)
        text += "".join(f"intersection_of: T:{genus}\n" for genus in t.genera)
        text += f"intersection_of: T:near T:{t.id}\n" * bool(t.genera) + "is_obsolete: true\n" * t.obsolete
    return text


def obo_graphs(terms):
    graph = {
        "nodes": [{"id": NS + t.id, "lbl": t.name, "type": "CLASS", "meta": {"deprecated": t.obsolete}} for t in terms],
        "edges": [{"sub": NS + t.id, "pred": "is_a", "obj": NS + parent} for t in terms for parent in t.parents],
        "logicalDefinitionAxioms": [
            {
                "definedClassId": NS + t.id,
                "genusIds": [NS + genus for genus in t.genera],
                "restrictions": [{"propertyId": NS + "near", "fillerId": NS + t.id}],
            }
            for t in terms
            if t.genera
        ],
    }
    return json.dumps({"graphs": [graph]})


def skos(terms):
    body = ""
    for t in terms:
        body += f":{t.id} a skos:Concept ; skos:prefLabel {_quoted(t.name)}{' ; owl:deprecated true' * t.obsolete} .\n"
        body += "".join(f":{t.id} skos:broader :{parent} .\n" for parent in t.parents)
        body += "".join(f":{genus} skos:narrower :{t.id} .\n" for genus in t.genera)
    return as_turtle(body)


WRITERS = [rdf_xml, owl_xml, turtle, n_triples, json_ld, functional, manchester, obo, obo_graphs, skos]
FRUIT = [
    Term("fuji", "Fuji", ["apple"]),
    Term("apple", "Äpfel & <co>", ["fruit"], ["pome"]),
    Term("quince", "quince", ["fruit"], obsolete=True),
    Term("pome", "pome", ["fruit"]),
    Term("fruit", "fruit"),
]
FRUIT_EDGES = {("fuji", "apple"), ("apple", "fruit"), ("apple", "pome"), ("pome", "fruit")}
