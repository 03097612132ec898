//! Which folder may import what, and that no files import each other in a circle. docs/architecture.md gives the reasons.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use regex::Regex;

use crate::support::repository;

/// Each may import only those before it.
const FOLDERS: [&str; 17] = [
    "text",
    "plan",
    "compiler",
    "engine",
    "system",
    "project",
    "workspace",
    "tools",
    "models",
    "agents",
    "journal",
    "runner",
    "cluster",
    "service",
    "app",
    "interface",
    "properties",
];
/// With all that each may import.
const PURE: [(&str, &[&str]); 4] =
    [("text", &[]), ("plan", &[]), ("compiler", &["text", "plan"]), ("engine", &["plan"])];
const IMPURE: [&str; 9] =
    ["tokio", "std::fs", "std::env", "std::net", "std::process", "std::thread", "std::{", "fastrand", "println!"];

/// The code of each file, by its module's path.
fn sources() -> BTreeMap<String, String> {
    let paths = ignore::Walk::new(repository("src")).map(|entry| entry.unwrap().into_path());
    let read = |path: std::path::PathBuf| {
        let name = path.strip_prefix(repository("src")).unwrap().to_str()?.strip_suffix(".rs")?;
        Some((name.trim_end_matches("/mod").replace('/', "::"), fs::read_to_string(&path).unwrap()))
    };
    paths.filter_map(read).filter(|(module, _)| !["build", "lib", "main"].contains(&module.as_str())).collect()
}

fn folder_of(module: &str) -> &str {
    module.split("::").next().unwrap()
}

#[test]
fn the_list_has_every_folder_and_no_other() {
    let sources = sources();
    assert_eq!(sources.keys().map(|module| folder_of(module)).collect::<BTreeSet<_>>(), FOLDERS.into());
}

#[test]
fn each_folder_imports_only_those_before_it() {
    for (module, code) in sources() {
        let folder = folder_of(&module);
        let pure = PURE.iter().find(|(name, _)| *name == folder);
        let allowed = pure.map_or(&FOLDERS[..FOLDERS.iter().position(|it| *it == folder).unwrap()], |row| row.1);
        for rest in code.split("crate::").skip(1) {
            let imported = rest.split(|letter: char| !letter.is_alphabetic()).next().unwrap();
            assert!(imported == folder || allowed.contains(&imported), "{module} imports {imported:?}");
        }
        for impure in IMPURE.iter().filter(|_| pure.is_some()) {
            assert!(!code.contains(impure), "{module} is pure, and has {impure}");
        }
        assert!(folder == "interface" || !code.contains("println!"), "{module} prints");
    }
}

#[test]
fn only_the_service_and_a_clusters_driver_start_an_invocation() {
    let starters: BTreeSet<String> =
        sources().into_iter().filter(|(_, code)| code.contains("Invocation::new(")).map(|(module, _)| module).collect();
    let folders: BTreeSet<&str> =
        starters.iter().map(|module| folder_of(module)).filter(|it| *it != "properties").collect();
    assert_eq!(folders, ["cluster", "service"].into());
}

#[test]
fn no_files_use_each_other_in_a_circle() {
    let uses = Modules::new(sources()).uses();
    assert!(uses["runner::step"].contains("journal::writer") && uses["engine"].contains("engine::steps"));
    assert_eq!(circles(uses), BTreeMap::new());
}

#[test]
fn a_circle_is_found_through_an_export_a_path_or_a_method() {
    let circle = |of_a: &str, of_b: &str| {
        let files = [("f", "pub use a::A;\n"), ("f::a", of_a), ("f::b", of_b)];
        circles(Modules::new(files.map(|(name, code)| (name.to_owned(), code.to_owned())).into()).uses()).len()
    };
    assert_eq!(circle("pub struct A;\n", "use super::{A, a};\npub fn go(_: A) {}\n"), 0);
    assert_eq!(
        circle("use super::b;\npub struct A;\nfn f() { b::go() }\n", "use crate::f::A;\npub fn go(_: A) {}\n"),
        2
    );
    let with_method = "use super::A;\nimpl A {\n    pub fn go(&self) {}\n}\n";
    assert_eq!(circle("pub struct A;\nimpl A {\n    fn f(&self) { self.go() }\n}\n", with_method), 2);
}

type Uses = BTreeMap<String, BTreeSet<String>>;

/// What is left once each file is taken away that no other uses, or that uses no other.
fn circles(mut uses: Uses) -> Uses {
    loop {
        let used: BTreeSet<String> = uses.values().flatten().cloned().collect();
        let inner: BTreeSet<String> =
            used.into_iter().filter(|it| uses.get(it).is_some_and(|it| !it.is_empty())).collect();
        if inner.len() == uses.len() {
            return uses;
        }
        uses.retain(|module, _| inner.contains(module));
        for used in uses.values_mut() {
            used.retain(|module| inner.contains(module));
        }
    }
}

struct Modules(BTreeMap<String, Module>);

struct Module {
    /// Without its imports, comments and tests.
    body: String,
    items: BTreeSet<String>,
    /// The path of each, by its name.
    imports: BTreeMap<String, String>,
    /// Each `impl` block's type, with its methods and those that it calls on `self`.
    methods: Vec<(String, BTreeSet<String>, BTreeSet<String>)>,
}

impl Modules {
    fn new(sources: BTreeMap<String, String>) -> Self {
        let [import, comment, item, block, method, call] = [
            r"(?m)^(?:pub\S* )?use ([\w:]*)(?:\{([^;]*)\})?( as \w+)?;",
            r"(?m)^\s*//.*",
            r"(?m)^(?:pub\S* )?(?:async )?(?:struct|enum|trait|fn|const|static|type) (\w+)",
            r"(?ms)^impl(?:<[^>]*>)? (\w+)(?:<[^>]*>)? \{$(.*?)^\}",
            r"(?m)^    pub\S* (?:async )?fn (\w+)",
            r"(?:\bself\s*\.|Self::)(\w+)\(",
        ]
        .map(|pattern| Regex::new(pattern).unwrap());
        let names = |pattern: &Regex, text: &str| pattern.captures_iter(text).map(|it| it[1].to_owned()).collect();
        let read = |code: &str| {
            let code = comment.replace_all(code.split("#[cfg(test)]\nmod tests").next().unwrap(), "");
            let mut imports = BTreeMap::new();
            for found in import.captures_iter(&code) {
                for last in found.get(2).map_or("", |it| it.as_str()).split(',') {
                    let whole = format!("{}{}{}", &found[1], last.trim(), found.get(3).map_or("", |it| it.as_str()));
                    let whole = whole.trim_end_matches("::self");
                    let name = whole.rsplit([':', ' ']).next().unwrap();
                    imports.insert(name.to_owned(), whole.split(' ').next().unwrap().to_owned());
                }
            }
            let methods =
                block.captures_iter(&code).map(|it| (it[1].to_owned(), names(&method, &it[2]), names(&call, &it[2])));
            Module {
                body: import.replace_all(&code, "").into(),
                items: names(&item, &code),
                imports,
                methods: methods.collect(),
            }
        };
        Self(sources.iter().map(|(name, code)| (name.clone(), read(code))).collect())
    }

    /// The file that defines what a path means in a module. To export a name isn't to use it.
    fn home<'a>(&'a self, module: &str, path: &str) -> Option<&'a str> {
        let (first, rest) = path.split_once("::").unwrap_or((path, ""));
        let child = format!("{module}::{first}").trim_start_matches(':').to_owned();
        match (first, self.0.get_key_value(module)) {
            ("crate", _) => self.home("", rest),
            ("self", _) => self.home(module, rest),
            ("super", _) => self.home(module.rsplit_once("::").map_or("", |it| it.0), rest),
            _ if !rest.is_empty() && self.0.contains_key(&child) => self.home(&child, rest),
            (_, Some((name, own))) if own.items.contains(first) => Some(name),
            (_, Some((_, own))) => {
                let imported =
                    own.imports.get(first).filter(|it| it.split("::").next() != Some(first) || rest.is_empty())?;
                (imported != first).then(|| self.home(module, format!("{imported}::{rest}").trim_end_matches(':')))?
            }
            _ => None,
        }
    }

    fn uses(&self) -> Uses {
        let path = Regex::new(r"[^\w.:](\w+(?:::\w+)*)").unwrap();
        let uses_of = |name: &str, module: &Module| {
            let paths: BTreeSet<&str> =
                path.captures_iter(&module.body).map(|it| it.get(1).unwrap().as_str()).collect();
            let mut used: BTreeSet<&str> = paths.into_iter().filter_map(|path| self.home(name, path)).collect();
            for (owner, _, calls) in &module.methods {
                for (other, theirs) in self.0.iter().filter(|(other, _)| folder_of(other) == folder_of(name)) {
                    let is_same_type = || self.home(other, owner) == self.home(name, owner);
                    if theirs.methods.iter().any(|it| it.0 == *owner && !it.1.is_disjoint(calls) && is_same_type()) {
                        used.insert(other);
                    }
                }
            }
            used.into_iter().filter(|it| *it != name).map(str::to_owned).collect()
        };
        self.0.iter().map(|(name, module)| (name.clone(), uses_of(name, module))).collect()
    }
}
