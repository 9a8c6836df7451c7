//! Which commit a job measures from, and what it fetches for that.

use serde_json::json;

use super::Remote;

const CHECK: &str = "checks.c.command = ['true']\ngates.unmapped = 'warn'\n";

#[test]
fn nothing_is_fetched_unasked_and_then_only_what_is_needed() {
    let remote = Remote::new(CHECK);
    (0..5).for_each(|_| remote.add_prose());
    let base = remote.id_of("stable");
    for command in ["check", "guard", "gates --stage premerge"] {
        let job = remote.pull_request();
        job.testloop(command).with_code(3).says("`--fetch`");
        assert_eq!(job.git("rev-list --count HEAD"), "1");
        job.testloop(&format!("{command} --fetch --json"))
            .with_code(0)
            .says(&base);
        assert_eq!(job.git("rev-list --count HEAD"), "3");
    }
}

#[test]
fn a_checkout_of_the_branch_itself_is_deepened_to_where_it_left_the_base() {
    let remote = Remote::new("");
    let fork = remote.id_of("stable");
    remote.weaken();
    (0..4).for_each(|_| remote.add_prose());
    remote.shell("git checkout -q stable");
    (0..3).for_each(|_| remote.add_prose());
    let job = remote
        .checkout("topic")
        .on_github("pull_request", json!({}));
    let job = job.with("GITHUB_BASE_REF", "stable");
    job.testloop("guard --fetch")
        .with_code(4)
        .says(&fork[..10])
        .says("test-weakened");
    // With no service around it, a base may be named in any of these ways.
    for name in ["stable", "origin/stable", "HEAD~5", &fork] {
        let job = remote.checkout("topic");
        job.testloop(&format!("guard --base {name}"))
            .with_code(3)
            .says("`--fetch`");
        job.testloop(&format!("guard --base {name} --fetch"))
            .with_code(4)
            .says(&fork[..10]);
    }
}

#[test]
fn each_event_of_each_service_finds_its_base() {
    let remote = Remote::new("");
    remote.weaken();
    remote.add_prose();
    let [main, stable] = ["main", "stable"].map(|branch| remote.id_of(branch));
    let zeros = "0".repeat(40);
    let on_gitlab = || {
        remote
            .checkout("topic")
            .with("GITLAB_CI", "true")
            .with("CI_DEFAULT_BRANCH", "main")
    };
    let queue = json!({"merge_group": {"base_sha": stable, "base_ref": "refs/heads/stable"}});
    for (job, base) in [
        (
            remote.checkout("topic").on_github("merge_group", queue),
            &stable,
        ),
        (remote.push(&stable), &stable),
        (remote.push(&zeros), &main),
        // A forced push has taken this commit away.
        (remote.push(&"a".repeat(40)), &main),
        (
            on_gitlab().with("CI_MERGE_REQUEST_DIFF_BASE_SHA", &stable),
            &stable,
        ),
        (
            on_gitlab().with("CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "stable"),
            &stable,
        ),
        (on_gitlab().with("CI_COMMIT_BEFORE_SHA", &stable), &stable),
    ] {
        job.testloop("guard --fetch")
            .with_code(4)
            .says(&format!("against {base:.10}"));
    }
}

#[test]
fn a_file_that_the_job_left_does_not_make_head_the_base() {
    let remote = Remote::new("");
    remote.weaken();
    let job = remote.pull_request();
    job.folder.write("work/built.txt", "");
    job.testloop("check --fetch")
        .with_code(4)
        .says("against stable");
}

#[test]
fn the_pr_stage_goes_on_without_its_base_and_says_so() {
    let remote = Remote::new(CHECK);
    remote.weaken();
    let job = remote.pull_request();
    job.testloop("gates")
        .with_code(0)
        .says("Warning: this clone lacks the base");
    job.testloop("gates --fetch")
        .with_code(4)
        .says("test-weakened");
}

#[test]
fn an_agent_in_a_job_keeps_its_own_base() {
    let remote = Remote::new("");
    let project = remote
        .0
        .with_env("GITHUB_ACTIONS", "true")
        .with_env("GITHUB_BASE_REF", "main");
    project.append("calc.py", "# more\n");
    project
        .serve()
        .call("check_change", json!({}))
        .says("against HEAD");
}
