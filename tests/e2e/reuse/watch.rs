use std::fs::File;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::{Project, wait_for_output, wait_until};

#[test]
fn watch_runs_what_each_edit_reaches_until_it_is_interrupted() {
    let test = "import unittest\nclass T(unittest.TestCase):\n    def test(self):\n        open('out.json', 'w').write(str(id(self)))\n        self.assertTrue(1)\n";
    let project = Project::new(&[("test_a.py", test), ("test_b.py", test)]);
    let log = tempfile::NamedTempFile::new().unwrap();
    let output = || File::options().append(true).open(log.path()).unwrap();
    let mut command = project.testloop(&["test", "--watch"]);
    let child = command.stdout(output()).stderr(output()).spawn().unwrap();
    let printed = || std::fs::read_to_string(log.path()).unwrap();
    let rounds = || printed().matches("Watching for edits").count();

    wait_until("the first round", || rounds() == 1);
    project.edit("test_b.py", "assertTrue(1)", "assertTrue(0)");
    wait_until("the second round", || rounds() == 2);
    kill(Pid::from_raw(child.id() as i32), Signal::SIGINT).unwrap();
    assert_eq!(wait_for_output(child).status.code(), Some(1));
    for expected in [
        "green: 2 passed",
        "Edited: test_b.py\n",
        "red: 1 failed, 1 reused",
    ] {
        assert!(printed().contains(expected), "{}", printed());
    }
    assert_eq!(rounds(), 2);
}
