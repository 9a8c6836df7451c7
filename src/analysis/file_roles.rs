//! The one classifier of a file's role in a project.
//!
//! A role is first read from the path, by the conventions that ecosystems share and by those that
//! each language states in its `FileConventions`. Where the path says production code or data, the
//! file may still belong to the tests: `guard::roles::by_use` settles that from who names it.

use std::sync::LazyLock;

use regex::{Regex, RegexSet};

use super::languages::{self, BuildFile, FileConventions, Manifest};
use crate::base::types::ProjectPath;
use crate::base::types::text::pattern;

/// Beside those of the languages that are parsed.
const OTHER_SOURCE_EXTENSIONS: &[&str] = &[
    "bash", "c", "cc", "cfg", "cpp", "cs", "csproj", "cu", "cxx", "dart", "ex", "exs", "fs",
    "gradle", "h", "hh", "hpp", "hs", "hxx", "ini", "inl", "ipp", "kt", "kts", "lua", "m", "php",
    "pl", "pm", "proto", "pyi", "pyx", "rb", "scala", "sh", "svelte", "swift", "toml", "vue",
    "zig",
];
const SOURCE_NAMES: &[&str] = &[
    "CMakeLists.txt",
    "Makefile",
    "go.mod",
    "package.json",
    "pom.xml",
    "tsconfig.json",
];
const OTHER_LOCK_FILES: &[&str] = &["Gemfile.lock", "composer.lock", "packages.lock.json"];
const TEMP_ENDINGS: &[&str] = &[".log", ".pid", ".profraw", ".swp", ".tmp", "~"];

/// `test` or `tests` is a word of its own in each of these, so `contest` is no test folder.
static TEST_FOLDER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(__tests__|spec|[tT]ests?|(acceptance|e2e|functional|integration|unit)[-_]?tests?)$")
});
static TEST_NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x)
          ^test_ | (_test|\.test|\.spec)(\.[^.]*)?$ | ^(conftest|tests)(\.[^.]*)?$
        | _spec\.(rb|lua)$ | _unittest\.(c|cc|cpp)$",
    )
});
/// Where names are in camel case, tests are named after what they test.
static CAMEL_CASE_TEST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x)
          (^|/)(
              [^/]+\.\w*(Tests?|Specs)                # .NET: Shop.Tests, Shop.UnitTests
            | [^/]+\.\w*Tests\.[^/]+                  # .NET: Shop.Tests.Unit
            | [A-Z]\w*Tests                           # Xcode: ShopTests, ShopUITests
            | (android|common|functional|integration|jvm|unit)Test | testFixtures   # Gradle
          )/
        | [A-Za-z0-9]Tests?\.(cs|fs|java|kt|m|php|scala|swift)$   # CartTest.java, CartTests.cs
        | [a-z0-9]IT\.(java|kt)$ | [a-z0-9]Spec\.scala$",
    )
});
/// The languages of those ecosystems. In any other, `ABTests/` is about A/B tests.
const CAMEL_CASE_EXTENSIONS: &[&str] = &[
    "c", "cc", "cpp", "cs", "csproj", "fs", "gradle", "h", "hpp", "java", "kt", "kts", "m", "php",
    "scala", "swift",
];
static TEST_SUPPORT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x)
          (^|/)(__mocks__|__snapshots__|__fixtures__|goldens?|snapshots)/
        | (^|/)test[-_]?(data|utils?|helpers?|support)/
        | (^|/)(test|test[-_]?(utils?|helpers?|support))\.[a-z]+$
        | (^|/)test-[^/]+$
        | \.(snap|golden|ambr)$
        | [-.]test\.[a-z]+$",
    )
});
static HARNESS: LazyLock<RegexSet> = LazyLock::new(|| {
    path_endings(&[r"phpunit(\.dist)?\.xml[^/]*", r"\.rspec"], |files| {
        files.harness
    })
});
static CI_CONFIG: LazyLock<RegexSet> = LazyLock::new(|| {
    let of_any_language = [
        r"\.github/workflows/[^/]+",
        r"\.gitlab-ci\.yml",
        r"\.(circleci|ci)/[^/]+",
        r"Jenkinsfile|Makefile|[jJ]ustfile",
        r"\.?codecov\.ya?ml",
        r"(run[-_]?)?tests?\.sh",
    ];
    path_endings(&of_any_language, |files| files.ci_config)
});
static PROSE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)\.(md|rst|adoc)$|(^|/)(readme|license|changelog|\.git)[^/]*$"));
static NAMED_AS_A_HELPER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)helper|support|fixture|assert|check|matcher|testing"));

/// testloop's own configuration, of which these sections decide what is tested and how.
const OWN_CONFIG: &str = "testloop.toml";
const OWN_TEST_SECTIONS: &[&str] = &[
    "/ci",
    "/detect",
    "/suites",
    "/outputs",
    "/cycle",
    "/coverage",
    "/mutation",
    "/proof",
];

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
    CiConfig,
    Data,
    Prose,
}

impl Role {
    pub fn by_name(path: &ProjectPath) -> Self {
        let holds_test_settings = !test_sections(path).is_empty() || build_file(path).is_some();
        if holds_test_settings && !is_test_file(path) {
            Self::Manifest
        } else if path.starts_with(".testloop/") {
            Self::Prose
        } else if HARNESS.is_match(path) {
            Self::Harness
        } else if CI_CONFIG.is_match(path) {
            Self::CiConfig
        } else if is_test_file(path) || TEST_SUPPORT.is_match(&without_main_package(path)) {
            Self::Test
        } else if is_source_file(path) {
            Self::Product
        } else if PROSE.is_match(path) {
            Self::Prose
        } else {
            Self::Data
        }
    }

    /// Whether all of such a file is on the test side.
    pub fn is_for_tests(self) -> bool {
        matches!(self, Self::Test | Self::Harness)
    }
}

/// Code and build configuration: files that people edit and that tests rarely write.
pub fn is_source_file(path: &ProjectPath) -> bool {
    static EXTENSIONS: LazyLock<Names> =
        LazyLock::new(|| names(OTHER_SOURCE_EXTENSIONS, |files| files.extensions));
    EXTENSIONS.contains(path.extension()) || SOURCE_NAMES.contains(&path.name())
}

/// Tests and their helpers, by the naming conventions of the common ecosystems.
pub fn is_test_file(path: &ProjectPath) -> bool {
    without_main_package(path)
        .folder()
        .parts()
        .any(is_test_folder)
        || ["spec", "test", "tests"].contains(&path.name())
        || TEST_NAME.is_match(path.name())
        || is_camel_case_test(path)
}

/// The folders below `src/main/java` are packages of production code, whatever they are called.
fn without_main_package(path: &ProjectPath) -> ProjectPath {
    match path.split_once("src/main/java/") {
        Some((module, _)) => format!("{module}{}", path.name()).into(),
        None => path.clone(),
    }
}

fn is_camel_case_test(path: &ProjectPath) -> bool {
    let is_another_language =
        is_source_file(path) && !CAMEL_CASE_EXTENSIONS.contains(&path.extension());
    // Maven and Gradle keep production code there, whatever it is called.
    let is_main_source = path.starts_with("src/main/") || path.contains("/src/main/");
    !is_another_language && !is_main_source && CAMEL_CASE_TEST.is_match(path)
}

/// Prose, the manual, and the settings of services that host or check the project.
pub fn is_about_the_project(path: &ProjectPath) -> bool {
    let top = path.parts().next().unwrap_or_default();
    let is_for_a_service = top.starts_with('.') && ["yaml", "yml"].contains(&path.extension());
    match Role::by_name(path) {
        Role::Prose => true,
        Role::Harness | Role::Manifest | Role::Test | Role::Product => false,
        Role::CiConfig => is_for_a_service,
        Role::Data => is_for_a_service || ["doc", "docs"].contains(&top),
    }
}

/// Text that people write for a reader or for a model.
pub fn is_prose_or_prompt(path: &ProjectPath) -> bool {
    PROSE.is_match(path) || path.contains("prompt")
}

fn is_test_folder(name: &str) -> bool {
    TEST_FOLDER.is_match(name)
}

/// A file that declares a package or its dependencies, in a language that is parsed.
pub fn is_manifest(path: &ProjectPath) -> bool {
    static MANIFESTS: LazyLock<Names> = LazyLock::new(|| names(&[], |files| files.manifests));
    MANIFESTS.contains(path.name())
}

/// A file that pins the versions of dependencies.
pub fn is_lock_file(path: &ProjectPath) -> bool {
    static LOCK_FILES: LazyLock<Names> =
        LazyLock::new(|| names(OTHER_LOCK_FILES, |files| files.lock_files));
    LOCK_FILES.contains(path.name())
}

/// A file that nobody edits as a test's input.
pub fn is_temp_file(path: &ProjectPath) -> bool {
    TEMP_ENDINGS.iter().any(|ending| path.ends_with(ending))
}

/// The sections of a manifest that belong to the tests, as JSON pointers. Empty for other files.
pub fn test_sections(path: &ProjectPath) -> &'static [&'static str] {
    if path.name() == OWN_CONFIG {
        return OWN_TEST_SECTIONS;
    }
    manifest(path).map_or(&[], |manifest| manifest.test_sections)
}

/// What its language knows of a project file that has sections.
pub fn manifest(path: &ProjectPath) -> Option<&'static Manifest> {
    languages::ALL
        .iter()
        .filter_map(|language| language.settings().manifest.as_ref())
        .find(|manifest| manifest.name == path.name())
}

/// How the test settings are read from a project file that has no sections.
pub fn build_file(path: &ProjectPath) -> Option<&'static BuildFile> {
    languages::ALL
        .iter()
        .flat_map(|language| language.settings().build_files)
        .find(|file| file.names.contains(&path.name()))
}

/// The name by which other code imports a file: `cart` for `cart.test.ts`.
pub fn module_name(path: &ProjectPath) -> &str {
    path.name().split('.').next().unwrap_or_default()
}

pub fn looks_like_test_support(path: &ProjectPath, text: &str) -> bool {
    let language = languages::of(path);
    if language.is_some_and(|language| language.files().tests_live_in_any_file) {
        return false;
    }
    let asserts = text.contains("assert") || text.contains("expect(");
    language.is_some_and(|language| language.imports_test_framework(text))
        || asserts && NAMED_AS_A_HELPER.is_match(path.name())
}

fn conventions() -> impl Iterator<Item = &'static FileConventions> {
    languages::ALL.iter().map(|language| language.files())
}

type Names = foldhash::HashSet<&'static str>;

/// The `shared` names, and those of each language.
fn names(
    shared: &[&'static str],
    of_language: fn(&FileConventions) -> &'static [&'static str],
) -> Names {
    conventions()
        .flat_map(of_language)
        .chain(shared)
        .copied()
        .collect()
}

/// Matches the paths whose last parts are one of the `shared` patterns, or one of a language's.
fn path_endings(
    shared: &[&'static str],
    of_language: fn(&FileConventions) -> &'static [&'static str],
) -> RegexSet {
    let patterns = conventions().flat_map(of_language).chain(shared);
    RegexSet::new(patterns.map(|ending| format!("(^|/)({ending})$")))
        .expect("the patterns are valid")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_gives_its_role() {
        let table: [(Role, &[&str]); 7] = [
            (
                Role::Test,
                &[
                    "tests/cart.py",
                    "test_cart.py",
                    "cart_test.go",
                    "src/cart.spec.ts",
                    "src/tests.rs",
                    "Shop.Tests/Cart.cs",
                    "Shop.UnitTests/Cart.cs",
                    "Shop.Tests.Unit/Cart.cs",
                    "Tests/Cart.swift",
                    "ShopUITests/Cart.swift",
                    "src/test/java/Cart.java",
                    "app/src/androidTest/Cart.kt",
                    "integration-tests/cart.js",
                    "CartTest.java",
                    "CartIT.java",
                    "CartTests.cs",
                    "CartTest.php",
                    "cart_spec.rb",
                    "testdata/cart.json",
                    "tests/sample/Cargo.toml",
                ],
            ),
            (
                Role::Product,
                &[
                    "src/cart.rs",
                    "contest/cart.py",
                    "Contests/Cart.cs",
                    "Shop.Contests/Cart.cs",
                    "Latest.java",
                    "attest.py",
                    "api_spec.py",
                    "AUDIT.java",
                    "ABTests/pick.js",
                    "app/src/main/java/ABTest.java",
                    "src/main/java/shop/spec/snapshots/Cart.java",
                ],
            ),
            (
                Role::Harness,
                &["tests/conftest.py", "jest.config.js", ".cargo/config.toml"],
            ),
            (
                Role::Manifest,
                &[
                    "Cargo.toml",
                    "web/package.json",
                    "testloop.toml",
                    "pom.xml",
                    "app/build.gradle.kts",
                ],
            ),
            (
                Role::CiConfig,
                &[".github/workflows/ci.yml", "Makefile", ".golangci.yml"],
            ),
            (Role::Prose, &["README.md", ".testloop/quarantine.toml"]),
            (Role::Data, &["prices.csv", "Cargo.lock"]),
        ];
        for (role, paths) in table {
            for path in paths {
                assert_eq!(Role::by_name(&(*path).into()), role, "{path}");
            }
        }
    }

    #[test]
    fn manifests_and_lock_files_are_known_by_name() {
        assert!(is_manifest(&"api/go.mod".into()) && !is_lock_file(&"api/go.mod".into()));
        assert!(is_lock_file(&"uv.lock".into()) && !is_manifest(&"uv.lock".into()));
    }
}
