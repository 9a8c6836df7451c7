//! Picks the tests that an invocation asks for.
//!
//! A path selects the tests whose programs are built from it, whose commands name it, or that are
//! declared under it. The tests that those depend on are started too. CTest adds their fixtures itself.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::codemodel;
use super::listing::Test;
use super::steps::Steps;
use crate::engine::runners::SilentPath;

/// Tests are given by their numbers.
pub struct Chosen {
    pub wanted: BTreeSet<usize>,
    /// The wanted ones, and those that must run before them.
    pub started: BTreeSet<usize>,
    pub silent_paths: Vec<SilentPath>,
}

pub fn choose(steps: &Steps, tests: &[Test]) -> Chosen {
    let invocation = steps.invocation;
    let paths = invocation.wanted_paths();
    let ids: HashSet<_> = invocation
        .wanted_ids()
        .iter()
        .map(|id| id.as_str())
        .collect();
    // The name of one test may lead that of another, and then stands for itself alone.
    let mut groups = ids.clone();
    for test in tests {
        groups.remove(test.id.as_str());
    }
    let is_named = |test: &&Test| {
        ids.is_empty() && paths.is_empty()
            || ids.contains(test.id.as_str())
            || test.id.parents().any(|parent| groups.contains(parent))
    };
    let mut wanted: Vec<_> = tests.iter().filter(is_named).collect();

    let mut silent_paths = Vec::new();
    let files = if paths.is_empty() {
        Vec::new()
    } else {
        files_of(steps, tests)
    };
    for path in paths {
        let place = invocation.suite.folder.join(path);
        let count = wanted.len();
        for (test, files) in tests.iter().zip(&files) {
            if files.iter().any(|file| file.starts_with(&place)) {
                wanted.push(test);
            }
        }
        if wanted.len() == count {
            silent_paths.push(SilentPath {
                path: path.clone(),
                reason: invocation
                    .wanted_keyword()
                    .is_none()
                    .then(|| "no CTest test is built from it or names it".to_owned()),
            });
        }
    }
    if let Some(keyword) = invocation.wanted_keyword().map(str::to_lowercase) {
        wanted.retain(|test| test.id.to_lowercase().contains(&keyword));
    }
    Chosen {
        wanted: wanted.iter().map(|test| test.number).collect(),
        started: with_prerequisites(wanted, tests),
        silent_paths,
    }
}

/// The files that stand for each test. The build folder may itself lie under a selected folder, so
/// nothing in it does.
fn files_of(steps: &Steps, tests: &[Test]) -> Vec<Vec<PathBuf>> {
    let build_folder = &steps.folder.path;
    let source_folder = &steps.invocation.suite.folder;
    let mut sources = HashMap::new();
    for program in codemodel::programs(build_folder) {
        for file in program.files(build_folder) {
            sources.insert(file, Vec::from_iter(program.sources(source_folder)));
        }
    }
    let files_of_test = |test: &Test| {
        let mut files = Vec::new();
        for word in &test.command {
            // As in `-DSCRIPT=/path`.
            let path = Path::new(word.find("=/").map_or(&word[..], |at| &word[at + 1..]));
            let path: PathBuf = path.components().collect();
            match sources.get(&path) {
                Some(_) if test.source.is_some() => {}
                Some(sources) => files.extend(sources.iter().cloned()),
                None => files.push(path),
            }
        }
        files.extend(
            test.source
                .iter()
                .chain(&test.declaration)
                .map(|(file, _)| file.clone()),
        );
        files.retain(|file| !file.starts_with(build_folder));
        files
    };
    tests.iter().map(files_of_test).collect()
}

fn with_prerequisites<'a>(mut open: Vec<&'a Test>, tests: &'a [Test]) -> BTreeSet<usize> {
    let mut by_name: HashMap<&str, Vec<&Test>> = HashMap::new();
    for test in tests {
        by_name.entry(&test.name).or_default().push(test);
    }
    let mut started = BTreeSet::new();
    while let Some(test) = open.pop() {
        if started.insert(test.number) {
            let names = test.depends.iter();
            open.extend(
                names
                    .filter_map(|name| by_name.get(name.as_str()))
                    .flatten(),
            );
        }
    }
    started
}
