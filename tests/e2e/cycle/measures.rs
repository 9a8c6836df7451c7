//! Coverage and mutation results for the changed lines.

use serde_json::json;

use super::Shop;
use crate::support::{Project, Tool};

fn coverage(format: &str, threshold: &str) -> Shop {
    let shop = Shop::new();
    let command = format!("coverage run -m pytest && coverage {format} -o report");
    let config =
        format!("[coverage]\ncommand = ['sh', '-c', '{command}']\nreport = 'report'\n{threshold}");
    shop.project.write("testloop.toml", &config);
    shop.start(json!({}));
    shop.fix();
    shop.project
        .append("shop.py", "\ndef refund(price):\n    return -price\n");
    shop
}

#[test]
#[ignore = "needs pytest"]
fn coverage_advises_and_a_threshold_gates() {
    coverage("xml", "")
        .finish("green", &[])
        .says("2 of 3 changed lines ran, 67%; missed shop.py:6");

    let shop = coverage("lcov", "threshold = 90");
    shop.project.edit("testloop.toml", "= 90", "= 9");
    shop.finish("not_done", &["below-threshold", "gate-loosened"])
        .says("threshold 90%");
    shop.project.edit("testloop.toml", "= 9", "= 90");
    shop.project.append(
        "test_shop.py",
        "def test_refund():\n    import shop\n    assert shop.refund(1) == -1\n",
    );
    shop.finish("green", &[]).has("coverage/percent", 100.0);
}

#[test]
#[ignore = "needs pytest"]
fn an_old_report_is_not_a_measurement() {
    let shop = Shop::new();
    shop.project.write(
        "testloop.toml",
        "[coverage]\ncommand = ['true']\nreport = 'report'\nthreshold = 1",
    );
    shop.project.write("report", "SF:shop.py\nDA:3,1\n");
    shop.start(json!({}));
    shop.fix();
    shop.finish("not_done", &["below-threshold"])
        .says("not measured")
        .has("coverage/percent", json!(null));
}

#[test]
#[ignore = "needs go"]
fn a_go_profile_and_a_mutation_report_are_read() {
    let config = "[coverage]\ncommand = ['go', 'test', '-coverprofile=cover.out']\nreport = 'cover.out'
        [mutation]\ncommand = ['sh', '-c', 'grep -q Half $0 && cp made.json mutants.json', '{diff}']\nreport = 'mutants.json'";
    let mutant =
        |line: u32, status| json!({"location": {"start": {"line": line}}, "status": status});
    let mutants = [
        mutant(1, "Survived"),
        mutant(3, "Killed"),
        mutant(4, "Survived"),
    ];
    let shop = Shop::of(Project::needing(
        Tool::Go,
        &[
            ("testloop.toml", config),
            (
                "made.json",
                &json!({"files": {"shop.go": {"mutants": mutants}}}).to_string(),
            ),
            ("go.mod", "module example.com/shop\ngo 1.18"),
            (
                "shop.go",
                "package shop\nfunc Half(n int) int {\nreturn n / 2\n}\n",
            ),
            (
                "shop_test.go",
                "package shop\nimport \"testing\"\nfunc TestHalf(t *testing.T) { if Half(5) != 3 { t.Fail() } }",
            ),
        ],
    ));
    shop.start(json!({}));
    shop.project.edit(
        "shop.go",
        "return n / 2",
        "if n < 0 {\nreturn n / -2\n}\nreturn (n + 1) / 2",
    );
    let done = shop.finish("green", &[]);
    done.has("coverage/missed/0", "shop.go:4")
        .says("1 of 2 mutants were caught");
}
