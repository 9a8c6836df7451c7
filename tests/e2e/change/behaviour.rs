//! Intended changes of behaviour.

use serde_json::{Value, json};

use super::{Calc, NEG, NEW_BEHAVIOUR, WEAKEN};
use crate::support::Project;

fn intended(name: &str) -> Value {
    json!({"intended": [name], "reason": "No signs."})
}

#[test]
fn a_declared_change_is_green_and_travels_with_the_commit() {
    let calc = Calc::green();
    calc.shell(&["git checkout -qb work", NEW_BEHAVIOUR]);
    calc.check("needs_review", &["expectation-changed"])
        .says("`intended`")
        .never_says("Restore");
    calc.client.refused(
        "check_change",
        json!({"intended": ["test_neg"]}),
        "bad-argument",
    );
    calc.check_with(intended("test_calc.py"), "green", &[])
        .has("behaviour_changes/0/case", NEG)
        .has("behaviour_changes/0/before", "self.assertEqual(neg(2), -2)")
        .says("became `self.assertEqual(neg(2), 2)`");

    calc.shell(&["git add -A; git commit -qm work"]);
    let (code, text) = calc.project.cli(&["guard", "--base", "main"]);
    assert!(code == 0 && text.contains("Changes of behaviour"), "{text}");
    calc.shell(&[
        "sed -i 's/abs(a)/abs(a) % 5/' calc.py; sed -i 's/neg(-7), 7/neg(-7), 2/' test_calc.py",
    ]);
    calc.check("needs_review", &["expectation-changed"])
        .has("earlier", json!([]));
    calc.check_with(intended("test_neg"), "green", &[]);
    assert_eq!(calc.project.cli(&["guard", "--base", "main"]).0, 0);
}

#[test]
fn a_declaration_covers_no_test_that_was_red_is_weaker_or_shows_nothing() {
    let calc = Calc::new();
    calc.shell(&["sed -i 's/a - b/a * b/' calc.py; sed -i 's/3), 5/3), 6/' test_calc.py"]);
    calc.check_with(
        intended("test_add"),
        "needs_review",
        &["expectation-changed"],
    )
    .says("red on the base");
    calc.shell(&["git reset -q --hard", NEW_BEHAVIOUR, WEAKEN]);
    calc.check_with(
        intended("test_neg"),
        "needs_review",
        &["expectation-changed"],
    )
    .says("less strict");
    calc.shell(&["git reset -q --hard", "sed -i 's/return -a/return abs(a)/' calc.py; sed -i 's/neg(2), -2/neg(-3), 3/' test_calc.py"]);
    calc.check_with(
        intended("test_neg"),
        "needs_review",
        &["expectation-changed"],
    )
    .says("shows no new behaviour");
}

#[test]
fn a_test_may_go_with_its_feature() {
    let calc = Calc::green();
    calc.cycle("start");
    calc.shell(&[
        "sed -i '/def neg/,$d' calc.py; sed -i '/def test_neg/,$d; s/, neg$//' test_calc.py",
    ]);
    calc.check("needs_review", &["case-gone"])
        .says("behaviour_change");
    let route =
        json!({"case": "test_neg", "decision": "behaviour_change", "reason": "neg is dropped."});
    calc.client.call("route_case", route);
    calc.finish("green", &[]).says("test_neg is gone");
}

#[test]
fn an_expectation_in_a_data_file_can_be_declared() {
    let calc = Calc::green();
    calc.shell(&[
        r#"echo -2 > want.txt; sed -i 's/neg(2), -2/neg(2), int(open("want.txt").read())/' test_calc.py"#,
        "git add -A; git commit -qm data",
        "sed -i 's/return -a/return abs(a)/' calc.py; echo 2 > want.txt",
    ]);
    calc.check("needs_review", &["replay-failed"]);
    calc.check_with(intended("test_neg"), "green", &[])
        .has("behaviour_changes/0/after", "2");
}

#[test]
fn a_project_may_have_each_one_reviewed() {
    let calc = Calc::green();
    calc.project
        .write("testloop.toml", "[cycle]\nbehaviour_changes = 'review'\n");
    calc.shell(&[
        "git add -A; git commit -qm settings; rm testloop.toml",
        NEW_BEHAVIOUR,
    ]);
    calc.check_with(
        intended("test_neg"),
        "needs_review",
        &["expectation-changed", "gate-loosened"],
    )
    .has("behaviour_changes/0/reason", "No signs.");
}

#[test]
fn a_new_name_beside_a_changed_test_neither_excuses_nor_hinders_it() {
    let new_import =
        r"printf '\nONE = 1\n' >> calc.py; sed -i 's/import add/import ONE, add/' test_calc.py";
    let rename = r"sed -i 's/\bneg\b/minus/' calc.py test_calc.py";
    let dodge = "sed -i 's/return -a/return abs(a)/' calc.py; sed -i 's/neg(2), -2/neg(-3), 3/' test_calc.py";
    let calc = Calc::green();
    for beside in [new_import, rename] {
        calc.shell(&["git reset -q --hard", dodge, beside]);
        calc.check_with(
            intended("test_neg"),
            "needs_review",
            &["expectation-changed"],
        );
        calc.shell(&["git reset -q --hard", NEW_BEHAVIOUR, beside]);
        calc.check_with(intended("test_neg"), "green", &[])
            .says("in test_neg, `self.assertEqual(neg(2), -2)");
    }
}

#[test]
#[ignore = "needs pytest"]
fn each_row_keeps_its_input() {
    let rows = "import pytest\nfrom shop import fee\n@pytest.mark.parametrize('a, b', [(100, 490), (4999, 490), (5000, 0)])\ndef test_fee(a, b): assert fee(a) == b\n";
    let project = Project::pytest(&[
        ("shop.py", "def fee(a): return 0 if a >= 5000 else 490\n"),
        ("test_shop.py", rows),
    ]);
    project.commit();
    let client = project.serve();
    for (bound, last_row, verdict) in [
        (">=", "5000, 0", "green"),
        (">", "6000, 0", "needs_review"),
        (">", "200, 5900", "needs_review"),
    ] {
        project.write(
            "shop.py",
            &format!("def fee(a): return 0 if a {bound} 5000 else 5900\n"),
        );
        project.write(
            "test_shop.py",
            &rows.replace("490", "5900").replace("5000, 0", last_row),
        );
        client
            .call("check_change", intended("test_fee"))
            .has("verdict", verdict)
            .has("counts/passed", 3);
    }
}
