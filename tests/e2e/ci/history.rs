//! `testloop import`.

use serde_json::json;

use crate::support::Project;

/// It fails at its first start, and passes at each later one.
const FLAKY_TEST: &str = "import os, unittest\n\n\nclass T(unittest.TestCase):\n    def test_coin(self):\n        \
    is_first = not os.path.exists('coin.log')\n        open('coin.log', 'w').close()\n        \
    self.assertFalse(is_first, 'tails after 3 tosses')\n";

fn report(failure: Option<&str>) -> String {
    let body = failure.map_or(String::new(), |message| {
        format!("<failure message='{message}'/>")
    });
    format!(
        "<testsuite><testcase classname='test_a.T' name='test_coin'>{body}</testcase></testsuite>"
    )
}

#[test]
fn a_flake_that_ci_has_seen_is_known_at_its_first_flip_here() {
    for (message, class) in [
        (
            "AssertionError: True is not false : tails after 7 tosses",
            "flake",
        ),
        ("KeyError: something else", "real_defect"),
    ] {
        let project = Project::new(&[("test_a.py", FLAKY_TEST)]);
        let reports = Project::new(&[]);
        let commit = "c0ffee".repeat(6) + "abcd";
        let import = || project.cli(&["import", reports.path("").to_str().unwrap()]);
        // The two attempts arrive apart, and the first one twice.
        reports.write(&format!("junit-{commit}-1/r.xml"), &report(None));
        assert!(import().1.contains("0 cases passed and failed"));
        reports.write(&format!("junit-{commit}-2/r.xml"), &report(Some(message)));
        assert!(
            import()
                .1
                .contains("2 reports of 1 commit. 1 case passed and failed")
        );
        let listed = project.cli(&["flaky"]).1;
        assert!(
            listed.contains("test_coin: on 1 commit, red in 1 of 2 trials; unattested"),
            "{listed}"
        );

        let client = project.serve();
        client.run_tests().has("verdict", "red");
        let classified = client.call("classify_result", json!({}));
        classified
            .has("cases/0/class", class)
            .says("unattested: imported reports");
    }
}

#[test]
fn other_commits_and_other_platforms_make_no_flake_and_what_is_left_out_is_named() {
    let project = Project::new(&[("a", "")]);
    project.commit();
    let short = project.run("git", &["rev-parse", "--short", "HEAD"]);
    let known = format!("ci/{}", short.trim());
    project.write(&format!("{known}/ubuntu.xml"), &report(None));
    project.write(&format!("{known}/windows.xml"), &report(Some("x")));
    project.write(&format!("{known}/cut.xml"), "<testsuite><testcase");
    project.write(
        &format!("ci/{}/ubuntu.xml", "b".repeat(40)),
        &report(Some("x")),
    );
    project.write("ci/1234567/r.xml", &report(None));
    let (code, text) = project.cli(&["import", "ci"]);
    assert_eq!(code, 0);
    for part in [
        "3 reports of 2 commits. 0 cases",
        "cut.xml",
        "1234567/r.xml names no commit",
    ] {
        assert!(text.contains(part), "{text}");
    }
    assert_eq!(project.cli(&["import", "ci/1234567"]).0, 3);
    assert_eq!(
        project.cli(&["import", "ci/1234567", "--commit", "HEAD"]).0,
        0
    );
}
