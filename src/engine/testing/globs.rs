//! Expands a glob in `tests` to the files and folders that it stands for.
//!
//! Leading folders that exist are taken as they are, so `app/[id]/*.test.ts` works. A glob with no
//! slash matches at any depth. A folder that matches stands for all that it holds. Of the files, those
//! that look like tests are kept, since a runner that is handed a helper or a script would run it.

use std::collections::BTreeSet;

use globset::GlobBuilder;

use crate::analysis::file_roles::{Role, is_test_file};
use crate::analysis::languages::{self, ItemKind, Outline};
use crate::base::types::{ProjectPath, Result};
use crate::base::workspace::{Workspace, read_text, visible_files};

const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];
const MAX_DEPTH: usize = 64;

pub struct GlobMatch {
    pub path: ProjectPath,
    /// It plainly holds tests, so it must give a result.
    pub holds_tests: bool,
}

#[derive(PartialEq, Eq)]
enum HoldsTests {
    Surely,
    Perhaps,
    No,
}

pub fn is_glob(selector: &str) -> bool {
    selector.contains(WILDCARDS)
}

/// Empty when nothing matches, and when the selector is no valid glob: it may be a test's name.
pub fn expand(workspace: &Workspace, selector: &str) -> Result<Vec<GlobMatch>> {
    let (base, pattern) = split_at_existing_folders(workspace, selector)?;
    let Ok(glob) = GlobBuilder::new(&pattern).literal_separator(true).build() else {
        return Ok(Vec::new());
    };
    let glob = glob.compile_matcher();
    let mut folders = BTreeSet::new();
    let mut files = BTreeSet::new();
    for file in visible_files(workspace.root(), MAX_DEPTH) {
        let Some(inside) = file.below(&base) else {
            continue;
        };
        let start = file.len() - inside.len();
        let mut folder_ends = inside.match_indices('/').map(|(end, _)| end);
        if let Some(end) = folder_ends.find(|&end| glob.is_match(&inside[..end])) {
            folders.insert(ProjectPath::from(&file[..start + end]));
        } else if glob.is_match(inside) {
            files.insert(file);
        }
    }

    let mut judged: Vec<_> = files
        .into_iter()
        .map(|file| (holds_tests(workspace, &file), file))
        .chain(
            folders
                .into_iter()
                .map(|folder| (HoldsTests::Perhaps, folder)),
        )
        .collect();
    // When nothing looks like a test, the project has conventions of its own.
    if judged.iter().any(|(holds, _)| *holds != HoldsTests::No) {
        judged.retain(|(holds, _)| *holds != HoldsTests::No);
    }
    tracing::debug!("the glob {selector} selects {} paths", judged.len());
    Ok(judged
        .into_iter()
        .map(|(holds, path)| GlobMatch {
            path,
            holds_tests: holds == HoldsTests::Surely,
        })
        .collect())
}

/// The folder to search, and the pattern to match from there.
fn split_at_existing_folders(
    workspace: &Workspace,
    selector: &str,
) -> Result<(ProjectPath, String)> {
    if !selector.contains('/') {
        return Ok((ProjectPath::default(), format!("**/{selector}")));
    }
    let selector = selector.trim_end_matches('/');
    let start = selector
        .rmatch_indices('/')
        .map(|(slash, _)| slash + 1)
        .find(|&end| workspace.root().join(&selector[..end]).is_dir())
        .unwrap_or(0);
    let (base, pattern) = selector.split_at(start);
    Ok((workspace.confine("tests", base)?, pattern.to_owned()))
}

fn holds_tests(workspace: &Workspace, file: &ProjectPath) -> HoldsTests {
    let role = Role::by_name(file);
    if !matches!(role, Role::Test | Role::Product) {
        return HoldsTests::No;
    }
    let is_named_as_a_test = is_test_file(&file.name().into());
    let Some(language) = languages::of(file) else {
        return match role {
            Role::Test if is_named_as_a_test => HoldsTests::Surely,
            Role::Test => HoldsTests::Perhaps,
            _ => HoldsTests::No,
        };
    };
    let may_be_collected = is_named_as_a_test || language.files().tests_live_in_any_file;
    if !may_be_collected && role == Role::Product {
        return HoldsTests::No;
    }
    let source = read_text(&workspace.root().join(file), file).unwrap_or_default();
    let outline = Outline::of(file, &source, role == Role::Test).unwrap_or_default();
    if may_be_collected && outline.tests().any(|test| test.kind == ItemKind::Test) {
        HoldsTests::Surely
    } else if is_named_as_a_test || outline.tests().next().is_some() {
        HoldsTests::Perhaps
    } else {
        HoldsTests::No
    }
}
