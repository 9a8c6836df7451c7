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
