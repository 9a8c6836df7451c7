//! How runners name tests.

use super::{Language, go, java, javascript, python, rust};
use crate::base::types::ProjectPath;

/// The grammar of a runner's ids. Each runner states its own, so that the guard can tell which of
/// its cases a test in the source declares.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IdScheme {
    Pytest,
    Unittest,
    Cargo,
    Nextest,
    JavaScript,
    Go,
    /// Maven and Gradle.
    Jvm,
    /// Nothing is known of the ids, except that they may hold a test's name.
    Opaque,
}

impl IdScheme {
    /// The language whose tests have such ids. `None` when it may be any.
    pub fn language(self) -> Option<&'static dyn Language> {
        match self {
            Self::Pytest | Self::Unittest => Some(&python::Python),
            Self::Cargo | Self::Nextest => Some(&rust::Rust),
            Self::JavaScript => Some(&javascript::JavaScript),
            Self::Go => Some(&go::Go),
            Self::Jvm => Some(&java::Java),
            Self::Opaque => None,
        }
    }
}

pub type IdMatcher<'a> = Box<dyn Fn(&str) -> bool + 'a>;

/// Where a test is declared.
pub struct TestAddress<'a> {
    pub name: &'a str,
    /// Its file, from the suite's folder.
    pub file: &'a str,
    /// Empty when the language has no packages, or none holds the file.
    pub package: &'a str,
    pub file_in_package: &'a ProjectPath,
}
