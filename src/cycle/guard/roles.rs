//! Which side of the line a file is on: what is tested, or what tests it.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::text::pattern;
use crate::workspace::{is_source_file, is_test_file};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Production code. It may hold inline tests and doctests.
    Product,
    /// Tests, their helpers and their data.
    Test,
    /// What decides which tests run, and how.
    Harness,
    /// A project file of which some sections are harness.
    Manifest,
    /// The settings of CI, coverage and linters.
    Gate,
    Data,
    Prose,
}

const MANIFESTS: &[&str] = &[
    "Cargo.toml",
    "package.json",
    "pyproject.toml",
    "testloop.toml",
];
static HARNESS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x)(^|/)(
          conftest\.py | (site|user)customize\.py | \.?pytest\.(ini|toml) | tox\.ini | setup\.cfg
        | (_?pytest|unittest|pluggy|doctest|testloop_\w+)(\.py|/.*\.py) | [^/]*\.pth
        | (jest|vitest|vite|babel)\.(config|setup|workspace)\.[^/]+ | \.babelrc | \.mocharc[^/]*
        | (setup-?[tT]ests?|tests?[-.]?[sS]etup)\.[cm]?[jt]sx?
        | \.cargo/config(\.toml)? | \.config/nextest\.toml | phpunit\.xml[^/]*
        )$",
    )
});
static GATE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x)(^|/)(
          \.github/workflows/[^/]+ | \.gitlab-ci\.yml | \.circleci/[^/]+ | \.ci/[^/]+ | Jenkinsfile
        | Makefile | [jJ]ustfile | noxfile\.py | \.coveragerc | \.?codecov\.ya?ml | \.(nyc|c8)rc[^/]*
        | \.?ruff\.toml | \.flake8 | \.?pylintrc | \.?mypy\.ini | \.?clippy\.toml | \.golangci\.[^/]+
        | \.eslintrc[^/]* | eslint\.config\.[^/]+ | \.?tarpaulin\.toml | (run[-_]?)?tests?\.sh
        )$",
    )
});
static TEST_SUPPORT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x)(^|/)(
          (__mocks__|__snapshots__|__fixtures__|goldens?|snapshots|test[-_]?(data|utils?|helpers?|support))/
        | (test|test[-_]?(utils?|helpers?|support))\.[a-z]+$ | test-[^/]+$
        ) | \.(snap|golden|ambr)$ | [-.]test\.[a-z]+$",
    )
});
static PROSE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)^\.testloop/|\.(md|rst|adoc)$|(^|/)(readme|license|changelog|\.git)[^/]*$")
});
static IMPORTS_A_FRAMEWORK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?m)^(import|from) (pytest|unittest)\b|"testing"|['"](vitest|node:test|@jest/globals)['"]"#,
    )
});
static NAMED_AS_A_HELPER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)helper|support|fixture|assert|check|matcher|testing"));

/// Who names a file, among the project's other source files.
#[derive(Debug, Clone, Copy, Default)]
pub struct Mentions {
    pub by_tests: bool,
    pub by_product: bool,
}

pub fn by_name(path: &str) -> Role {
    if MANIFESTS.contains(&file_name(path)) && !is_test_file(path) {
        Role::Manifest
    } else if path.starts_with(".testloop/") {
        Role::Prose
    } else if HARNESS.is_match(path) {
        Role::Harness
    } else if GATE.is_match(path) {
        Role::Gate
    } else if is_test_file(path) || TEST_SUPPORT.is_match(path) {
        Role::Test
    } else if is_source_file(path) {
        Role::Product
    } else if PROSE.is_match(path) {
        Role::Prose
    } else {
        Role::Data
    }
}

/// A file that only tests use is theirs, wherever it lies. `text` is its content at the baseline.
/// `mentions` is asked only when it matters, as it reads the whole project.
pub fn of(path: &str, text: &str, mentions: impl FnOnce(&str) -> Mentions) -> Role {
    let (role, name) = (by_name(path), file_name(path));
    let asserts = || text.contains("assert") || text.contains("expect(");
    let is_theirs = match role {
        Role::Data => Some(mentions(name)).is_some_and(|it| it.by_tests && !it.by_product),
        Role::Product if path.ends_with(".rs") => false,
        Role::Product => {
            (IMPORTS_A_FRAMEWORK.is_match(text) && !text.contains("import.meta.vitest")
                || NAMED_AS_A_HELPER.is_match(name) && asserts())
                && !mentions(name.split('.').next().unwrap_or(name)).by_product
        }
        _ => false,
    };
    if is_theirs { Role::Test } else { role }
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

impl Role {
    /// Whether all of such a file is on the test side.
    pub fn is_for_tests(self) -> bool {
        matches!(self, Self::Test | Self::Harness)
    }
}
