//! A reading travels one way: no module uses one that comes after it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

const LIBRARY: [&str; 12] = [
    "model", "formats", "series", "gate", "engine", "query", "sync", "link", "feed", "present",
    "chart", "demo",
];

fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(path)
}

fn files_in(path: &Path) -> Vec<PathBuf> {
    match std::fs::read_dir(path) {
        Ok(entries) => entries
            .flat_map(|entry| files_in(&entry.unwrap().path()))
            .collect(),
        Err(_) => vec![path.with_extension("rs")],
    }
}

/// The first name after each `prefix` in the code of a file.
fn names_after(file: &Path, prefix: &str) -> BTreeSet<String> {
    let text = std::fs::read_to_string(file).unwrap();
    let code = text
        .lines()
        .filter(|line| !line.trim_start().starts_with("//"));
    let rests = code.flat_map(|line| line.split(prefix).skip(1));
    rests
        .map(|rest| {
            rest.chars()
                .take_while(|c| c.is_alphanumeric() || *c == '_')
                .collect()
        })
        .collect()
}

#[test]
fn each_module_of_the_library_uses_only_those_before_it() {
    for (position, module) in LIBRARY.iter().enumerate() {
        for file in files_in(&source(module)) {
            for used in names_after(&file, "crate::") {
                let is_earlier = LIBRARY[..=position].contains(&&used[..]) || used == "refuse";
                assert!(is_earlier, "{} uses {used}", file.display());
            }
        }
    }
}

#[test]
fn words_and_pixels_come_from_queries_alone() {
    for file in ["present", "chart", "web/views"]
        .iter()
        .flat_map(|module| files_in(&source(module)))
    {
        let used: BTreeSet<_> = ["crate::", "freshgate::"]
            .iter()
            .flat_map(|root| names_after(&file, root))
            .collect();
        for hidden in ["series", "gate", "engine"] {
            assert!(!used.contains(hidden), "{} uses {hidden}", file.display());
        }
    }
}

#[test]
fn the_browser_binary_has_no_import_cycle() {
    let mut imports = BTreeMap::new();
    for file in files_in(&source("web")) {
        let siblings = names_after(&file, "super::").into_iter().map(|name| {
            let sibling = file.with_file_name(name).with_extension("rs");
            if sibling.exists() {
                sibling
            } else {
                file.with_file_name("mod.rs")
            }
        });
        let modules = names_after(&file, "crate::")
            .into_iter()
            .flat_map(|name| files_in(&source("web").join(name)));
        let children = files_in(file.parent().unwrap())
            .into_iter()
            .filter(|other| file.ends_with("mod.rs") && *other != file);
        let used: BTreeSet<_> = siblings.chain(modules).chain(children).collect();
        imports.insert(file, used);
    }
    assert!(imports.len() > 25 && imports.values().map(BTreeSet::len).sum::<usize>() > 100);
    while let Some(leaf) = imports
        .keys()
        .find(|file| {
            imports[*file]
                .iter()
                .all(|used| !imports.contains_key(used))
        })
        .cloned()
    {
        imports.remove(&leaf);
    }
    assert!(
        imports.is_empty(),
        "these are in a cycle, or use one: {:?}",
        imports.keys()
    );
}

#[test]
fn every_module_opens_with_its_contract() {
    for file in files_in(&source("")) {
        assert!(
            std::fs::read_to_string(&file).unwrap().starts_with("//! "),
            "{}",
            file.display()
        );
    }
}
