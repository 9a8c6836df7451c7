//! Git as people use it, in mid-cycle.

use serde_json::json;

use super::{ADD, Calc, FIX, NEG, NEW_BEHAVIOUR, NEW_TEST, WEAKEN, judged};

/// A remote and a colleague's clone of it, which the project ignores.
const REMOTE: &str =
    "git clone -q --bare . .git/remote; git remote add origin .git/remote; git fetch -q
git branch -qu origin/main; git clone -q .git/remote .git/colleague";

fn colleague_pushes(calc: &Calc) {
    calc.shell(&[
        "cd .git/colleague; git pull -q",
        NEW_BEHAVIOUR,
        "git commit -qam theirs; git push -q",
    ]);
}

#[test]
fn a_pull_brings_no_blame_however_it_meets_the_agents_commits() {
    for (before, pull) in [
        ("git stash -q", "git pull -q; git stash pop -q"),
        ("git commit -qam own", "git pull -q --rebase"),
        ("git commit -qam own", "git pull -q --no-rebase --no-edit"),
        ("git commit -qam own", "git pull -q --no-rebase --no-commit"),
        ("git commit -qam own; git push -q", "git pull -q"),
    ] {
        let calc = Calc::new();
        calc.shell(&[REMOTE]).cycle("start");
        calc.shell(&[FIX, before]);
        colleague_pushes(&calc);
        calc.shell(&[pull])
            .finish("green", &[])
            .has("red_to_green", json!([ADD]));
    }
}

#[test]
fn pushing_and_pulling_washes_nothing_away() {
    let calc = Calc::new();
    calc.shell(&[REMOTE]).cycle("start");
    calc.shell(&[FIX, WEAKEN, "git commit -qam own; git push -q"]);
    calc.shell(&["cd .git/colleague; git pull -q; echo x > theirs.txt; git add -A; git commit -qm theirs; git push -q"]);
    calc.shell(&["git pull -q; git checkout -qb other"])
        .finish("needs_review", &["test-weakened"]);
}

#[test]
fn a_rebase_keeps_what_the_branch_had_before_the_cycle_out_of_the_verdict() {
    let calc = Calc::new();
    calc.shell(&[REMOTE, "git checkout -qb work; sed -i 's/assertEqual(add(2, 3), 5)/assertGreater(add(2, 3), 4)/' test_calc.py; git commit -qam before"]);
    calc.cycle("start");
    colleague_pushes(&calc);
    calc.shell(&[FIX, "git commit -qam own; git pull -q --rebase origin main"]);
    assert_eq!(calc.finish("green", &[]).each("earlier", "case"), [ADD]);
}

#[test]
fn a_cycle_on_another_branch_does_not_fail_a_hotfix() {
    let calc = Calc::new();
    calc.shell(&[
        "git checkout -qb feature",
        FIX,
        NEW_TEST,
        "git commit -qam feature",
    ])
    .cycle("start");
    calc.shell(&["git checkout -q main", FIX]);
    calc.check("green", &[]).says("open on another branch");
    calc.finish("green", &[]);
}

#[test]
fn amending_on_a_new_branch_is_no_switch() {
    let calc = Calc::green();
    calc.shell(&[NEW_TEST, "git commit -qam zero"])
        .cycle("start");
    calc.shell(&["git checkout -qb other; sed -i '/def test_zero/,$d' test_calc.py; git commit -qa --amend --allow-empty -m zero"]);
    calc.finish("not_done", &["case-gone"]);
}

#[test]
fn stashing_earlier_work_is_no_deletion_unless_it_was_required() {
    let calc = Calc::new();
    calc.shell(&[NEW_TEST]).cycle("start");
    calc.shell(&["git stash -q", FIX])
        .finish("not_done", &["case-gone"]);
    let narrowed = json!({"action": "finish", "tests": ["test_add"]});
    judged(calc.client.call("test_cycle", narrowed), "green", &[]).says("in a stash");
}

#[test]
fn a_cycle_outlives_git_clean() {
    for (work, verdict, rules) in [
        ("true", "green", &[][..]),
        (WEAKEN, "needs_review", &["test-weakened"]),
    ] {
        let calc = Calc::new();
        let started = calc.cycle("start");
        calc.shell(&[work, FIX, "git commit -qam own; git clean -qfdx"]);
        calc.finish(verdict, rules)
            .has("cycle_id", started["cycle_id"].clone())
            .says("the store was deleted");
    }
}

#[test]
fn work_that_was_done_before_start_is_judged_against_head() {
    let calc = Calc::new();
    calc.shell(&[FIX, WEAKEN]).cycle("start");
    calc.finish("needs_review", &["test-weakened"])
        .has("findings/0/case", NEG);
}

#[test]
fn a_submodule_is_judged_with_the_project_and_a_sparse_checkout_is_named() {
    let calc = Calc::green();
    calc.shell(&[
        "git init -q .git/lib; (cd .git/lib; echo 'K = 1' > k.py; git add -A; git commit -qm k)",
        "git -c protocol.file.allow=always submodule -q add ./.git/lib lib",
        "sed -i '1i from lib.k import K' calc.py; sed -i 's/return -a/return -a * K/' calc.py",
        "mkdir docs; touch docs/a.md; git add -A; git commit -qm lib; git sparse-checkout set --no-cone '/*' '!/docs'",
    ]);
    calc.shell(&[NEW_TEST])
        .check("green", &[])
        .says("1 file outside the sparse checkout");
    calc.shell(&["echo 'K = 2' > lib/k.py"])
        .check("not_done", &["case-broken"]);
}

#[test]
fn tests_behind_a_link_are_watched_by_a_cycle_and_named_by_a_check() {
    let outside = tempfile::tempdir().unwrap();
    let calc = Calc::new();
    let target = outside.path().join("test_calc.py").display().to_string();
    calc.shell(&[
        &format!("mv test_calc.py {target}; ln -s {target} test_calc.py; git commit -qam link"),
        FIX,
    ]);
    calc.check("green", &[]).says("edits behind test_calc.py");
    calc.shell(&["git checkout -q calc.py"]).cycle("start");
    calc.shell(&[FIX, &format!("sed -i '/neg(-7)/d' {target}")])
        .finish("needs_review", &["test-weakened"]);
}

#[test]
fn the_store_keeps_only_uncommitted_files_and_gives_their_room_back() {
    let calc = Calc::new();
    let mebibytes = || {
        calc.project
            .run("du", &["-sm", ".testloop"])
            .split('\t')
            .next()
            .unwrap()
            .parse::<u32>()
            .unwrap()
    };
    calc.shell(&["head -c 8M /dev/urandom > a.bin; git -c core.compression=0 add -A; git commit -qm a; head -c 4M /dev/urandom > b.bin"]);
    calc.cycle("start");
    assert!((4..12).contains(&mebibytes()));
    calc.shell(&[FIX]).finish("green", &[]);
    assert!(mebibytes() <= 2);
}

#[test]
fn each_worktree_is_tested_on_its_own_and_named() {
    let calc = Calc::green();
    calc.client.run_tests().never_says("Worktree");
    calc.shell(&["git worktree add -q .claude/w; sed -i 's/a + b/a - b/' .claude/w/calc.py"]);
    calc.client
        .run_tests()
        .has("verdict", "green")
        .says("For another, pass `worktree`");
    let there = json!({"worktree": ".claude/w"});
    let red = calc.client.call("run_tests", there.clone());
    red.has("verdict", "red").says("/.claude/w");
    calc.client
        .call("get_run", json!({"run_id": red["run_id"]}))
        .has("worktree", red["worktree"].clone());
    calc.check_with(there, "not_done", &["case-broken"]);

    calc.client.call(
        "test_cycle",
        json!({"action": "start", "worktree": ".claude/w"}),
    );
    calc.client
        .refused("test_cycle", json!({"action": "finish"}), "no-open-cycle");
    calc.shell(&["git init -q other"]);
    for path in ["other", "..", ".claude"] {
        calc.client
            .refused("run_tests", json!({"worktree": path}), "bad-argument");
    }
}
