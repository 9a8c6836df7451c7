use serde_json::json;

use super::Marked;
use crate::support::Project;

/// Says that it has begun, and then waits a while for the other to say so.
const MEETS_THE_OTHER: &str = r#"touch "$MARKS.$1"
for _ in $(seq $TRIES); do [ -e "$MARKS.$2" ] || sleep 0.1; done
[ -e "$MARKS.$2" ] && echo met >> "$MARKS"
echo '<testsuite><testcase name="a"/></testsuite>' > "$TESTLOOP_REPORT""#;

fn has_two_cores() -> bool {
    std::thread::available_parallelism().is_ok_and(|cores| cores.get() > 1)
}

#[test]
fn suites_run_side_by_side_only_where_the_project_says_so() {
    let at_once = if has_two_cores() { "met met" } else { "met" };
    for (setting, tries, expected) in [("", 3, "met"), ("parallel = true", 200, at_once)] {
        let suite = |own, other| {
            format!(
                "[suites.{own}]\nrunner = 'command'\ncommand = ['sh', 'test.sh', '{own}', '{other}']\nenv.TRIES = '{tries}'\n{setting}\n"
            )
        };
        let config = suite("a", "b") + &suite("b", "a");
        let shop = Marked::new(Project::new(&[
            ("testloop.toml", &config),
            ("test.sh", MEETS_THE_OTHER),
        ]));
        shop.client
            .run_tests()
            .has("verdict", "green")
            .has("counts/passed", 2);
        assert_eq!(shop.ran(), expected);
    }
}

#[test]
fn a_long_suite_is_sharded_and_each_test_runs_once() {
    let test = "import os, time, unittest\nclass T(unittest.TestCase):\n    def test(self):\n        with open(os.environ['MARKS'], 'a') as file: print(os.getpid(), file=file)\n        time.sleep(1.05)\n";
    let project = Project::new(&[
        ("testloop.toml", "[suites.unittest]\nshards = 2\n"),
        ("test_a.py", test),
        ("test_b.py", test),
    ]);
    project.commit();
    let shop = Marked::recorded(project);
    shop.project
        .write("test_new.py", &test.replace("1.05", "0"));
    shop.client
        .run_tests()
        .has("verdict", "green")
        .has("counts/passed", 3)
        .has("scope", "full");
    let ran = shop.ran();
    let processes = std::collections::BTreeSet::from_iter(ran.split(' '));
    assert_eq!(ran.split(' ').count(), 3);
    assert_eq!(processes.len(), if has_two_cores() { 2 } else { 1 });
    let check = shop.client.call("check_change", json!({}));
    assert_eq!(check["reused"] == json!([]), has_two_cores());
}

#[test]
fn a_runner_that_cannot_be_sharded_says_so() {
    let project = Project::scripted("");
    project.append("testloop.toml", "shards = 2\n");
    let (status, text) = project.cli(&["test"]);
    assert!(status == 3 && text.contains("suites.sh.shards"), "{text}");
}
