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

/// A crate in a folder of its own, whose one test holds nothing, under a mutation threshold.
fn crate_under_cargo_mutants() -> Project {
    let config = "[suites.shop]\nrunner = 'cargo'\ncwd = 'shop'
        [proof]\nseconds = 0
        [mutation]\ncommand = ['cargo', 'mutants', '--in-diff', '{diff}']\ncwd = 'shop'
        report = 'mutants.out/outcomes.json'\nthreshold = 100";
    let code = "const UNIT: &str = \"kg\";\n
        pub fn label(weight: u8) -> String {
            let text = weight.to_string();
            format!(\"{text}{UNIT}\")
        }\n";
    let project = Project::needing(
        Tool::CargoMutants,
        &[
            ("testloop.toml", config),
            (".gitignore", "target\nmutants.out*\nCargo.lock\n"),
            (
                "shop/Cargo.toml",
                "[package]\nname = 'shop'\nedition = '2021'\n[workspace]\n[lib]\ndoctest = false",
            ),
            ("shop/src/lib.rs", code),
            (
                "shop/tests/label.rs",
                "#[test]\nfn runs() { shop::label(3); }\n",
            ),
        ],
    );
    project.commit();
    project
}

#[test]
#[ignore = "needs cargo-mutants"]
fn cargo_mutants_counts_for_a_change_in_the_body_of_a_function() {
    let project = crate_under_cargo_mutants();
    let client = project.serve();
    project.edit("shop/src/lib.rs", "{text}{UNIT}", "{text} {UNIT}");
    client
        .call("check_change", json!({}))
        .has("verdict", "not_done")
        .says("0 of 2 mutants were caught");

    project.append(
        "shop/tests/label.rs",
        "#[test]\nfn has_a_space() { assert_eq!(shop::label(3), \"3 kg\"); }\n",
    );
    client
        .call("check_change", json!({}))
        .has("verdict", "green")
        .says("2 of 2 mutants were caught");
}

#[test]
#[ignore = "needs cargo-mutants"]
fn cargo_mutants_may_find_no_mutant_in_a_change() {
    let project = crate_under_cargo_mutants();
    project.edit("shop/src/lib.rs", "kg", "lb");
    let reply = project.serve().call("check_change", json!({}));
    reply.has("verdict", "green").never_says("not measured");
}
