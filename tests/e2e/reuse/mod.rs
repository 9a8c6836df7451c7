//! Runs that are not made twice, and selections of what an edit reaches.

mod affected;
mod complete_runs;
mod environment;
mod order;
mod other_runners;
mod side_by_side;
mod watch;

use serde_json::json;
use tempfile::TempDir;

use crate::support::{Client, Project, Reply};

/// For Python tests to say that they run.
const MARK: &str = "import os\ndef mark(name):\n    with open(os.environ['MARKS'], 'a') as file: print(name, file=file)\n";

/// A project whose tests add their names to the file `$MARKS`, which lies outside it.
struct Marked {
    project: Project,
    client: Client,
    folder: TempDir,
}

impl Marked {
    fn new(project: Project) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let project = project.with_env("MARKS", folder.path().join("marks").to_str().unwrap());
        Self {
            client: project.serve(),
            project,
            folder,
        }
    }

    /// What has run since the last call, in order.
    fn ran(&self) -> String {
        let path = self.folder.path().join("marks");
        let marks = std::fs::read_to_string(&path).unwrap_or_default();
        std::fs::write(path, "").unwrap();
        Vec::from_iter(marks.lines()).join(" ")
    }

    /// Makes a first, whole run.
    fn recorded(project: Project) -> Self {
        let marked = Self::new(project);
        marked.client.run_tests().has("verdict", "green");
        marked.ran();
        marked
    }

    fn affected(&self) -> Reply {
        self.client.call("run_tests", json!({"affected": true}))
    }

    #[track_caller]
    fn check_runs(&self, expected: &str) {
        let reply = self.client.call("check_change", json!({}));
        reply.has("verdict", "green");
        assert_eq!(self.ran(), expected, "{}", reply.text);
    }

    #[track_caller]
    fn check_fails(&self) {
        let reply = self.client.call("check_change", json!({}));
        reply.has("counts/failed", 1);
    }

    /// Makes an edit that keeps the tests green, and checks which of them it makes run.
    #[track_caller]
    fn edit_reaches(&self, path: &str, from: &str, to: &str, expected: &str) -> Reply {
        self.project.edit(path, from, to);
        let reply = self.affected();
        reply.has("verdict", "green");
        let ran = self.ran();
        let mut ran = Vec::from_iter(ran.split_whitespace());
        ran.sort_unstable();
        assert_eq!(ran.join(" "), expected, "after `{to}`:\n{}", reply.text);
        reply
    }
}
