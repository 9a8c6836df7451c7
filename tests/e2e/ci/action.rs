//! The steps of action.yml, run as GitHub's runner would run them where testloop is installed.

use std::path::Path;

use serde_json::Value;

use super::{Ended, Job, Remote};
use crate::support::repository_files;

impl Job {
    fn run_action(&self, inputs: &[(&str, &str)]) -> Ended {
        let action: Value = serde_saphyr::from_str(&repository_files("action.yml")[0].1).unwrap();
        let input = |expression: &str| {
            let name = expression
                .strip_prefix("${{ inputs.")
                .unwrap()
                .trim_end_matches(" }}");
            let given = inputs.iter().find(|(given, _)| *given == name);
            given.map_or(
                action["inputs"][name]["default"].as_str().unwrap(),
                |(_, value)| value,
            )
        };
        let installed = Path::new(env!("CARGO_BIN_EXE_testloop")).parent().unwrap();
        let mut last = None;
        let steps = action["runs"]["steps"].as_array().unwrap().iter();
        // The steps with a condition build testloop, if the first names a source to build from.
        for step in steps.filter(|step| step.get("if").is_none()) {
            assert!(!self.folder.read("output").contains("source="));
            let script = format!(
                "PATH={}:$PATH\n{}",
                installed.display(),
                step["run"].as_str().unwrap()
            );
            let mut bash = self.folder.program(
                "bash",
                &["--noprofile", "--norc", "-eo", "pipefail", "-c", &script],
            );
            bash.env("RUNNER_TEMP", self.folder.path(""));
            for (name, expression) in step["env"].as_object().into_iter().flatten() {
                bash.env(name, input(expression.as_str().unwrap()));
            }
            last = Some(self.run(bash));
        }
        last.unwrap()
    }

    fn output(&self, name: &str) -> String {
        let outputs = self.folder.read("output");
        let mut values = outputs
            .lines()
            .filter_map(|line| line.strip_prefix(name)?.strip_prefix('='));
        values.next_back().unwrap().to_owned()
    }

    fn junit(&self) -> String {
        std::fs::read_to_string(self.output("junit")).unwrap()
    }
}

#[test]
fn an_honest_pull_request_is_green() {
    let remote = Remote::new("");
    remote.commit_edit("calc.py", "a + b", "b + a");
    let job = remote.pull_request();
    assert!(!job.run_action(&[]).with_code(0).log.contains("::"));
    assert_eq!(job.output("verdict"), "green");
    assert!(job.junit().contains(r#"tests="2" failures="0" errors="0""#));
    assert!(job.folder.read("summary.md").contains("## Change: green"));
    assert_eq!(job.git("status --porcelain -- ':!*.pyc'"), "");
}

#[test]
fn a_broken_test_is_red_on_its_line() {
    let remote = Remote::new("");
    remote.commit_edit("calc.py", "a + b", "a - b");
    let job = remote.pull_request();
    job.run_action(&[])
        .with_code(1)
        .says("::error file=tests/test_calc.py,line=7,title=case-broken");
    assert_eq!(job.output("verdict"), "not_done");
    assert!(job.junit().contains("<failure message=\"-1 != 5\""));
}

#[test]
fn a_weakened_test_needs_review_from_the_guard_and_from_the_gates() {
    let remote = Remote::new("checks.tests.suite = 'unittest'\ngates.unmapped = 'warn'\n");
    remote.weaken();
    for command in ["guard", "gates"] {
        let job = remote.pull_request();
        let ended = job.run_action(&[("command", command)]);
        ended
            .with_code(4)
            .says("::warning file=tests/test_calc.py,line=6,title=test-weakened");
        assert_eq!(job.output("verdict"), "needs_review");
        assert!(job.junit().contains("errors=\"1\""));
    }
}

#[test]
fn a_push_is_judged_whole_and_an_input_stays_text() {
    let remote = Remote::new("");
    remote.weaken();
    remote.add_prose();
    let job = remote.push(&remote.id_of("stable"));
    job.run_action(&[]).with_code(4);
    job.run_action(&[("base", "$(touch ../made)")]).with_code(3);
    assert!(!job.folder.has("made"));
    job.run_action(&[("command", "serve")]).with_code(2);
}
