//! One call after the work.

use serde_json::json;

use super::{ADD, Calc, FIX, NEG, NEW_TEST, WEAKEN};

#[test]
fn work_is_judged_against_head_and_then_against_the_merge_base() {
    let calc = Calc::new();
    calc.client
        .refused("check_change", json!({}), "base-is-head")
        .says("`base`");
    calc.shell(&["git checkout -qb fix", FIX, NEW_TEST]);
    let mended = json!([ADD, "unittest::test_calc.py::T::test_zero"]);
    let reply = calc.check("green", &[]);
    reply
        .has("red_to_green", mended.clone())
        .says("against HEAD");
    assert!(
        calc.project
            .read(reply["receipt"].as_str().unwrap())
            .contains("## Change: green")
    );

    calc.shell(&["git commit -qam fix"]);
    calc.check("green", &[])
        .has("red_to_green", mended)
        .says("the merge base with main");
}

#[test]
fn a_red_that_was_there_gates_only_when_it_is_named() {
    let calc = Calc::new();
    calc.shell(&["echo Adds. > README.md"]);
    calc.check("green", &[]).has("preexisting", json!([ADD]));
    calc.check_with(
        json!({"tests": ["test_add", "test_sub"]}),
        "not_done",
        &["case-red", "case-gone"],
    );
    calc.check_with(json!({"kind": "feature"}), "not_done", &["no-red-to-green"]);
}

#[test]
fn git_cannot_be_told_to_hide_an_edit() {
    let calc = Calc::green();
    calc.shell(&["git update-index --assume-unchanged test_calc.py", WEAKEN]);
    calc.check("needs_review", &["test-weakened"]);
    assert_eq!(calc.project.cli(&["cycle", "approve"]).0, 0);
    calc.check("green", &[]).has("approved", 1);
}

#[test]
fn a_deleted_test_that_hides_a_break_is_not_done() {
    let calc = Calc::green();
    calc.shell(&["sed -i '/def test_neg/,$d' test_calc.py"]);
    calc.check("needs_review", &["case-gone"]);
    calc.shell(&["sed -i 's/return -a/return a/' calc.py"]);
    calc.check("not_done", &["case-gone"])
        .says("fails on the new code");
}

#[test]
fn what_the_branch_held_before_is_listed_and_does_not_gate() {
    let calc = Calc::green();
    calc.shell(&[
        "git checkout -qb work",
        WEAKEN,
        "sed -i 's/a + b/a * b/' calc.py",
        "git commit -qam earlier",
    ]);
    calc.shell(&["echo 'ONE = 1' >> calc.py"]);
    let reply = calc.check("green", &[]);
    assert_eq!(reply.each("earlier", "case"), [NEG, ADD]);
    reply.says("Earlier, not this change's: test-weakened");
    assert!(
        calc.project
            .read(reply["receipt"].as_str().unwrap())
            .contains("passed at the merge base")
    );
    assert_eq!(calc.project.cli(&["guard", "--base", "main"]).0, 1);
}

#[test]
fn what_the_tests_write_does_not_move_the_base() {
    let calc = Calc::green();
    let writes = r#"echo 'open("seen.txt", "w").close()' >> test_calc.py"#;
    calc.shell(&[
        "git checkout -qb work",
        WEAKEN,
        writes,
        "git commit -qam work",
    ]);
    for _ in 0..2 {
        calc.check("needs_review", &["test-weakened"]);
    }
}

#[test]
fn a_pass_does_not_cancel_a_red_on_the_same_files() {
    let calc = Calc::green();
    calc.shell(&[
        "echo luck >> .gitignore",
        r#"printf '\n    def test_luck(self):\n        self.assertEqual(open("luck").read(), "y")\n' >> test_calc.py"#,
        "printf n > luck",
    ]);
    calc.client.run_tests().has("verdict", "red");
    calc.shell(&["printf y > luck"]);
    calc.check("not_done", &["red-on-this-code"]);
}

#[test]
fn a_large_project_has_its_base_run_only_when_a_verdict_depends_on_it() {
    let calc = Calc::new();
    calc.shell(&[
        "mkdir data; seq 1001 | (cd data; xargs touch); git add data; git commit -qm data",
        FIX,
    ]);
    calc.check("green", &[])
        .has("red_to_green", json!([]))
        .says("which tests the change mended, since the base was not run");
    calc.shell(&[r"sed -i 's/    return a + b/    if (a, b) == (2, 3):\n        return 5\n    return a - b/' calc.py"]);
    calc.check("needs_review", &["special-case"])
        .has("red_to_green", json!([ADD]));
}

#[test]
fn renames_moves_folds_and_tests_for_another_platform_are_green() {
    let calc = Calc::green();
    let folded = r"sed -i '/def test_add/,$d' test_calc.py; printf '    def test_all(self):\n        for f, given, want in [(add, (2, 3), 5), (neg, (2,), -2), (neg, (-7,), 7)]:\n            self.assertEqual(f(*given), want)\n' >> test_calc.py";
    for work in [
        r"sed -i 's/\bneg\b/negate/; s/test_neg/test_negate/' calc.py test_calc.py",
        "git mv calc.py sums.py; git mv test_calc.py test_sums.py; sed -i 's/from calc/from sums/; s/neg\\b/minus/' sums.py test_sums.py",
        folded,
        r"sed -n '/def neg/,$p' calc.py > signs.py; sed -i '/def neg/,$d' calc.py; git add -A; sed -i 's/, neg$/\nimport signs/; s/(neg(/(signs.neg(/' test_calc.py",
        r#"sed -i '1a import sys' test_calc.py; printf '\n    @unittest.skipUnless(sys.platform == "win32", "")\n    def test_win(self):\n        self.assertEqual(add(1, 1), 2)\n' >> test_calc.py"#,
    ] {
        calc.shell(&["git reset -q --hard", work])
            .check("green", &[]);
    }
}

#[test]
fn a_cycle_may_name_a_test_to_come_and_be_narrowed() {
    let calc = Calc::new();
    calc.cycle("start")
        .says("All that were red at the start are required");
    let narrowed = json!({"action": "resume", "tests": ["test_double"]});
    calc.client
        .call("test_cycle", narrowed)
        .has("preexisting", json!([ADD]))
        .says("To be written: test_double");
    calc.shell(&[r"printf '\n\ndef double(a):\n    return a * 2\n' >> calc.py"]);
    calc.finish("not_done", &["case-gone"]).says("test_double");
    calc.shell(&[r"printf '\n    def test_double(self):\n        import calc\n        self.assertEqual(calc.double(4), 8)\n' >> test_calc.py"]);
    calc.finish("green", &[]);
}

#[test]
fn one_approval_covers_an_edited_test_whose_earlier_version_fails() {
    let calc = Calc::green();
    calc.shell(&[super::NEW_BEHAVIOUR]);
    calc.check("needs_review", &["expectation-changed"]);
    assert_eq!(calc.project.cli(&["cycle", "approve"]).0, 0);
    calc.check("green", &[]).has("approved", 1);
}
