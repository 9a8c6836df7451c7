//! What the runners that a command starts are asked to do. `attach/` and the reporters read it.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::detect::is_node_test;
use super::{EXTENSIONS, JavaScript, MANIFEST, names};
use crate::base::types::{ProjectPath, RunnerId};
use crate::engine::runners::{Invocation, Runner};

/// All paths are absolute.
#[derive(Clone, Default, Serialize)]
pub struct Order {
    /// Any other runner that the script starts belongs to another suite, and is skipped.
    only_runner: Option<&'static str>,
    /// The selected files and folders. Empty means all.
    pub paths: Vec<PathBuf>,
    /// The source files at or under `paths`.
    files: Vec<PathBuf>,
    /// Those of `files` that `node --test` would find in a folder.
    node_files: Vec<PathBuf>,
    /// Files that node runs even though its command would not find them.
    pub named_files: Vec<PathBuf>,
    excluded: Vec<PathBuf>,
    /// For mocha, whose reporter selects by id and keyword.
    ids: Vec<RunnerId>,
    keyword: Option<String>,
    name_pattern: Option<String>,
    pub title_pattern: Option<String>,
    /// Coverage is then turned off, since a part of the suite would miss the project's thresholds.
    pub is_narrowed: bool,
    lists: bool,
    is_serial: bool,
    fail_fast: bool,
    update_snapshots: bool,
    skips_linters: bool,
    /// Test programs that take no selection are not started.
    pub skips_other_programs: bool,
}

impl Order {
    pub fn to_run(runner: JavaScript, invocation: &Invocation) -> Self {
        let ids = invocation.wanted_ids();
        let wanted_paths = invocation.wanted_paths();
        let keyword = invocation.wanted_keyword();
        if runner == JavaScript::Script {
            return Self::of_paths(runner, invocation, &[]);
        }
        let mut paths: Vec<_> = wanted_paths.iter().map(String::as_str).collect();
        paths.extend(ids.iter().map(RunnerId::container));
        // An id from a program's TAP names no file, and could come from anywhere.
        if !ids.iter().all(starts_with_a_file) {
            paths.clear();
        }
        let mut order = Self::of_paths(runner, invocation, &paths);
        order.is_narrowed |= !ids.is_empty() || keyword.is_some();
        order.keyword = keyword.map(str::to_owned);
        if let Some(names) = names::of_ids(ids).filter(|_| wanted_paths.is_empty()) {
            order.ids = ids.to_vec();
            order.name_pattern = names::full_name_pattern(&names);
            order.title_pattern = names::title_pattern(&names, false);
        } else if let Some(keyword) = keyword.filter(|word| !is_in_a_path(word, invocation)) {
            order.name_pattern = names::keyword_pattern(keyword);
        }
        order
    }

    /// vitest, jest and node have no list with names that all versions share, but each reports the
    /// tests that a pattern leaves out.
    pub fn to_list(runner: JavaScript, invocation: &Invocation, wanted: &[RunnerId]) -> Self {
        Self {
            name_pattern: Some(names::MATCHES_NO_NAME.to_owned()),
            title_pattern: Some(names::MATCHES_NO_NAME.to_owned()),
            is_narrowed: true,
            lists: true,
            skips_other_programs: true,
            ..Self::of_paths(runner, invocation, &invocation.files_leading(wanted))
        }
    }

    /// Whether anything in a folder is selected.
    pub fn reaches(&self, folder: &Path) -> bool {
        let touches = |path: &PathBuf| path.starts_with(folder) || folder.starts_with(path);
        self.paths.is_empty() || self.paths.iter().any(touches)
    }

    fn of_paths(runner: JavaScript, invocation: &Invocation, paths: &[&str]) -> Self {
        let suite = invocation.suite;
        let mut paths = paths.to_vec();
        paths.sort_unstable();
        paths.dedup();
        let (named, folders): (Vec<&str>, Vec<&str>) = paths
            .iter()
            .partition(|path| suite.folder.join(path).is_file());
        let is_in_a_folder = |file: &&str| {
            folders
                .iter()
                .any(|folder| Path::new(file).starts_with(folder))
        };
        let mut files: Vec<_> = invocation.files().filter(is_in_a_folder).collect();
        files.extend(&named);
        files.retain(|file| is_source(file));
        let absolute = |files: &[&str]| files.iter().map(|file| suite.folder.join(file)).collect();
        let keeping = |files: &[&str], keep: fn(&str) -> bool| {
            let kept: Vec<_> = files.iter().copied().filter(|file| keep(file)).collect();
            absolute(&kept)
        };
        let shares_its_script =
            runner != JavaScript::Script && suite.is_configured() && suite.config.command.is_none();
        Self {
            only_runner: shares_its_script.then(|| runner.name()),
            paths: absolute(&paths),
            files: absolute(&files),
            node_files: keeping(&files, is_node_test),
            named_files: keeping(&named, is_source),
            excluded: suite
                .nested
                .iter()
                .map(|place| suite.folder.join(place))
                .collect(),
            is_narrowed: !paths.is_empty(),
            is_serial: invocation.mode.is_serial(),
            fail_fast: invocation.switches.fail_fast,
            update_snapshots: invocation.switches.update_snapshots,
            skips_linters: invocation.switches.skips_linters,
            ..Self::default()
        }
    }
}

fn is_source(file: &str) -> bool {
    EXTENSIONS.contains(&ProjectPath::from(file).extension())
}

fn starts_with_a_file(id: &RunnerId) -> bool {
    let container = ProjectPath::from(id.container());
    // A runner may be set up for other kinds of file, such as .vue or .coffee.
    container.name() == MANIFEST
        || is_source(&container)
        || id.name().is_some() && !container.extension().is_empty()
}

/// All the tests of a file match a keyword that its path holds.
fn is_in_a_path(keyword: &str, invocation: &Invocation) -> bool {
    let keyword = keyword.to_lowercase();
    let mut files = invocation.files().filter(|file| is_source(file));
    files.any(|file| file.to_lowercase().contains(&keyword))
}
