//! The rules of ARCHITECTURE.md that Cargo does not enforce.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use regex::Regex;
use spanwatch_ingest::registry::AGENTS;

const CRATES: [&str; 6] = ["model/src", "ingest/src", "store/src", "report/src", "ui/src", "src"];

struct Source {
    path: PathBuf,
    /// The crate's own module that it is in.
    module: String,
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
        let module = name.split(['/', '.']).next().unwrap().to_owned();
        sources.push(Source { path, module, code: lines.collect::<Vec<_>>().join("\n") });
    }
    sources
}

#[test]
fn imports_run_one_way_among_the_modules_of_each_crate() {
    let import = Regex::new(r"crate::(\w+|\{[^;]*\})").unwrap();
    for folder in CRATES {
        let mut uses: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        for source in sources(folder) {
            let used = uses.entry(source.module.clone()).or_default();
            for found in import.captures_iter(&source.code) {
                used.extend(found[1].split(['{', ',', '}']).map(|name| name.trim().to_owned()));
            }
            used.remove(&source.module);
        }
        // Taking away modules that use none of the rest leaves only those in or above a circle.
        while let Some(lowest) =
            uses.keys().find(|name| uses[*name].iter().all(|used| !uses.contains_key(used)))
        {
            uses.remove(&lowest.clone());
        }
        assert!(uses.is_empty(), "{folder}: {uses:?}");
    }
}

#[test]
fn only_the_registry_imports_an_agent_and_no_transport_a_format() {
    let import = Regex::new(r"\bagents::(\w+)").unwrap();
    for source in sources("ingest/src") {
        for found in import.captures_iter(&source.code) {
            let is_own = source.path.starts_with(Path::new("agents").join(&found[1]));
            assert!(is_own || source.module == "registry", "{:?}", source.path);
        }
        let uses_a_format = source.code.contains("crate::formats");
        assert!(!(source.module == "transport" && uses_a_format), "{:?}", source.path);
    }
}

#[test]
fn no_code_outside_an_agents_folder_compares_with_its_name() {
    for folder in CRATES {
        for source in sources(folder).iter().filter(|source| source.module != "agents") {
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
