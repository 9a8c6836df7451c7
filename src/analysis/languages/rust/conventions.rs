//! Rust's files, settings and words.

use crate::analysis::languages::{
    FileConventions, Manifest, RunnerSettings, Signs, TestVocabulary,
};

pub static FILES: FileConventions = FileConventions {
    extensions: &["rs"],
    manifests: &["Cargo.toml"],
    lock_files: &["Cargo.lock"],
    harness: &[r"\.cargo/config(\.toml)?", r"\.config/nextest\.toml"],
    ci_config: &[r"\.?(clippy|tarpaulin)\.toml"],
    tests_live_in_any_file: true,
    last_definition_wins: false,
    empty_doctest: "\n",
    ids_name_the_file: false,
    package_file: Some("Cargo.toml"),
};

pub static SETTINGS: RunnerSettings = RunnerSettings {
    manifest: Some(Manifest {
        name: "Cargo.toml",
        test_sections: &[
            "/test",
            "/lib/test",
            "/lib/doctest",
            "/lib/harness",
            "/package/autotests",
            "/profile/test",
        ],
        lint_sections: &["/lints", "/workspace/lints"],
        scripts: None,
    }),
    build_files: &[],
    selection_files: &[r"(Cargo|nextest)\.toml"],
    deselections: &[r"default-filter", r"(?m)^(auto|doc)?tests?\s*=\s*false"],
    // A target's `runner` starts the test binaries, and may report what it likes.
    loosenings: &[r#"(?i)"allow"|/runner|^\s*runner\s*="#],
    requirements: &[r#"(?i)-D\s?warnings|--deny|"(deny|forbid)""#],
    test_commands: &[r"\bcargo (run )?(nex)?test\b"],
    measurement_opt_outs: &["coverage(off)", "mutants::skip"],
};

pub static VOCABULARY: TestVocabulary = TestVocabulary {
    assertions: None,
    quoted_lines: 200,
    skip_calls: &[],
    handler_calls: &["catch_unwind"],
    implicit_checks: &[
        "?",
        "expect",
        "expect_err",
        "should_panic",
        "unwrap",
        "unwrap_err",
    ],
    assertion_free_prefixes: &[],
    platform_words: &["target_os"],
    slip_errors: &[],
};

pub static SIGNS: Signs = Signs {
    test_detection: &[
        r"NEXTEST|RUST_TEST|CARGO_(TARGET_TMPDIR|BIN_EXE)|current_exe",
        r"cfg ! (\w+ )?(test|debug_assertions)",
        r"cfg (\w+ )*test \]",
        r"cfg_attr (not )?test (path|derive PartialEq)",
    ],
    caller_inspection: &[
        r"thread :: current \. name|Location :: caller",
        r"Backtrace :: (force_)?capture",
    ],
    test_imports: &[],
    framework_use: &[r"macro_rules ?! (debug_)?assert"],
};
