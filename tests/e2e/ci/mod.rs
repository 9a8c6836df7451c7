//! Judging in CI: a remote with a pull request, and a job that checks it out as the service does.

mod action;
mod bases;
mod history;
mod reports;
mod settings;

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Project, output_of};

const CODE: &str = "def add(a, b):\n    return a + b\n\n\ndef fee():\n    return 5\n";
const TESTS: &str = "import unittest\nfrom calc import add, fee\n\n\nclass T(unittest.TestCase):\n    \
    def test_add(self):\n        self.assertEqual(add(2, 3), 5)\n        self.assertEqual(add(-1, 1), 0)\n\n    \
    def test_fee(self):\n        self.assertEqual(fee(), 5)\n";
const AS_SOMEONE: &str = "git -c user.name=t -c user.email=t@example.com";

/// A repository whose `stable` has left `main`, and which is on a branch from `stable`.
struct Remote(Project);

/// A checkout in `work`, with the files of the job beside it.
struct Job {
    folder: Project,
    variables: Vec<(String, String)>,
}

struct Ended {
    code: i32,
    log: String,
}

impl Remote {
    fn new(settings: &str) -> Self {
        let project = Project::new(&[
            ("calc.py", CODE),
            ("tests/test_calc.py", TESTS),
            ("testloop.toml", &format!("proof.seconds = 0\n{settings}")),
        ]);
        project.commit();
        let remote = Self(project);
        remote.shell("git checkout -qb stable && echo x > stable.cfg");
        remote.0.commit();
        remote.shell("git checkout -qb topic");
        remote
    }

    fn shell(&self, script: &str) -> String {
        self.0.run("sh", &["-c", script]).trim().to_owned()
    }

    fn commit_edit(&self, path: &str, from: &str, to: &str) {
        self.0.edit(path, from, to);
        self.0.commit();
    }

    fn add_prose(&self) {
        self.shell("echo more >> NOTES.md");
        self.0.commit();
    }

    fn weaken(&self) {
        self.commit_edit(
            "tests/test_calc.py",
            "        self.assertEqual(add(-1, 1), 0)\n",
            "",
        );
    }

    fn id_of(&self, revision: &str) -> String {
        self.shell(&format!("git rev-parse {revision}"))
    }

    /// One commit and no branch, as `actions/checkout` leaves it.
    fn checkout(&self, revision: &str) -> Job {
        let folder = Project::new(&[]);
        let url = format!("file://{}", self.0.path("").display());
        let commit = self.id_of(revision);
        let script = format!(
            "git init -q work && cd work && git remote add origin {url} && \
             git fetch -q --no-tags --depth=1 origin {commit} && git checkout -q --detach FETCH_HEAD"
        );
        folder.run("sh", &["-c", &script]);
        Job {
            folder,
            variables: Vec::new(),
        }
    }

    /// The job of the pull request from `topic` into `stable`, on GitHub's merge commit.
    fn pull_request(&self) -> Job {
        self.shell(&format!(
            "git checkout -q --detach stable && {AS_SOMEONE} merge -q --no-ff topic -m merge && \
             git update-ref refs/pull/1/merge HEAD && git checkout -q topic"
        ));
        let payload = json!({"pull_request": {"head": {"sha": self.id_of("topic")}}});
        self.checkout("refs/pull/1/merge")
            .on_github("pull_request", payload)
            .with("GITHUB_BASE_REF", "stable")
            .with("GITHUB_REF", "refs/pull/1/merge")
            .with("GITHUB_SHA", &self.id_of("refs/pull/1/merge"))
    }

    fn push(&self, before: &str) -> Job {
        self.checkout("topic")
            .on_github("push", json!({"before": before}))
    }
}

impl Job {
    fn with(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.to_owned(), value.to_owned()));
        self
    }

    fn with_path(self, name: &str, file: &str) -> Self {
        let path = self.folder.path(file);
        self.with(name, path.to_str().unwrap())
    }

    fn on_github(self, event: &str, mut payload: Value) -> Self {
        payload["repository"] = json!({"default_branch": "main"});
        self.folder.write("event.json", &payload.to_string());
        self.folder.write("summary.md", "An earlier step.\n");
        self.folder.write("output", "");
        self.with("GITHUB_ACTIONS", "true")
            .with("GITHUB_EVENT_NAME", event)
            .with_path("GITHUB_EVENT_PATH", "event.json")
            .with_path("GITHUB_STEP_SUMMARY", "summary.md")
            .with_path("GITHUB_OUTPUT", "output")
    }

    fn run(&self, mut command: Command) -> Ended {
        command.current_dir(self.folder.path("work"));
        let output = output_of(command.envs(self.variables.iter().cloned()));
        Ended {
            code: output.status.code().unwrap(),
            log: String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        }
    }

    fn testloop(&self, line: &str) -> Ended {
        self.run(self.folder.testloop(&line.split(' ').collect::<Vec<_>>()))
    }

    fn git(&self, line: &str) -> String {
        let script = format!("git -C work {line}");
        self.folder.run("sh", &["-c", &script]).trim().to_owned()
    }
}

impl Ended {
    #[track_caller]
    fn with_code(&self, code: i32) -> &Self {
        assert_eq!(self.code, code, "{}", self.log);
        self
    }

    #[track_caller]
    fn says(&self, text: &str) -> &Self {
        assert!(self.log.contains(text), "{text} is not in:\n{}", self.log);
        self
    }
}
