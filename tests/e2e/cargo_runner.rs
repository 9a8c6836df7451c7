use serde_json::json;

use crate::support::Project;

fn manifest(name: &str, more: &str) -> String {
    format!("[package]\nname = '{name}'\nversion = '0.1.0'\nedition = '2024'\n{more}")
}

fn single_crate(source: &str) -> Project {
    Project::new(&[
        ("Cargo.toml", &manifest("a", "[lib]\ndoctest = false")),
        ("src/lib.rs", source),
    ])
}

#[test]
fn a_workspace_keeps_namesakes_apart_and_doctest_ids_steady() {
    let documented = "/// ```\n/// assert_eq!(b_lib::two(), 2);\n/// ```\n/// ```\n/// assert_eq!(b_lib::two(), 3);\n/// ```\npub fn two() -> u8 { 2 }\n#[test] fn same() {}\n";
    let project = Project::new(&[
        (
            "Cargo.toml",
            "[workspace]\nmembers = ['a', 'b']\nresolver = '3'",
        ),
        (
            "a/Cargo.toml",
            &manifest("a", "[[test]]\nname = 'own'\nharness = false"),
        ),
        (
            "a/src/lib.rs",
            "mod inner;\n#[test] fn same() { assert_eq!(1, 2); }\n#[test] #[ignore] fn slow() {}",
        ),
        (
            "a/src/inner.rs",
            "#[test] fn fine() {}\n#[test]\nfn errs() -> Result<(), String> { Err(\"no\".into()) }",
        ),
        (
            "a/tests/own.rs",
            "fn main() { assert_eq!(std::env::args().count(), 1); }",
        ),
        ("b/Cargo.toml", &manifest("b-lib", "")),
        ("b/src/lib.rs", documented),
    ]);
    let client = project.serve();
    let run = client.run_tests();
    run.has(
        "counts",
        json!({"total": 8, "passed": 4, "failed": 3, "errored": 0, "skipped": 1, "quarantined": 0, "reused": 0}),
    );
    run.has("problems", json!([])).has("reruns_not_made", 0);
    assert_eq!(run.failure("cargo::a/lib::same")["expected"], "2");
    assert_eq!(
        run.failure("cargo::a/lib::inner::errs")["location"],
        "a/src/inner.rs:3"
    );
    assert_eq!(
        run.failure("cargo::b-lib/doc::b/src/lib.rs - two #2")["location"],
        "b/src/lib.rs:4"
    );

    client.refused("run_tests", json!({"tests": ["same"]}), "ambiguous-case");
    let passing = client.call(
        "run_tests",
        json!({"tests": ["cargo::b-lib/lib::same", "a/tests"]}),
    );
    passing.has("verdict", "green").has("counts/total", 2);
    client
        .call("run_tests", json!({"tests": ["a/src/inner.rs"]}))
        .has("counts/total", 2)
        .has("counts/failed", 1);

    project.write(
        "b/src/lib.rs",
        &format!("\n\n{}", documented.replace(", 3)", ", 2)")),
    );
    client
        .run_tests()
        .has(
            "newly_green",
            vec!["cargo::b-lib/doc::b/src/lib.rs - two #2"],
        )
        .has("gone", json!([]));
}

#[test]
fn a_build_error_is_shown_with_its_place() {
    let project = single_crate("#[test] fn t() { let unused = 1; missing(); }");
    let client = project.serve();
    for arguments in [
        json!({}),
        json!({"tests": ["t"]}),
        json!({"tests": ["src"]}),
    ] {
        let run = client.call("run_tests", arguments);
        run.has("verdict", "error")
            .has("problems/0/code", "build-failed")
            .says("src/lib.rs:1")
            .says("`missing`");
    }
}

#[test]
fn the_test_that_ends_the_process_is_named_with_any_number_of_threads() {
    for threads in ["1", "4"] {
        let project = single_crate(
            "
            fn pause() { std::thread::sleep(std::time::Duration::from_millis(300)) }
            #[test] fn a_slow() { pause() }
            #[test] fn b_exits() { std::process::exit(0) }
            #[test] fn c_slow() { pause() }
        ",
        )
        .with_env("RUST_TEST_THREADS", threads);
        let run = project.serve().run_tests();
        assert_eq!(run.each("failures", "id"), ["cargo::a/lib::b_exits"]);
        run.has("counts/passed", 1)
            .has("failures/0/location", "src/lib.rs:4")
            .says("1 planned case did not run");
    }
}

#[test]
fn output_that_garbles_result_lines_changes_no_result() {
    for threads in ["1", "4"] {
        let project = single_crate(
            "
            fn noise() { std::process::Command::new(\"printf\").arg(\"noise\").status().unwrap(); }
            #[test] fn passes() { noise() }
            #[test] fn passes_too() { std::process::Command::new(\"echo\").arg(\"FAILED\").status().unwrap(); }
            #[test] fn fails() { noise(); panic!(\"real\") }
        ",
        )
        .with_env("RUST_TEST_THREADS", threads).with_env("RUST_TEST_NOCAPTURE", "1");
        let run = project.serve().run_tests();
        run.has("counts/passed", 2)
            .has("counts/failed", 1)
            .has("failures/0/message", "real")
            .has("problems", json!([]));
    }
}

#[test]
fn a_configured_command_keeps_its_options_in_reruns() {
    let project = single_crate("#[test] #[ignore] fn slow() { panic!() }\n#[test] fn quick() {}");
    project.write("testloop.toml", "[suites.all]\nrunner = 'cargo'\ncommand = ['cargo', 'test', '-q', '--lib', '--', '--include-ignored']");
    project
        .serve()
        .run_tests()
        .has("failures/0/outcomes", vec!["fail"; 3])
        .has("counts/passed", 1);
}
