"""The namespaces of the model graph, and look-ups in it that give plain strings in a fixed order."""

import re

from rdflib import RDF, RDFS, Graph, Namespace, URIRef
from rdflib.term import Node

SEAM, PROC, DEC, STATE, IFML, COMM = (
    Namespace(f"https://w3id.org/seams/{name}#") for name in ("seam", "proc", "dec", "state", "ifml", "comm")
)
HYDRA = Namespace("http://www.w3.org/ns/hydra/core#")
ODRL = Namespace("http://www.w3.org/ns/odrl/2/")
ULTRA = Namespace("urn:ultra:app#")


def local(iri: object) -> str:
    return re.split("[#/:]", str(iri))[-1]


class Facts(Graph):
    def all(self, subject: Node | None, predicate: URIRef) -> list[Node]:
        return [] if subject is None else sorted(self.objects(subject, predicate), key=str)

    def one(self, subject: Node | None, *path: URIRef) -> Node | None:
        for predicate in path:
            subject = next(iter(self.all(subject, predicate)), None)
        return subject

    def text(self, subject: Node | None, *path: URIRef) -> str:
        found = self.one(subject, *path)
        return "" if found is None else str(found)

    def label(self, subject: Node | None) -> str:
        return self.text(subject, RDFS.label) or local(subject)

    def every(self, kind: URIRef) -> list[Node]:
        return sorted(self.subjects(RDF.type, kind), key=str)
