use serde_json::json;

use super::{MARK, Marked};
use crate::support::Project;

fn test_file(name: &str, module: &str) -> (String, String) {
    let text = format!(
        "import unittest, {module}\nfrom marks import mark\nclass T(unittest.TestCase):\n    def test(self): mark('{name}'); self.assertTrue({module}.works())\n"
    );
    (format!("test_{name}.py"), text)
}

#[test]
fn the_last_red_the_edited_and_the_reached_come_first_and_only_when_asked() {
    let project = Project::new(&[("marks.py", MARK)]);
    for (name, module) in [
        ("a", "plain"),
        ("b", "edited"),
        ("c", "plain"),
        ("d", "broken"),
    ] {
        let (path, text) = test_file(name, module);
        project.write(&path, &text);
        project.write(&format!("{module}.py"), "def works(): return True\n");
    }
    project.commit();
    project.edit("broken.py", "True", "False");
    let shop = Marked::new(project);
    shop.client.run_tests().has("verdict", "red");
    shop.ran();
    shop.project.edit("broken.py", "False", "1");
    shop.project.edit("edited.py", "True", "1");
    shop.project.edit(
        "test_c.py",
        "assertTrue(plain.works())",
        "assertIs(plain.works(), True)",
    );
    let fast = shop.client.call("run_tests", json!({"fail_fast": true}));
    fast.has("verdict", "green");
    assert_eq!(shop.ran(), "d c b a");
    // Only the project's own order closes a change.
    shop.client
        .call("check_change", json!({}))
        .has("reused", json!([]));
    assert!(shop.ran().starts_with("a b c d"));
}

#[test]
fn fail_fast_answers_at_the_first_red_while_its_reruns_go_on() {
    let test = "import os, time, unittest
class T(unittest.TestCase):
    def test(self):
        marks = os.environ['MARKS']
        while os.path.exists(marks) and not os.path.exists(marks + '.go'): time.sleep(0.01)
        open(marks, 'w').close()
        self.fail()\n";
    let shop = Marked::new(Project::new(&[("test_a.py", test)]));
    let first = shop.client.call("run_tests", json!({"fail_fast": true}));
    first
        .has("verdict", "red")
        .has("status", "running")
        .has("failures/0/outcomes", json!(["fail"]));
    std::fs::write(shop.folder.path().join("marks.go"), "").unwrap();
    let rest = shop
        .client
        .call("get_run", json!({"run_id": first["run_id"]}));
    rest.has("failures/0/outcomes", json!(["fail", "fail", "fail"]));
}
