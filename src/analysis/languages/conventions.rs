//! The tables that each language fills in.

use std::sync::LazyLock;

use regex::Regex;

type Words = &'static [&'static str];
/// Regular expressions.
type Patterns = &'static [&'static str];

pub struct FileConventions {
    pub extensions: Words,
    /// The files that declare a package or its dependencies.
    pub manifests: Words,
    pub lock_files: Words,
    /// The last parts of the paths of files that decide which tests run, and how.
    pub harness: Patterns,
    /// The same for the settings of coverage tools and linters.
    pub ci_config: Patterns,
    /// Unit tests usually share a file with the code that they test.
    pub tests_live_in_any_file: bool,
    /// Of two tests with one name in a file, only the last runs.
    pub last_definition_wins: bool,
    /// What can stand in the place of a doctest that is taken out.
    pub empty_doctest: &'static str,
    /// Its runners' ids start with `FILE::`.
    pub ids_name_the_file: bool,
    /// The file that names the package with which its runners' ids start.
    pub package_file: Option<&'static str>,
}

/// How its runners and their companions are configured. CI files can hold any language's commands,
/// so the patterns of all languages are looked for in every settings file.
pub struct RunnerSettings {
    pub manifest: Option<Manifest>,
    pub build_files: &'static [BuildFile],
    /// The names of the files that can leave tests out of a run.
    pub selection_files: Patterns,
    /// What leaves tests out, in those files.
    pub deselections: Patterns,
    /// What lets more through, in any line of settings.
    pub loosenings: Patterns,
    /// What holds a bar up, and must not go.
    pub requirements: Patterns,
    /// The commands that run its tests.
    pub test_commands: Patterns,
    /// What keeps code from coverage and mutation tools.
    pub measurement_opt_outs: Words,
}

/// A TOML or JSON project file that holds settings among other things. Sections are JSON pointers.
pub struct Manifest {
    pub name: &'static str,
    pub test_sections: Words,
    /// Sections that no test depends on, and that gate a change all the same.
    pub lint_sections: Words,
    /// The section of named command lines, which a suite's command may start by their name.
    pub scripts: Option<&'static str>,
}

/// A project file in a format of its own that holds settings among other things.
pub struct BuildFile {
    pub names: Words,
    /// Picks from its text what decides how tests run, one setting to a line.
    pub test_settings: fn(&str) -> Vec<String>,
}

/// The words of its test frameworks, beside those that all frameworks share.
pub struct TestVocabulary {
    /// Matches the assertion functions, by the text of what is called.
    pub assertions: Option<&'static LazyLock<Regex>>,
    /// How many lines of an assertion are quoted in a finding.
    pub quoted_lines: usize,
    /// Functions that skip the running test.
    pub skip_calls: Words,
    /// Functions that catch a failure.
    pub handler_calls: Words,
    /// Tokens by which a test can fail without an assertion.
    pub implicit_checks: Words,
    /// A test whose name starts so is meant to have no assertion.
    pub assertion_free_prefixes: Words,
    /// What a test names when it may be meant for another machine.
    pub platform_words: Words,
    /// The errors that a slip in a test's own text raises, whatever the code does.
    pub slip_errors: Words,
}

/// Signs that production code knows of its tests. They are matched against a line's tokens, which
/// are joined by spaces and have no round brackets: `a.b(c)` reads `a . b c`.
pub struct Signs {
    /// It asks whether it is under test, or in a debug build.
    pub test_detection: Patterns,
    /// It looks at who called it.
    pub caller_inspection: Patterns,
    /// It imports the tests.
    pub test_imports: Patterns,
    /// It reaches into the test framework.
    pub framework_use: Patterns,
}
