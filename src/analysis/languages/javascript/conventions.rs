//! The files, settings and words of JavaScript and TypeScript.

use std::sync::LazyLock;

use regex::Regex;

use crate::analysis::languages::{
    FileConventions, Manifest, RunnerSettings, Signs, TestVocabulary,
};
use crate::base::types::text::pattern;

pub static FRAMEWORK_IMPORT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"['"](vitest|node:test|bun:test|@jest/globals|@playwright/test)['"]"#)
});
static ASSERTIONS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(t\.)?(ok|equal|strictEqual|deepEqual|deepStrictEqual|notEqual|throws|rejects)$")
});

pub static FILES: FileConventions = FileConventions {
    extensions: &["cjs", "cts", "js", "jsx", "mjs", "mts", "ts", "tsx"],
    manifests: &["package.json"],
    lock_files: &[
        "bun.lock",
        "package-lock.json",
        "pnpm-lock.yaml",
        "yarn.lock",
    ],
    harness: &[
        r"(ava|jest|playwright|vitest|vite|babel)\.(config|setup|workspace)\.[^/]+",
        r"\.babelrc|\.mocharc[^/]*|\.taprc",
        r"(setup-?[tT]ests?|tests?[-.]?[sS]etup)\.[cm]?[jt]sx?",
    ],
    ci_config: &[
        r"\.(nyc|c8)rc[^/]*",
        r"\.eslintrc[^/]*|eslint\.config\.[^/]+",
    ],
    tests_live_in_any_file: false,
    last_definition_wins: false,
    empty_doctest: "\n",
    ids_name_the_file: true,
    package_file: None,
};

pub static SETTINGS: RunnerSettings = RunnerSettings {
    manifest: Some(Manifest {
        name: "package.json",
        test_sections: &[
            "/jest",
            "/vitest",
            "/mocha",
            "/ava",
            "/tap",
            "/c8",
            "/nyc",
            "/scripts/test",
            "/scripts/pretest",
        ],
        lint_sections: &["/eslintConfig", "/scripts/lint"],
        scripts: Some("/scripts"),
    }),
    selection_files: &[r"package\.json|(jest|playwright|vitest)\.config\.[^/]+|\.mocharc[^/]*"],
    build_files: &[],
    deselections: &[
        r"test(PathIgnorePatterns|NamePattern)",
        r"--test-(name|skip)-pattern",
        r"testIgnore|grepInvert|--f?grep",
    ],
    loosenings: &[
        r"(?i)passWithNoTests|ignorePatterns|testNamePattern",
        // Snapshots are rewritten, or a lint is switched off.
        r#"(?i)\s-u\b|--update|"off""#,
    ],
    requirements: &[r"(?i)max-warnings"],
    test_commands: &[r"\b(vitest|jest|mocha|playwright test|(npm|pnpm|yarn|bun) (run )?test)\b"],
    measurement_opt_outs: &[
        "Stryker disable",
        "c8 ignore",
        "istanbul ignore",
        "v8 ignore",
    ],
};

pub static VOCABULARY: TestVocabulary = TestVocabulary {
    assertions: Some(&ASSERTIONS),
    quoted_lines: 200,
    skip_calls: &["fixme", "skip", "todo"],
    handler_calls: &["catch"],
    implicit_checks: &[],
    assertion_free_prefixes: &[],
    platform_words: &["platform"],
    slip_errors: &["ReferenceError", "SyntaxError"],
};

pub static SIGNS: Signs = Signs {
    test_detection: &[
        r"NODE_ENV|NODE_TEST|JEST_|VITEST|meta \. env \. (MODE|DEV|PROD)",
        r#""(vitest|jest|--test)""#,
        r"typeof (\w+ \. )?(jest|vi|expect|describe|it|test)\b",
        r"global(This)? \. (jest|expect|describe|__vitest)",
    ],
    caller_inspection: &[r"Error \. stack"],
    test_imports: &[],
    framework_use: &[r"assert \. \w+ = ", r"expect \. extend"],
};
