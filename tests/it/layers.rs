//! The rules of ARCHITECTURE.md that Cargo does not enforce.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use spanwatch_ingest::registry::AGENTS;

const CRATES: [&str; 6] = ["model/src", "ingest/src", "store/src", "report/src", "ui/src", "src"];

struct Source {
    path: PathBuf,
    /// From the crate's root down, and empty for the root.
    module: Vec<String>,
    /// Without comments and tests.
    code: String,
}

fn sources(folder: &str) -> Vec<Source> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
    let mut sources = Vec::new();
    for entry in walkdir::WalkDir::new(&root) {
        let entry = entry.unwrap();
        let path = entry.path().strip_prefix(&root).unwrap().to_owned();
        let name = path.to_str().unwrap();
        if !name.ends_with(".rs") || name.contains("tests") {
            continue;
        }
        let text = std::fs::read_to_string(entry.path()).unwrap();
        let product = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let lines = product.lines().filter(|line| !line.trim_start().starts_with("//"));
        let mut module = Vec::from_iter(name.trim_end_matches(".rs").split('/').map(String::from));
        module.pop_if(|last| matches!(last.as_str(), "mod" | "lib" | "main"));
        sources.push(Source { path, module, code: lines.collect::<Vec<_>>().join("\n") });
    }
    sources
}

impl Source {
    fn is_in(&self, top_module: &str) -> bool {
        self.module.first().is_some_and(|top| top == top_module)
    }

    /// Every path that starts with `crate` or `super`, from the crate's root down.
    fn imports(&self) -> Vec<Vec<String>> {
        static PATH: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"\b((?:crate|super)(?:::\w+)*)(?:::\{([^}]*)\})?").unwrap()
        });
        let mut imports = Vec::new();
        for found in PATH.captures_iter(&self.code) {
            for name in found.get(2).map_or("", |list| list.as_str()).split(',') {
                let mut path = self.module.clone();
                for part in found[1].split("::").chain(name.split_whitespace().take(1)) {
                    match part {
                        "crate" => path.clear(),
                        "super" => drop(path.pop()),
                        _ => path.extend(part.split("::").map(String::from)),
                    }
                }
                imports.push(path);
            }
        }
        imports
    }

    /// Whether `parent` has `name` from this module.
    fn gives(&self, name: &str, parent: &Source) -> bool {
        let own = format!("{}::", self.module.last().unwrap());
        let has_name = |text: &str| words(text).any(|word| word == name);
        for statement in parent.code.split(';') {
            let Some((_, used)) = statement.rsplit_once("use ") else { continue };
            let Some(names) = used.trim_start_matches("self::").strip_prefix(&own) else {
                continue;
            };
            let public = self.code.lines().filter(|line| line.starts_with("pub"));
            let mut declared = public.filter_map(|line| line.split(['(', ':', '=']).next());
            if has_name(names) || (names == "*" && declared.any(has_name)) {
                return true;
            }
        }
        false
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
}

/// The module that a path leads to, through the re-export of its parent if there is one.
fn target<'a>(path: &[String], sources: &'a [Source]) -> &'a [String] {
    let above = sources.iter().filter(|source| path.starts_with(&source.module));
    let parent = above.max_by_key(|source| (source.module.len(), source.code.len())).unwrap();
    let Some(name) = path.get(parent.module.len()) else { return &parent.module };
    let is_child = |source: &Source| {
        source.module.split_last().is_some_and(|(_, above)| above == parent.module)
    };
    let child = sources.iter().find(|source| is_child(source) && source.gives(name, parent));
    &child.unwrap_or(parent).module
}

/// For each module, the siblings that it or any module inside it imports.
fn imports_among_siblings(sources: &[Source]) -> BTreeMap<String, BTreeSet<String>> {
    let mut uses: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for source in sources {
        for path in source.imports() {
            let (from, to) = (&source.module, target(&path, sources));
            if let Some(fork) = from.iter().zip(to).position(|(own, other)| own != other) {
                uses.entry(from[..=fork].join("/")).or_default().insert(to[..=fork].join("/"));
            }
        }
    }
    uses
}

/// Takes away the modules that use none of the rest, or that none of the rest use.
fn keep_circles(uses: &mut BTreeMap<String, BTreeSet<String>>) {
    while let Some(outside) = uses.keys().find(|name| {
        uses[*name].iter().all(|used| !uses.contains_key(used))
            || uses.values().all(|used| !used.contains(*name))
    }) {
        uses.remove(&outside.clone());
    }
}

#[test]
fn imports_run_one_way_among_the_modules_of_each_folder() {
    let mut circles = BTreeMap::new();
    for folder in CRATES {
        let mut uses = imports_among_siblings(&sources(folder));
        keep_circles(&mut uses);
        if !uses.is_empty() {
            circles.insert(folder, uses);
        }
    }
    assert!(circles.is_empty(), "{circles:?}");
}

#[test]
fn only_the_registry_imports_an_agent_and_no_transport_a_format() {
    let import = Regex::new(r"\bagents::(\w+)").unwrap();
    for source in sources("ingest/src") {
        for found in import.captures_iter(&source.code) {
            let is_own = source.path.starts_with(Path::new("agents").join(&found[1]));
            assert!(is_own || source.is_in("registry"), "{:?}", source.path);
        }
        let uses_a_format = source.code.contains("crate::formats");
        assert!(!(source.is_in("transport") && uses_a_format), "{:?}", source.path);
    }
}

#[test]
fn no_code_outside_an_agents_folder_compares_with_its_name() {
    for folder in CRATES {
        for source in sources(folder).iter().filter(|source| !source.is_in("agents")) {
            for agent in AGENTS {
                let name = regex::escape(agent.name());
                let comparison =
                    Regex::new(&format!(r#"[=!]= "{name}"|"{name}" (=>|\|)"#)).unwrap();
                assert!(!comparison.is_match(&source.code), "{:?}: {name}", source.path);
            }
        }
    }
}

#[test]
fn the_model_touches_no_file_socket_or_clock() {
    for source in sources("model/src") {
        for forbidden in ["std::fs", "std::net", "std::env", "::now()"] {
            assert!(!source.code.contains(forbidden), "{:?}: {forbidden}", source.path);
        }
    }
}
