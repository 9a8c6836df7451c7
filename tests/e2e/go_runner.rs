//! Selection and reruns with the real `go test`.

use serde_json::json;

use crate::support::{Project, Tool};

fn module(files: &[(&str, &str)]) -> Project {
    let project = Project::needing(Tool::Go, &[("go.mod", "module till\n\ngo 1.19\n")]);
    for (path, source) in files {
        let (header, body) = source.split_once("---").unwrap_or(("", source));
        project.write(
            path,
            &format!("{header}\n\npackage till\nimport \"testing\"\n{body}"),
        );
    }
    project
}

#[test]
#[ignore = "needs go"]
fn a_subtest_is_rerun_after_the_steps_before_it() {
    let steps = r#"
func TestDay(t *testing.T) {
    sum := 0
    t.Run("sell", func(t *testing.T) { sum += 10 })
    t.Run("a::b (\x00) [refund]", func(t *testing.T) { if sum += 4; sum == 14 || sum < 0 { t.Fatal(sum) } })
}
func TestLater(t *testing.T) {}"#;
    let project = module(&[("till_test.go", steps)]);
    let client = project.serve();
    let first_red = client.call("run_tests", json!({"fail_fast": true}));
    client
        .call("get_run", json!({"run_id": first_red["run_id"]}))
        .has("counts/total", 2)
        .has("failures/0/outcomes", vec!["fail"; 3])
        .has("problems", json!([]));
    project.edit("till_test.go", "sum += 4", "sum -= 4");
    for selection in [
        json!({"only_failed": true}),
        json!({"tests": ["TestDay/a::b_(\\x00)_[refund]"]}),
        json!({"keyword": "[REFUND"}),
    ] {
        let run = client.call("run_tests", selection);
        run.has("verdict", "green").has("counts/total", 1);
    }
}

#[test]
#[ignore = "needs go"]
fn a_file_that_a_build_constraint_leaves_out_is_named() {
    let red = "func TestRows(t *testing.T) { t.Fail() }";
    let tagged = format!("//go:build integration---{red}");
    let project = module(&[
        (
            "db/rows_test.go",
            "//go:build !integration---func TestRows(t *testing.T) {}",
        ),
        ("db/slow_test.go", &tagged),
        ("db/rows_plan9_test.go", red),
        ("db/live/live_test.go", &tagged),
        ("db/testdata/sample_test.go", red),
    ]);
    let client = project.serve();
    let select = |tests: &[&str]| client.call("run_tests", json!({"tests": tests}));
    select(&["db"])
        .has("verdict", "green")
        .says("Build tags leave out db/live/live_test.go (`integration`), db/slow_test.go (`integration`).");
    select(&[
        "db/rows_test.go",
        "db/slow_test.go",
        "db/rows_plan9_test.go",
    ])
    .has("verdict", "error")
    .says("db/slow_test.go (it is behind the build tag `integration`)")
    .says("db/rows_plan9_test.go (it is built only for plan9)");

    let config = "[suites.go]\nrunner = 'go'\nenv = { GOFLAGS = '-tags=integration' }";
    project.write("testloop.toml", config);
    select(&["db/slow_test.go"])
        .has("verdict", "red")
        .has("problems", json!([]));
}

#[test]
#[ignore = "needs go"]
fn a_table_that_was_red_hides_no_further_red_row() {
    let table = "func TestFees(t *testing.T) {\n\tfor at, want := range []int{1, 2, 3} {\n\t\t\
        if got := Fees[at]; got != want {\n\t\t\tt.Errorf(\"got %d, want %d\", got, want)\n\t\t}\n\t}\n}";
    let project = module(&[("till_test.go", table)]);
    project.write("till.go", "package till\n\nvar Fees = []int{0, 2, 3}\n");
    project.commit();
    project.append("till.go", "// In cents.\n");
    let client = project.serve();
    let check = || client.call("check_change", json!({}));
    check().has("verdict", "green").says("If you were to fix");
    project.edit("till.go", "2, 3", "2, 4");
    check()
        .has("verdict", "not_done")
        .says("preexisting-changed");
}
