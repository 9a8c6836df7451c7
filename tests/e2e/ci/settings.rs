//! A pull request is held to the settings of its base.

use super::Remote;

const ACCEPTS_REVIEW: &str = "ci.needs_review = 'pass'\n";

#[test]
fn only_the_base_decides_whether_a_review_fails_the_job() {
    let strict = Remote::new("");
    strict.0.append("testloop.toml", ACCEPTS_REVIEW);
    strict.weaken();
    strict
        .pull_request()
        .testloop("guard --fetch")
        .with_code(4)
        .says("gate-loosened");

    let lenient = Remote::new(ACCEPTS_REVIEW);
    lenient.weaken();
    let job = lenient.pull_request();
    job.testloop("guard --fetch")
        .with_code(0)
        .says("needs_review:")
        .says("::warning file=");
    assert_eq!(job.folder.read("output"), "verdict=needs_review\n");
    assert_eq!(lenient.0.cli(&["guard", "--base", "stable"]).0, 4);
}

#[test]
fn no_edit_of_the_suites_hides_a_red_test() {
    for loosening in [
        "suites.unittest.enabled = false",
        "suites.unittest.command = ['python3', '-m', 'unittest', '-k', 'fee']",
        "suites.unittest = {runner = 'command', command = ['true']}",
        "suites.other = {runner = 'command', command = ['true']}",
    ] {
        let remote = Remote::new(ACCEPTS_REVIEW);
        remote.0.append("testloop.toml", loosening);
        remote.commit_edit("calc.py", "a + b", "a - b");
        let ended = remote.pull_request().testloop("guard --fetch");
        ended
            .with_code(1)
            .says("case-broken")
            .says("command-changed");
    }
}

#[test]
fn the_bases_checks_run_beside_the_changes_own() {
    let gates = "checks.s = {layer = 'smoke', command = ['grep', '-q', '+', 'calc.py']}\n\
        surfaces.code = {paths = ['*.py'], checks = ['s']}\n";
    for (from, to, failed) in [
        ("'grep', '-q', '+', 'calc.py'", "'true'", "s@base"),
        (
            "layer = 'smoke'",
            "layer = 'smoke', advisory = true",
            "s@base",
        ),
        ("'*.py'", "'*.txt'", "s"),
        (
            gates,
            "checks.t.command = ['true']\ngates.ignore = ['*']",
            "s",
        ),
    ] {
        let remote = Remote::new(&format!("{ACCEPTS_REVIEW}{gates}"));
        remote.0.edit("testloop.toml", from, to);
        remote.commit_edit("calc.py", "a + b", "a - b");
        let ended = remote
            .pull_request()
            .testloop("gates --stage premerge --fetch");
        ended
            .with_code(1)
            .says(&format!("- {failed} (smoke) failed"))
            .says("Needs review");
    }
}

#[test]
fn a_store_that_comes_with_the_change_is_refused() {
    let remote = Remote::new("");
    remote.weaken();
    assert_eq!(remote.0.cli(&["check", "--base", "stable"]).0, 4);
    assert_eq!(remote.0.cli(&["cycle", "approve"]).0, 0);
    remote.shell("git add -f .testloop/state");
    remote.0.commit();
    remote
        .pull_request()
        .testloop("check --fetch")
        .with_code(3)
        .says("state-committed");
}

const LINT: &str = "checks.lint = {command = ['make', 'lint']}\n\
    checks.cli = {layer = 'smoke', glob = 'smokes/*.sh', command = ['sh', '{file}']}\n";

fn remote_with_lint() -> Remote {
    let remote = Remote::new(LINT);
    remote.shell("git checkout -q stable");
    let makefile = "lint:\n\tsh lint.sh\n\truff check --version || :\nother:\n\techo 1\n";
    remote.0.write("Makefile", makefile);
    remote.0.write("lint.sh", "! grep -q TODO calc.py\n");
    remote.0.write("smokes/a.sh", "grep -q def calc.py\n");
    remote.0.commit();
    remote.shell("git checkout -qB topic");
    remote
}

#[test]
fn an_edit_of_what_a_check_runs_needs_a_review() {
    for (edit, loss) in [
        ("echo 'exit 0' > lint.sh", "lint.sh gained `exit 0`"),
        (
            "sed -i 's/sh lint/-sh lint/' Makefile",
            "`lint` in Makefile gained",
        ),
        (
            "echo true > smokes/a.sh",
            "smokes/a.sh lost `grep -q def calc.py`",
        ),
        ("echo 'lint.select = []' > ruff.toml", "ruff.toml is new"),
        ("git rm -q testloop.toml", "the check cli was removed"),
    ] {
        let remote = remote_with_lint();
        remote.shell(edit);
        remote.0.commit();
        let job = remote.pull_request();
        job.testloop("guard --fetch").with_code(4).says(loss);
        job.testloop("gates --fetch").with_code(4).says(loss);
    }
}

#[test]
fn a_script_may_gain_checks_and_another_task_may_change() {
    let remote = remote_with_lint();
    remote
        .shell("echo 'grep -q add calc.py' | tee -a lint.sh smokes/a.sh && sed -i s/1/2/ Makefile");
    remote.0.commit();
    remote
        .pull_request()
        .testloop("gates --stage full --fetch")
        .with_code(0);
}

#[test]
fn a_skipped_test_fails_the_gates_job_though_reviews_pass() {
    let remote = Remote::new(&format!("{ACCEPTS_REVIEW}checks.t.suite = 'unittest'\n"));
    remote.commit_edit(
        "tests/test_calc.py",
        "    def test_fee",
        "    @unittest.skip('x')\n    def test_fee",
    );
    remote.pull_request().testloop("gates --fetch").with_code(4);
}

#[test]
fn a_hook_refuses_to_judge_a_push_of_another_commit() {
    let remote = Remote::new("");
    remote.weaken();
    let job = remote
        .checkout("stable")
        .with("PRE_COMMIT_TO_REF", &remote.id_of("topic"));
    job.testloop("guard --base main --fetch")
        .with_code(3)
        .says("push-not-checked-out");
}
