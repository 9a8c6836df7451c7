//! Reports, annotations and the step's summary.

use super::Remote;

#[test]
fn a_refusal_writes_both_reports_and_the_summary() {
    let remote = Remote::new("");
    remote.add_prose();
    for command in ["check", "guard", "gates --stage premerge"] {
        let job = remote.pull_request();
        let ended = job.testloop(&format!(
            "{command} --junit ../out/r.xml --markdown ../out/r.md"
        ));
        ended.with_code(3).says("::error title=unknown-revision::");
        assert!(job.folder.read("out/r.xml").contains("errors=\"1\""));
        assert!(job.folder.read("out/r.md").contains("--fetch"));
        let summary = job.folder.read("summary.md");
        assert!(summary.starts_with("An earlier step.") && summary.contains("no verdict"));
        assert_eq!(job.folder.read("output"), "verdict=error\n");
    }
}

#[test]
fn no_message_starts_a_workflow_command() {
    let remote = Remote::new("checks.tests.suite = 'unittest'\ngates.unmapped = 'warn'\n");
    let hostile = r"self.fail('a\n::stop-commands::x\r  ::add-mask::y ##[error]z 5%0A')";
    remote.commit_edit("tests/test_calc.py", "self.assertEqual(fee(), 5)", hostile);
    let job = remote.pull_request();
    for command in [
        "guard --fetch",
        "gates --stage premerge",
        "guard --json",
        "test",
    ] {
        let ended = job.testloop(command);
        assert!(!ended.with_code(1).log.contains("##["), "{}", ended.log);
        let lines = ended.log.split(['\n', '\r']).map(str::trim_start);
        let commands: Vec<_> = lines.filter(|line| line.starts_with("::")).collect();
        let is_ours = |line: &&str| line.contains(" file=tests/test_calc.py,line=");
        assert!(commands.iter().all(is_ours), "{}", ended.log);
        let has_the_failure = commands
            .iter()
            .any(|line| line.starts_with("::error file=tests/test_calc.py,line=11,"));
        assert_eq!(has_the_failure, command != "test", "{}", ended.log);
    }
}

#[test]
fn a_linters_places_are_annotated_from_the_top_of_the_repository() {
    let remote = Remote::new("");
    remote.0.write("api/a.py", "");
    remote.0.write(
        "api/testloop.toml",
        "checks.lint.command = ['sh', '-c', 'echo a.py:7:1: E1 unused; exit 1']",
    );
    remote.0.commit();
    let ended = remote.pull_request().testloop("gates --fetch --root api");
    ended
        .with_code(1)
        .says("::error file=api/a.py,line=7,title=lint::a.py:7:1: E1 unused");
}

#[test]
fn a_declared_change_of_behaviour_reaches_the_reviewer_with_its_reason() {
    let remote = Remote::new("checks.tests.suite = 'unittest'\ngates.unmapped = 'warn'\n");
    remote.0.edit("calc.py", "return 5", "return 6");
    remote.0.edit("tests/test_calc.py", "fee(), 5", "fee(), 6");
    let declare = [
        "check",
        "--intended",
        "test_fee",
        "--reason",
        "The fee is 6 from May.",
    ];
    assert_eq!(remote.0.cli(&declare).0, 0);
    remote.0.commit();
    for command in ["guard", "gates --stage premerge"] {
        let job = remote.pull_request();
        job.testloop(&format!("{command} --fetch"))
            .with_code(0)
            .says("::notice file=tests/test_calc.py,line=10,")
            .says("::The fee is 6 from May.");
        assert!(
            job.folder
                .read("summary.md")
                .contains("The fee is 6 from May.")
        );
    }
}
