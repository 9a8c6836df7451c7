//! doctor, completions and the report.

use crate::support::Project;

#[test]
fn doctor_names_what_is_broken_and_shows_no_key() {
    let project = Project::scripted("").with_env("OPENAI_API_KEY", "hidden");
    let (code, text) = project.cli(&["doctor"]);
    assert!(
        code == 0 && text.contains("OPENAI_API_KEY: set") && !text.contains("hidden"),
        "{text}"
    );
    project.edit("testloop.toml", "'sh', ", "'no-such-runner', ");
    project.write(".testloop/state/store.sqlite", &"not a store".repeat(99));
    let (code, text) = project.cli(&["doctor"]);
    assert!(
        code == 1 && text.starts_with("2 problems") && text.contains("no-such-runner"),
        "{text}"
    );
}

#[test]
fn bash_completes_the_commands_of_tools() {
    let project = Project::new(&[]);
    project.write("complete", &project.cli(&["completions", "bash"]).1);
    let ask = ". ./complete; COMP_WORDS=(testloop gates --pl); COMP_CWORD=2; _testloop testloop --pl gates; echo $COMPREPLY";
    assert_eq!(project.run("bash", &["-c", ask]), "--plan-only\n");
}

#[test]
fn the_report_shows_names_as_text_and_marks_a_stale_run() {
    let project = Project::scripted(
        "report '<testcase name=\"&lt;script>a\"><failure message=\"&lt;img src=b>\"/></testcase>'",
    );
    project.cli(&["test"]);
    let page = || {
        assert_eq!(project.cli(&["report"]).0, 0);
        project.read(".testloop/state/report.html")
    };
    let fresh = page();
    assert!(fresh.contains("&lt;script&gt;a") && fresh.contains("&lt;img src=b&gt;"));
    assert!(
        ["<script", "<img", ">stale<"]
            .iter()
            .all(|markup| !fresh.contains(markup))
    );
    project.append("test.sh", "\n");
    assert!(page().contains(">stale<"));
}
