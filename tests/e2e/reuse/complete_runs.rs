use serde_json::json;

use super::{MARK, Marked};
use crate::support::Project;

const CONFIG: &str = "[suites.sh]\nrunner = 'command'\ncommand = ['sh', 'test.sh']\n";
const SCRIPT: &str = r#"echo sh >> "$MARKS"
[ -e "$MARKS.broken" ] && failure='<failure/>'
report "<testcase name='a'>$failure</testcase>""#;
const TEST_ADD: &str = "import unittest\nfrom marks import mark\nfrom calc import add\n
class T(unittest.TestCase):
    def test_add(self):\n        mark('add')\n        self.assertEqual(add(2, 2), 4)
    def test_zero(self):\n        mark('zero')\n        self.assertEqual(add(0, 0), 0)\n";
pub const TEST_OTHER: &str = "import unittest\nfrom marks import mark\n
class T(unittest.TestCase):\n    def test_other(self):\n        mark('other')\n        self.assertEqual(len('a'), 1)\n";

/// With an uncommitted change, so that there is something to check.
pub fn scripted() -> Marked {
    let project = Project::scripted(SCRIPT);
    project.write(".gitignore", ".env\nbuild/\nnode_modules/\n");
    project.write("notes.md", "old");
    project.commit();
    project.write("notes.md", "new");
    Marked::new(project)
}

fn calculator(body: &str) -> Marked {
    let project = Project::new(&[
        ("marks.py", MARK),
        ("calc.py", &format!("def add(a, b):\n    return {body}\n")),
        ("test_add.py", TEST_ADD),
        ("test_other.py", TEST_OTHER),
        // The proof's runs are of rewritten code, and none of them could be reused.
        ("testloop.toml", "[proof]\nseconds = 0\n"),
    ]);
    project.commit();
    Marked::new(project)
}

#[test]
fn each_closing_call_reuses_a_green_run_and_a_plain_run_never_does() {
    let shop = scripted();
    shop.project.append("testloop.toml", "[checks.tests]\nlayer = 'unit'\nsuite = 'sh'\n[surfaces.all]\npaths = ['**']\nchecks = ['tests']\n");
    shop.project.commit();
    shop.project.write("notes.md", "newer");
    shop.client.run_tests();
    let run = shop.client.run_tests();
    assert_eq!(shop.ran(), "sh sh");
    let source = format!("from {}", run["run_id"].as_str().unwrap());

    let check = shop.client.call("check_change", json!({}));
    check
        .has("verdict", "green")
        .has("counts/passed", 1)
        .says(&source);
    for command in [
        &["guard", "--base", "HEAD"][..],
        &["gates", "--base", "HEAD", "--json"],
    ] {
        let (status, text) = shop.project.cli(command);
        assert!(status == 0 && text.contains(&source), "{text}");
    }
    let start = json!({"action": "start", "goal": "tidy", "kind": "refactor"});
    shop.client.call("test_cycle", start).says(&source);
    assert_eq!(shop.ran(), "");
}

#[test]
fn a_green_run_is_not_reused_once_the_same_files_have_been_red() {
    let shop = scripted();
    shop.check_runs("sh");
    std::fs::write(shop.folder.path().join("marks.broken"), "").unwrap();
    shop.client.run_tests().has("verdict", "red");
    let check = shop.client.call("check_change", json!({"tests": ["a"]}));
    check.has("verdict", "not_done").has("reused", json!([]));
}

#[test]
fn suites_are_reused_one_by_one_and_never_with_reuse_false() {
    let shop = scripted();
    let live = CONFIG
        .replace("suites.sh", "suites.live")
        .replace("test.sh", "live.sh");
    shop.project.write(
        "live.sh",
        &shop.project.read("test.sh").replace("echo sh", "echo live"),
    );
    shop.project
        .append("testloop.toml", &format!("{live}reuse = false\n"));
    shop.project.commit();
    shop.project.write("notes.md", "newer");
    shop.check_runs("live sh");
    shop.check_runs("live");
    shop.affected()
        .has("counts/reused", 1)
        .says("since it has `reuse = false`");
    assert_eq!(shop.ran(), "live");
}

#[test]
fn a_cycle_after_a_green_run_makes_one_complete_run() {
    let calc = calculator("a * b");
    calc.client.run_tests();
    calc.ran();
    calc.client
        .call("test_cycle", json!({"action": "start", "goal": "add"}));
    calc.project.append(
        "test_add.py",
        "    def test_one(self):\n        mark('one')\n        self.assertEqual(add(1, 1), 2)\n",
    );
    calc.affected().has("verdict", "red");
    calc.project.edit("calc.py", "a * b", "a + b");
    calc.affected()
        .has("verdict", "green")
        .has("scope", "partial")
        .never_says("full run");
    assert!(!calc.ran().contains("other"));
    let finish = calc.client.call("test_cycle", json!({"action": "finish"}));
    finish.has("verdict", "green");
    assert_eq!(calc.ran(), "add one zero other");
}

#[test]
fn the_base_and_the_replay_run_only_what_the_verdict_needs_and_only_once() {
    let calc = calculator("a + b");
    calc.project.edit(
        "test_add.py",
        "0), 0)\n",
        "0), 0)\n        self.assertEqual(add(0, 1), 1)\n",
    );
    // The present, the edited file on the base, and the edited test as it was.
    calc.check_runs("add zero other add zero zero");
    calc.check_runs("");
}

#[test]
fn a_new_test_that_patches_the_code_for_others_gets_the_whole_replay() {
    let calc = calculator("a + b");
    calc.project.edit(
        "test_add.py",
        "from calc import add",
        "import calc\ndef add(a, b): return calc.add(a, b)",
    );
    calc.project.commit();
    calc.project.edit("calc.py", "a + b", "a - b");
    let patch = "import unittest, calc\nclass T(unittest.TestCase):\n    def test_a(self):\n        calc.add = lambda a, b: a + b\n        self.assertEqual(calc.add(1, 1), 2)\n";
    calc.project.write("test_a.py", patch);
    calc.client
        .call("check_change", json!({}))
        .says("replay-failed");
}

#[test]
fn a_test_that_was_red_only_after_others_gets_the_whole_replay() {
    let code = "seen = []\ndef first(name):\n    seen.append(name)\n    return seen[0]\ndef forget(): seen.clear()\n";
    let tests = "import unittest\nfrom names import first, forget\n
class T(unittest.TestCase):
    def test_a(self): self.assertEqual(first('a'), 'a')
    def test_c(self): self.assertEqual(first('c'), 'c')\n";
    let project = Project::new(&[("names.py", code), ("test_names.py", tests)]);
    project.commit();
    let helps = "    def test_b(self): self.assertIsNone(forget())\n";
    project.append("test_names.py", helps);
    let check = project.serve().call("check_change", json!({}));
    check.has("counts/passed", 3).says("replay-failed");
}

#[test]
fn a_mended_test_is_known_from_the_run_that_saw_it_red() {
    let calc = calculator("a - b");
    calc.client.run_tests().has("verdict", "red");
    calc.project.edit("calc.py", "a - b", "a + b");
    calc.client.run_tests();
    calc.ran();
    let check = calc.client.call("check_change", json!({}));
    check.has(
        "red_to_green",
        json!(["unittest::test_add.py::T::test_add"]),
    );
    assert_eq!(calc.ran(), "");
}
