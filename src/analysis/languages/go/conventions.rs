//! Go's files, settings and words.

use crate::analysis::languages::{FileConventions, RunnerSettings, Signs, TestVocabulary};

pub static FILES: FileConventions = FileConventions {
    extensions: &["go"],
    manifests: &["go.mod"],
    lock_files: &["go.sum"],
    harness: &[],
    ci_config: &[r"\.golangci\.[^/]+"],
    tests_live_in_any_file: false,
    last_definition_wins: false,
    empty_doctest: "\n",
    ids_name_the_file: false,
    package_file: Some("go.mod"),
};

pub static SETTINGS: RunnerSettings = RunnerSettings {
    manifest: None,
    build_files: &[],
    selection_files: &[],
    deselections: &[],
    loosenings: &[r"(?i)\s-run[\s=]"],
    requirements: &[],
    test_commands: &[r"\bgo (run )?test\b"],
    measurement_opt_outs: &[],
};

pub static VOCABULARY: TestVocabulary = TestVocabulary {
    assertions: None,
    // The condition is on the first line, and the message follows.
    quoted_lines: 1,
    skip_calls: &["Skip", "SkipNow", "Skipf", "skip"],
    handler_calls: &["recover"],
    implicit_checks: &[],
    assertion_free_prefixes: &["Fuzz"],
    platform_words: &["GOOS"],
    slip_errors: &[],
};

pub static SIGNS: Signs = Signs {
    test_detection: &[r"os \. Executable|testing \. (Testing|Short)"],
    caller_inspection: &[r"runtime \. (Callers?|Stack)|debug \. Stack"],
    test_imports: &[],
    framework_use: &[r#"^(import )?"testing""#],
};
