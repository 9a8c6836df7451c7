//! `RUNNER@FOLDER` as a name for a package whose tests a suite further out runs.
//!
//! Such a package is a suite of that name until the outer suite comes to cover it, and scripts and
//! gates go on using the name.

use std::path::Path;

use super::{RUNNERS, Suite};
use crate::base::types::ProjectPath;
use crate::base::workspace::Workspace;

#[derive(Debug)]
pub struct Alias {
    /// The name of the suite that covers the package.
    pub suite: String,
    /// The package, from the project root.
    pub folder: ProjectPath,
    /// The package, from that suite's folder.
    pub in_suite: String,
}

impl Alias {
    /// `None` for the name of one of `suites`, and for one that stands for nothing.
    pub fn find(workspace: &Workspace, suites: &[Suite], name: &str) -> Option<Self> {
        if suites.iter().any(|suite| suite.name == name) {
            return None;
        }
        let (runner, place) = name.split_once('@')?;
        let runner = RUNNERS.iter().find(|known| known.name() == runner)?;
        let language = runner.capabilities().language?;
        let folder = workspace.confine("suite", place).ok()?;
        let package = workspace.root().join(&folder);
        let has_file = |file: &&str| package.join(file).is_file();
        if !runner.manifests().iter().any(has_file) {
            return None;
        }
        let covering = suites
            .iter()
            .filter(|suite| suite.runner.capabilities().language == Some(language))
            .filter(|suite| !suite.is_configured() && covers(suite, &package))
            // Of equals, `max_by_key` takes the last, and the first detected is the usual one.
            .rev()
            .max_by_key(|suite| {
                let depth = suite.folder.components().count();
                (suite.runner.name() == runner.name(), depth)
            })?;
        let in_suite = package.strip_prefix(&covering.folder).ok()?;
        Some(Self {
            suite: covering.name.clone(),
            folder,
            in_suite: in_suite.to_str()?.to_owned(),
        })
    }

    /// The name of the suite that runs what `name` stands for.
    pub fn resolve(workspace: &Workspace, suites: &[Suite], name: &str) -> String {
        Self::find(workspace, suites, name).map_or_else(|| name.to_owned(), |alias| alias.suite)
    }
}

fn covers(suite: &Suite, package: &Path) -> bool {
    package.strip_prefix(&suite.folder).is_ok_and(|inside| {
        !inside.as_os_str().is_empty()
            && !suite.nested.iter().any(|nested| inside.starts_with(nested))
    })
}

#[cfg(test)]
mod tests {
    use super::super::Folder;
    use super::super::suite::runner_named;
    use super::*;

    #[test]
    fn an_alias_needs_a_package_that_a_suite_of_its_language_covers() {
        let root = tempfile::tempdir().unwrap();
        for package in ["web/cart", "web/apart", "beside"] {
            std::fs::create_dir_all(root.path().join(package).join("src")).unwrap();
            std::fs::write(root.path().join(package).join("package.json"), "{}").unwrap();
        }
        let workspace = Workspace::locate(Some(root.path())).unwrap();
        let folder = Folder::new(workspace.root(), "web", &[]);
        let runner = runner_named("", "vitest").unwrap();
        let mut suite = Suite::new("vitest@web", runner, &folder, Default::default());
        suite.nested.push("apart".to_owned());
        let suites = [suite];

        let alias = Alias::find(&workspace, &suites, "jest@web/cart").unwrap();
        assert_eq!([alias.suite, alias.in_suite], ["vitest@web", "cart"]);
        for name in [
            "vitest@web",
            "vitest@web/apart",
            "vitest@web/cart/src",
            "vitest@beside",
            "vitest@../web/cart",
            "pytest@web/cart",
        ] {
            assert!(Alias::find(&workspace, &suites, name).is_none(), "{name}");
        }
    }
}
