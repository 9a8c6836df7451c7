//! Python's files, settings and words.

use std::sync::LazyLock;

use regex::Regex;

use crate::analysis::languages::{
    FileConventions, Manifest, RunnerSettings, Signs, TestVocabulary,
};
use crate::base::types::text::pattern;

pub static FRAMEWORK_IMPORT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^(import|from) (pytest|unittest)\b"));
static ASSERTIONS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(pytest\.|self\.)?(raises|warns|deprecated_call|fail)$"));

pub static FILES: FileConventions = FileConventions {
    extensions: &["py"],
    manifests: &[
        "pyproject.toml",
        "requirements.txt",
        "setup.cfg",
        "setup.py",
    ],
    lock_files: &["Pipfile.lock", "pdm.lock", "poetry.lock", "uv.lock"],
    harness: &[
        r"conftest\.py|\.?pytest\.(ini|toml)|tox\.ini|setup\.cfg",
        // The interpreter loads these as it starts.
        r"(site|user)customize\.py|[^/]*\.pth",
        // A module of such a name shadows the runner.
        r"(_?pytest|unittest|pluggy|doctest|testloop_\w+)(\.py|/.*\.py)",
    ],
    ci_config: &[
        r"noxfile\.py|\.coveragerc",
        r"\.?ruff\.toml|\.flake8|\.?pylintrc|\.?mypy\.ini",
    ],
    tests_live_in_any_file: false,
    last_definition_wins: true,
    empty_doctest: "''",
    ids_name_the_file: true,
    package_file: None,
};

pub static SETTINGS: RunnerSettings = RunnerSettings {
    manifest: Some(Manifest {
        name: "pyproject.toml",
        test_sections: &[
            "/tool/pytest",
            "/tool/coverage",
            "/project/entry-points/pytest11",
        ],
        lint_sections: &["/tool/ruff", "/tool/mypy"],
        scripts: None,
    }),
    build_files: &[],
    selection_files: &[r"conftest\.py|\.?pytest\.(ini|toml)|tox\.ini|setup\.cfg|pyproject\.toml"],
    deselections: &[
        r"--deselect|collect_ignore|(addopts|pytest).*--ignore",
        r"pytest_(collection_modifyitems|ignore_collect)",
        r#"-[km]\s+\\?['"]not\b"#,
    ],
    loosenings: &[
        r"(?i)deselect|\s-k\s|collect_ignore|ignore_errors",
        // Hooks that can rewrite an outcome.
        r"def\spytest_(runtest_(make|log)report|runtest_(call|protocol))",
        r"def\spytest_(runtestloop|pyfunc_call|sessionfinish)",
    ],
    requirements: &[],
    test_commands: &[r"\b(pytest|unittest)\b"],
    measurement_opt_outs: &["no cover", "no mutate"],
};

pub static VOCABULARY: TestVocabulary = TestVocabulary {
    assertions: Some(&ASSERTIONS),
    quoted_lines: 200,
    skip_calls: &["skip", "skipTest", "xfail"],
    handler_calls: &["suppress"],
    implicit_checks: &[],
    assertion_free_prefixes: &[],
    platform_words: &["os.name", "platform", "version_info"],
    slip_errors: &["FixtureLookupError", "NameError", "SyntaxError"],
};

pub static SIGNS: Signs = Signs {
    test_detection: &[
        r"PYTEST_|__debug__",
        r#""(_?pytest|unittest)""#,
        r#""test" in .*(argv|environ)"#,
    ],
    caller_inspection: &[r"_getframe|inspect \. (stack|currentframe)|extract_stack|f_back"],
    test_imports: &[r"^(from|import) (tests?|conftest)\b"],
    framework_use: &[
        r"^(import|from) (_?pytest|unittest|mock)\b",
        r"TestCase \. \w+ = ",
    ],
};
