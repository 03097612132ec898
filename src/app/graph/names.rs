//! The vocabularies' usual prefixes. The code knows terms by these, whichever a file declares.

/// Relative IRIs resolve against this wherever the app's folder is, so its hash is the same everywhere.
pub const BASE: &str = "file:///app/";

const SEAMS: &str = "https://w3id.org/seams/";
const OTHERS: [(&str, &str); 8] = [
    ("rdf", "http://www.w3.org/1999/02/22-rdf-syntax-ns#"),
    ("rdfs", "http://www.w3.org/2000/01/rdf-schema#"),
    ("xsd", "http://www.w3.org/2001/XMLSchema#"),
    ("owl", "http://www.w3.org/2002/07/owl#"),
    ("sh", "http://www.w3.org/ns/shacl#"),
    ("hydra", "http://www.w3.org/ns/hydra/core#"),
    ("odrl", "http://www.w3.org/ns/odrl/2/"),
    ("ultra", "urn:ultra:app#"),
];

/// Any other IRI stands in angle brackets.
pub fn compact(iri: &str) -> String {
    let known = OTHERS.iter().find_map(|(prefix, namespace)| Some((*prefix, iri.strip_prefix(namespace)?)));
    let parts = known.or_else(|| iri.strip_prefix(SEAMS)?.split_once('#'));
    parts.map_or_else(|| format!("<{iri}>"), |(prefix, name)| format!("{prefix}:{name}"))
}

pub fn expanded(name: &str) -> String {
    let (prefix, local) = name.split_once(':').expect("the code's own names have a prefix");
    let namespace = OTHERS.iter().find(|(known, _)| *known == prefix);
    namespace.map_or_else(|| format!("{SEAMS}{prefix}#{local}"), |(_, namespace)| format!("{namespace}{local}"))
}

/// Whether a compact name is of a vocabulary that says what an app does.
pub fn is_ours(name: &str) -> bool {
    !["<", "rdf:", "rdfs:", "owl:"].iter().any(|start| name.starts_with(start))
}
