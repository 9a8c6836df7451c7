//! The real Maven and Gradle, on Debian's offline repository. `scripts/try-jvm` runs these.

use serde_json::json;

use crate::support::{Project, Tool};

const PROJECTS: &str = include_str!("../data/transcripts/projects.toml");
const CART: &str = "core/src/main/java/shop/Cart.java";
const CART_TEST: &str = "core/src/test/java/shop/CartTest.java";

/// The project whose output the parsers' transcripts hold.
fn project(name: &str, tool: Tool) -> Project {
    let projects: toml::Table = PROJECTS.parse().unwrap();
    let project = Project::needing(tool, &[(".gitignore", "target\nbuild\n.gradle")]);
    for table in ["jvm-sources", name] {
        for (path, text) in projects[table].as_table().unwrap() {
            if path != "extends" {
                project.write(path, text.as_str().unwrap());
            }
        }
    }
    project
}

fn check(project: &Project, suite: &str) {
    project.commit();
    let client = project.serve();
    let run_tests = |mut arguments: serde_json::Value| {
        arguments["wait_seconds"] = 600.into();
        client.call("run_tests", arguments)
    };
    let run = run_tests(json!({}));
    run.has(
        "counts",
        json!({"total": 8, "passed": 4, "failed": 2, "errored": 1, "skipped": 1, "quarantined": 0, "reused": 0}),
    );
    run.has("problems", json!([])).has("reruns_not_made", 0);
    let wrong = run.failure(&format!("{suite}::core/shop.CartTest::fails"));
    assert_eq!(wrong["location"], format!("{CART_TEST}:7"));
    assert_eq!([&wrong["expected"], &wrong["actual"]], ["3", "2"]);
    assert_eq!(run.failure("::throwsUp")["location"], format!("{CART}:4"));
    assert_eq!(run.failure("::rows[2]")["outcomes"], json!(vec!["fail"; 3]));

    let selection = json!({"tests": ["CartTest::passes", "app/src/test"]});
    let selected = run_tests(selection.clone());
    selected.has("verdict", "green").has("counts/total", 2);
    let by_keyword = run_tests(json!({"keyword": "WHENEMPTY"}));
    by_keyword.has("verdict", "green").has("counts/total", 1);

    project.edit(CART, "return 2;", "return missing;");
    run_tests(selection)
        .has("problems/0/code", "build-failed")
        .says(&format!("{CART}:3"));

    project.edit(CART, "return missing;", "System.exit(0); return 2;");
    project.write(
        "testloop.toml",
        &format!("suites.{suite}.rerun_budget_seconds = 1"),
    );
    run_tests(json!({"tests": ["CartTest::passes"]})).has("problems/0/code", "ended-early");

    project.edit(CART, "System.exit(0); ", "");
    project.edit(CART_TEST, "@Test void fails", "@Disabled @Test void fails");
    std::fs::remove_file(project.path("testloop.toml")).unwrap();
    run_tests(json!({"tests": ["CartTest::skipped"]})).has("problems/0/code", "nothing-ran");
    let (code, reply) = project.cli(&["guard", "--base", "HEAD"]);
    assert_eq!(code, 1, "{reply}");
    assert!(reply.contains("shop.CartTest::fails"), "{reply}");
}

#[test]
#[ignore = "needs Maven"]
fn maven_names_selects_and_reruns_the_tests_of_all_modules() {
    check(&project("maven-mixed", Tool::Maven), "maven");
}

#[test]
#[ignore = "needs Gradle"]
fn gradle_names_selects_and_reruns_the_tests_of_all_projects() {
    check(&project("gradle-mixed", Tool::Gradle), "gradle");
}
