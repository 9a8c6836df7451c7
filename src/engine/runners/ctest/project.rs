//! Recognises a CMake project that has tests, and how it starts them.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::presets::Presets;
use super::{build_folder, cache};
use crate::base::types::name_of;
use crate::base::types::text;
use crate::engine::runners::folder::is_sample;
use crate::engine::runners::{Detection, Folder, strings};

pub const MANIFEST: &str = "CMakeLists.txt";
/// Where projects keep the libraries of others.
const DEPENDENCY_FOLDERS: &[&str] = &[
    "3rdparty",
    "_deps",
    "deps",
    "extern",
    "external",
    "submodules",
    "third-party",
    "thirdparty",
];

static COMMENT: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"(?s:#\[=*\[.*?\]=*\])|#.*"));
static PROJECT: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"(?i)\bproject\s*\("));
/// Helpers from packages are named as `gtest_discover_tests` and `ecm_add_test` are.
static ADDS_A_TEST: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r"(?i)\b(\w*add_g?tests?|\w+_discover_tests)\s*\("));

pub fn detect(folder: &Folder) -> Detection {
    if !PROJECT.is_match(&code_of(folder, MANIFEST)) {
        return Detection::passed_over("there is no CMakeLists.txt that declares a project");
    }
    let mut above = folder.up_to_root().skip(1);
    if above.any(|above| above.join(MANIFEST).is_file() || above.join(cache::FILE).is_file()) {
        return Detection::passed_over("it is a part of a CMake project or build above");
    }
    let mut below_root = folder.up_to_root().zip(folder.up_to_root().skip(1));
    if below_root.any(|(part, _)| is_dependency(part)) {
        return Detection::passed_over("it is a library of someone else's");
    }
    let mut scripts = folder.files.iter().filter(|file| {
        let is_script = name_of(file) == MANIFEST || file.ends_with(".cmake");
        let is_foreign = file
            .split('/')
            .any(|part| DEPENDENCY_FOLDERS.contains(&part));
        is_script && !is_foreign && !is_sample(file) && name_of(file) != build_folder::TEST_FILE
    });
    match scripts.find(|file| ADDS_A_TEST.is_match(&code_of(folder, file))) {
        Some(file) => Detection::found(format!("{file} adds tests")),
        None => Detection::passed_over("no CMake file adds a test"),
    }
}

fn code_of(folder: &Folder, file: &str) -> String {
    COMMENT.replace_all(&folder.read(file), "").into_owned()
}

/// By its name, or as a submodule.
fn is_dependency(folder: &Path) -> bool {
    folder.join(".git").exists() || DEPENDENCY_FOLDERS.iter().any(|name| folder.ends_with(name))
}

/// With neither a preset nor a folder in it, the project is built in a folder of testloop's.
pub fn command(source: &Path) -> Vec<String> {
    let presets = Presets::read(source);
    let built = build_folder::latest_under(source);
    let preset = presets.usual_test_preset(|folder| build_folder::is_build_of(folder, source));
    match (preset, built) {
        (Some(preset), built) if preset.is_built || built.is_none() => {
            strings(["ctest", "--preset", &preset.name])
        }
        (_, Some(built)) => strings(["ctest", "--test-dir", &built.to_string_lossy()]),
        _ => strings(["ctest"]),
    }
}
