"""The parts of `read_ontology`: each syntax turns a file into RDF triples, and `hierarchy` gives them their meaning."""
