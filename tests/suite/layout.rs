//! The library is in layers: each folder uses only those above it in the table in lib.rs.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

const LIBRARY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/bins/lib");

/// The folders, from the top of the table down.
fn layers() -> Vec<&'static str> {
    let name_in_row = |line: &'static str| line.strip_prefix("//! | [`")?.split('`').next();
    include_str!("../../bins/lib/lib.rs")
        .lines()
        .filter_map(name_in_row)
        .collect()
}

fn entries(dir: &Path) -> Vec<PathBuf> {
    fs::read_dir(dir)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect()
}

fn rust_files(dir: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for path in entries(dir) {
        if path.is_dir() {
            files.extend(rust_files(&path));
        } else if path.extension() == Some("rs".as_ref()) {
            files.push(path);
        }
    }
    files
}

/// The names that a source takes from the root of the crate, which is `depth` modules above it.
fn names_from_root(source: &str, depth: usize) -> BTreeSet<String> {
    let comment = Regex::new(r"(?m)^\s*//.*$").unwrap();
    let root = Regex::new(&format!(r"\bcrate::|(super::){{{depth},}}")).unwrap();
    let code = comment.replace_all(source, "");
    root.find_iter(&code)
        .flat_map(|found| first_names(&code[found.end()..]))
        .collect()
}

/// `a` of `a::b`, or `a` and `c` of `{a::{b, x}, c}`.
fn first_names(path: &str) -> Vec<String> {
    let first_word = |text: &str| {
        let is_in_word = |c: &char| c.is_alphanumeric() || *c == '_';
        text.trim_start().chars().take_while(is_in_word).collect()
    };
    if !path.starts_with('{') {
        return vec![first_word(path)];
    }
    let mut names = Vec::new();
    let mut nesting = 0;
    for (at, sign) in path.match_indices(['{', '}', ',']) {
        match sign {
            "{" => nesting += 1,
            "}" => nesting -= 1,
            _ => {}
        }
        if nesting == 0 {
            break;
        }
        if nesting == 1 && sign != "}" {
            names.push(first_word(&path[at + 1..]));
        }
    }
    names
}

/// How many modules there are between the root of the crate and a file's code.
fn depth_of(file: &Path) -> usize {
    let parts = file.strip_prefix(LIBRARY).unwrap().components().count();
    if file.ends_with("mod.rs") {
        parts - 1
    } else {
        parts
    }
}

#[test]
fn each_folder_uses_only_those_above_it() {
    let layers = layers();
    let mut faults = Vec::new();
    for (rank, layer) in layers.iter().enumerate() {
        for file in rust_files(&Path::new(LIBRARY).join(layer)) {
            let used = names_from_root(&fs::read_to_string(&file).unwrap(), depth_of(&file));
            for below in &layers[rank + 1..] {
                if used.contains(*below) {
                    faults.push(format!("{} uses {below}", file.display()));
                }
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn the_table_lists_every_folder() {
    let library = Path::new(LIBRARY);
    let listed: BTreeSet<PathBuf> = layers().iter().map(|layer| library.join(layer)).collect();
    let folders: BTreeSet<PathBuf> = entries(library)
        .into_iter()
        .filter(|path| path.is_dir() && !rust_files(path).is_empty())
        .collect();
    assert_eq!(listed, folders);
}

#[test]
fn each_way_to_name_a_folder_is_noticed() {
    let source = "
        // See crate::comment.
        use crate::a::b;
        use crate::{c::{x, y}, d};
        use super::super::e;
        use super::sibling;
        fn f() { crate::g::h() }
    ";
    assert_eq!(
        Vec::from_iter(names_from_root(source, 2)),
        ["a", "c", "d", "e", "g"]
    );
}
