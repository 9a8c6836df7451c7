//! The environment of the gates' commands.
//!
//! A command reports nothing of what it used. So more counts than for a suite: each file that is
//! not one of the project's inputs, whoever wrote it, and the products in build folders.

use std::path::Path;

use jiff::Timestamp;

use super::installed::{self, Stamps};
use super::{Environment, Surroundings, hash_of_variables};
use crate::base::types::{ProjectPath, digest};
use crate::base::workspace::config::{CheckConfig, SuiteConfig};
use crate::base::workspace::{Stamp, Workspace, python_environments};
use crate::engine::inputs::TreeWatch;
use crate::engine::runners::{Suite, SuiteSpec};

/// As in `target/debug/app`. What lies deeper is the build's own business.
const PRODUCT_DEPTH: usize = 2;

pub struct CommandEnvironment<'a> {
    workspace: &'a Workspace,
    began: Timestamp,
    /// A hash of what all commands share. `None` when nothing is fit for reuse.
    shared: Option<String>,
}

impl<'a> CommandEnvironment<'a> {
    /// A program or a package that has changed since the commands `began` makes them unfit for reuse.
    pub fn read(workspace: &'a Workspace, watch: &TreeWatch, began: Timestamp) -> Self {
        let mut environment = Self {
            workspace,
            began,
            shared: None,
        };
        environment.shared = environment.shared_hash(watch);
        environment
    }

    pub fn hash_for(&self, check: &CheckConfig) -> Option<String> {
        let shared = self.shared.clone()?;
        let suite = self.as_suite(check)?;
        let mut stamps = Stamps::new(self.began);
        installed::programs(self.workspace, &suite, &mut stamps);
        let mut products = Stamps::new(Timestamp::MAX);
        if check.cwd.is_some() {
            for environment in python_environments(&suite.folder) {
                installed::python_packages(&environment, &mut stamps);
            }
            add_products(&suite.folder, &mut products);
        }
        let own = [stamps.hash(), products.hash(), hash_of_variables(&suite)];
        // A program of the project's own may have been built by an earlier check.
        let is_built_here = suite.command.first().is_some_and(|word| word.contains('/'));
        (is_built_here || !stamps.has_a_new_one).then(|| digest(own.into_iter().chain([shared])))
    }

    fn shared_hash(&self, watch: &TreeWatch) -> Option<String> {
        let tree = watch.current();
        let surroundings = Surroundings::read_with(self.workspace, tree, |path| {
            tree.stamp_of(path).is_none() || !watch.is_input(path)
        });
        let has_new_settings = surroundings.ignored.iter().any(|(path, stamp)| {
            path.name().starts_with(".env")
                && stamp.is_some_and(|stamp| stamp.has_changed_since(self.began))
        });
        if has_new_settings {
            return None;
        }
        let suite = self.as_suite(&CheckConfig::default())?;
        let parts = surroundings.parts(&suite, &Environment::default(), self.began)?;

        let mut stamps = Stamps::new(Timestamp::MAX);
        add_products(self.workspace.root(), &mut stamps);
        let search_path = suite.variable("PATH").unwrap_or_default();
        for folder in std::env::split_paths(&search_path) {
            installed::python_packages(&folder.join(".."), &mut stamps);
        }
        Some(digest([format!("{parts:?}"), stamps.hash()]))
    }

    fn as_suite(&self, check: &CheckConfig) -> Option<Suite> {
        let spec = SuiteSpec {
            name: String::new(),
            runner: "command".to_owned(),
            folder: ProjectPath::from(check.cwd.as_deref().unwrap_or_default()),
            nested: Vec::new(),
            command: check.command.clone().unwrap_or_default(),
            config: SuiteConfig {
                pass_env: check.pass_env.clone(),
                ..SuiteConfig::default()
            },
        };
        spec.in_project(self.workspace).ok()
    }
}

/// No other walk enters a folder that is marked as a cache, as cargo's `target` is.
fn add_products(project: &Path, stamps: &mut Stamps) {
    let folders = project.read_dir().into_iter().flatten().flatten();
    let visible = folders.filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'));
    for folder in visible.filter(|entry| entry.path().join("CACHEDIR.TAG").exists()) {
        let walk = ignore::WalkBuilder::new(folder.path())
            .standard_filters(false)
            .hidden(true)
            .max_depth(Some(PRODUCT_DEPTH))
            .build();
        for file in walk.flatten().filter(|entry| entry.path().is_file()) {
            stamps.add(file.path(), Stamp::of_content(file.path()));
        }
    }
}
