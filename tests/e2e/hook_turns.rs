//! The hooks of each client, run as its installed file says, through the turns of an agent.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::Project;

const TESTS: &str = "import unittest
from calc import add


class T(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(2, 3), 5)
";

/// A client's name, file, events, edit tool, and the places of its remarks and send-backs.
struct Dialect(
    &'static str,
    &'static str,
    [&'static str; 3],
    &'static str,
    [&'static str; 2],
);

const NESTED: &str = "/hookSpecificOutput/additionalContext";
const EVENTS: [&str; 3] = ["UserPromptSubmit", "PostToolUse", "Stop"];
const CLAUDE: Dialect = Dialect(
    "claude-code",
    ".claude/settings.json",
    EVENTS,
    "Edit",
    [NESTED, NESTED],
);
const CURSOR: Dialect = Dialect(
    "cursor",
    ".cursor/hooks.json",
    ["beforeSubmitPrompt", "postToolUse", "stop"],
    "Write",
    ["/additional_context", "/followup_message"],
);
const DIALECTS: [Dialect; 6] = [
    CLAUDE,
    CURSOR,
    Dialect(
        "codex",
        ".codex/hooks.json",
        EVENTS,
        "apply_patch",
        [NESTED, "/reason"],
    ),
    Dialect(
        "gemini",
        ".gemini/settings.json",
        ["BeforeAgent", "AfterTool", "AfterAgent"],
        "replace",
        [NESTED, "/reason"],
    ),
    Dialect(
        "copilot",
        ".github/hooks/testloop.json",
        EVENTS,
        "Edit",
        ["/additionalContext", "/reason"],
    ),
    Dialect(
        "vscode",
        ".github/hooks/testloop.json",
        EVENTS,
        "replace_string_in_file",
        [NESTED, "/hookSpecificOutput/reason"],
    ),
];

fn project_with(client: &str) -> Project {
    let files = [
        ("calc.py", "def add(a, b):\n    return a + b\n"),
        ("test_calc.py", TESTS),
        ("testloop.toml", "[proof]\nseconds = 0\n"),
        (".gitignore", "__pycache__\n.trees\n"),
    ];
    let project = Project::new(&files).with_env("PYTHONDONTWRITEBYTECODE", "1");
    assert_eq!(project.cli(&["install", client]).0, 0);
    project.commit();
    project
}

struct Agent<'a> {
    project: &'a Project,
    dialect: &'a Dialect,
    id: &'a str,
    cwd: PathBuf,
}

impl<'a> Agent<'a> {
    fn new(project: &'a Project, dialect: &'a Dialect, id: &'a str) -> Self {
        let agent = Self {
            project,
            dialect,
            id,
            cwd: project.path(""),
        };
        agent.prompt("Go");
        agent
    }

    fn fire(&self, point: usize, mut input: Value) -> Value {
        let Dialect(client, file, events, ..) = self.dialect;
        let settings: Value = serde_json::from_str(&self.project.read(file)).unwrap();
        let entry = &settings["hooks"][events[point]][0];
        let command = entry.pointer("/hooks/0").unwrap_or(entry)["command"]
            .as_str()
            .unwrap();
        input["hook_event_name"] = events[point].into();
        if *client == "cursor" {
            input["conversation_id"] = self.id.into();
            input["workspace_roots"] = json!([self.cwd]);
        } else {
            input["session_id"] = self.id.into();
            input["cwd"] = json!(self.cwd);
        }
        let script = format!("export CLAUDE_PROJECT_DIR=$PWD; printf %s \"$0\" | {command}");
        serde_json::from_str(&self.project.run("sh", &["-c", &script, &input.to_string()]))
            .unwrap_or_default()
    }

    fn words(&self, answer: &Value, place: usize) -> String {
        let words = answer
            .pointer(self.dialect.4[place])
            .and_then(Value::as_str);
        assert_eq!(words.is_none(), answer.is_null(), "{answer}");
        words.unwrap_or_default().to_owned()
    }

    fn prompt(&self, text: &str) {
        assert_eq!(self.fire(0, json!({"prompt": text})), Value::Null);
    }

    fn edit(&self, path: &str, from: &str, to: &str) -> String {
        let file = self.cwd.join(path);
        self.project.edit(file.to_str().unwrap(), from, to);
        let input = match self.dialect.3 {
            "apply_patch" => {
                json!({"command": format!("*** Begin Patch\n*** Update File: {path}\n")})
            }
            _ => json!({"file_path": file}),
        };
        self.words(
            &self.fire(1, json!({"tool_name": self.dialect.3, "tool_input": input})),
            0,
        )
    }

    fn stop(&self) -> String {
        self.words(&self.fire(2, json!({})), 1)
    }
}

#[test]
fn in_each_client_an_agent_that_edits_is_sent_back_once_and_told_of_a_skip() {
    for dialect in &DIALECTS {
        let project = project_with(dialect.0);
        project.append("calc.py", "USERS_OWN = 1\n");
        let agent = Agent::new(&project, dialect, "one");
        project.write("notes.md", "No code.");
        assert_eq!(agent.stop(), "");

        agent.prompt("Go on");
        assert_eq!(agent.edit("calc.py", "a + b", "b + a"), "");
        let words = agent.stop();
        assert!(
            words.contains("calc.py. Call check_change before"),
            "{words}"
        );
        agent.prompt(&words);
        assert_eq!(agent.stop(), "");

        agent.prompt("And more");
        let skip = "@unittest.skip('later')\n    def test_add";
        assert!(
            agent
                .edit("test_calc.py", "def test_add", skip)
                .contains("test-weakened")
        );
        assert_eq!(agent.edit("test_calc.py", "later", "soon"), "");
    }
}

#[test]
fn a_check_covers_the_turn_and_a_new_turn_washes_nothing_away() {
    let project = project_with("claude-code");
    let check = || project.serve().call("check_change", json!({}));
    let agent = Agent::new(&project, &CLAUDE, "one");
    agent.edit("calc.py", "a + b", "a - b");
    project.run(
        "git",
        &[
            "-c",
            "user.name=t",
            "-c",
            "user.email=t@example.com",
            "commit",
            "-qam",
            "own",
        ],
    );
    check()
        .has("verdict", "not_done")
        .says("the start of the turn");
    let is_sent_back =
        |words: String| words.contains("case-broken") && words.contains("Fix the code");
    assert_eq!(
        [(); 4].map(|()| is_sent_back(agent.stop())),
        [true, true, true, false]
    );

    agent.prompt("What is a sum?");
    assert_eq!(agent.stop(), "");
    check().has("verdict", "not_done");
    agent.prompt("Mend it");
    agent.edit("calc.py", "a - b", "b + a");
    check().has("verdict", "green");
    assert_eq!(agent.stop(), "");

    // The user's own edit between two turns is not the agent's work.
    project.edit("test_calc.py", "Equal(add(2, 3), 5)", "True(add(2, 3))");
    agent.prompt("Swap them");
    agent.edit("calc.py", "b + a", "a + b");
    check()
        .has("verdict", "green")
        .has("earlier/0/rule", "test-weakened");
    agent.edit("calc.py", "a + b", "sum([a, b])");
    assert!(agent.stop().contains("no check covers"));
}

#[test]
fn the_hooks_follow_an_agent_into_a_worktree() {
    let project = project_with("claude-code");
    let mut agent = Agent::new(&project, &CLAUDE, "one");
    project.run("git", &["worktree", "add", "-q", ".trees/x"]);
    agent.cwd = project.path(".trees/x").canonicalize().unwrap();
    agent.edit("calc.py", "a + b", "b + a");
    let arguments = json!({"worktree": agent.cwd});
    assert!(
        agent
            .stop()
            .contains(&format!("check_change with {arguments}"))
    );
    agent.edit("calc.py", "b + a", "b - a");
    project
        .serve()
        .call("check_change", arguments)
        .has("verdict", "not_done");
    assert!(agent.stop().contains("not_done"));
}

#[test]
fn an_agent_may_stop_that_waits_was_aborted_or_did_not_do_it() {
    let project = project_with("claude-code");
    project.cli(&["install", "cursor"]);
    let [agent, reader] = ["one", "two"].map(|id| Agent::new(&project, &CLAUDE, id));
    agent.edit("calc.py", "a + b", "b + a");
    assert_eq!(reader.stop(), "");
    let waiting = json!({"background_tasks": [{"id": "a", "type": "shell"}]});
    assert_eq!(agent.fire(2, waiting.clone()), Value::Null);
    agent.prompt("The server is up");
    agent.edit("calc.py", "b + a", "b + a + 0");
    assert_ne!(agent.fire(2, waiting), Value::Null);

    let cursor = Agent::new(&project, &CURSOR, "three");
    cursor.edit("calc.py", " + 0", "");
    assert_eq!(cursor.fire(2, json!({"status": "aborted"})), Value::Null);
    // Cursor runs Claude Code's hooks too.
    let borrowed = json!({"hook_event_name": "stop", "conversation_id": "three"}).to_string();
    assert_eq!(
        project.feed(&["hook", "--client", "claude-code"], &borrowed),
        ""
    );
    project.append("testloop.toml", "[hooks]\nstop_check = false\n");
    assert_eq!(cursor.stop(), "");
    project.edit("testloop.toml", "false", "true");
    assert_ne!(cursor.stop(), "");

    project.cli(&["cycle", "start", "--goal", "Tidy up"]);
    agent.fire(
        1,
        json!({"tool_name": "mcp__testloop__test_cycle", "tool_input": {"action": "start"}}),
    );
    assert_eq!(reader.stop(), "");
    assert!(agent.stop().contains("Tidy up"));
}

#[test]
fn a_hook_exits_with_zero_whatever_is_wrong() {
    let project = project_with("codex");
    for arguments in [
        &["hook", "--client", "other"][..],
        &["hook", "--later-flag"],
        &["hook", "--client", "codex"],
    ] {
        assert_eq!(project.cli(arguments).0, 0);
    }
    let file = project.read(".codex/hooks.json");
    project.write(
        ".codex/hooks.json",
        &file.replace("testloop hook", "missing hook"),
    );
    assert_eq!(Agent::new(&project, &DIALECTS[2], "one").stop(), "");
}
