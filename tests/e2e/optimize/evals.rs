//! Cases from one file, the `chat` agent, and a skill with and without.

use serde_json::{Value, json};

use super::{CONFIG, Lab, SKILL, configure};
use crate::support::{Mock, Project, Tool};

pub const EVALS: &str = "skills/demo/evals/evals.json";
pub const FRONT_MATTER: &str = "---\nname: demo\ndescription: Names fruit.\n---\n";
const PRINT_SKILL: &str = "sh -c 'echo answer; cat \"$TESTLOOP_SKILL_DIR\"/SKILL.md; exit 0'";

/// Each eval wants its word in the answer.
pub fn project(words: &[&str], skill: &str) -> Project {
    let eval = |(id, word): (usize, &&str)| json!({"id": id, "prompt": format!("Name fruit {id}."), "contracts": [{"contains": word}]});
    let evals = json!({"skill_name": "demo", "evals": Vec::from_iter((1..).zip(words).map(eval))});
    let skill = format!("{FRONT_MATTER}{skill}\n");
    Project::new(&[(SKILL, &skill), (EVALS, &evals.to_string())])
}

pub fn says(content: &str) -> (&'static str, Value) {
    let choice = json!({"message": {"content": content}, "finish_reason": "stop"});
    (
        "200 OK",
        json!({"choices": [choice], "usage": {"total_tokens": 10, "cost": 0.01}}),
    )
}

/// The system message, where there is one, and the user's.
pub fn messages(body: &Value) -> (&str, &str) {
    let messages = body["messages"].as_array().unwrap().iter();
    let mut texts = messages
        .rev()
        .map(|message| message["content"].as_str().unwrap());
    let user = texts.next().unwrap();
    (texts.next().unwrap_or_default(), user)
}

/// As an agent it repeats its instructions. As a judge it looks for the statement's last word.
fn model() -> Mock {
    Mock::new(|request, _| {
        let (system, user) = messages(&request.body);
        let Ok(material) = serde_json::from_str::<Value>(user) else {
            return says(&format!("I say: {system} {user}"));
        };
        let word = material["statement"]
            .as_str()
            .unwrap()
            .rsplit(' ')
            .next()
            .unwrap();
        let holds = material["messages"][1].to_string().contains(word);
        let verdict = if holds { "pass" } else { "fail" };
        says(&json!({"verdict": verdict, "reason": format!("looked for {word}")}).to_string())
    })
}

fn evaluate(project: &Project, options: &[&str]) -> (i32, Value) {
    let command = [&["optimize", "eval", "skills/demo", "--json"], options].concat();
    let (code, output) = project.cli(&command);
    (code, serde_json::from_str(&output).expect(&output))
}

#[test]
fn one_command_compares_a_skill_with_none() {
    let project = project(
        &["apple", "berry", "cherry", "answer"],
        "apple berry cherry",
    );
    let (code, text) = project.cli(&["optimize", "eval", "skills/demo", "--command", PRINT_SKILL]);
    assert_eq!(code, 0, "{text}");
    for part in [
        "helps: 100% of checks hold with the skill, and 25% without, +75 points (95% interval",
        "- 1: 100% with, 0% without: Name fruit 1.",
        "The same either way: 4.",
    ] {
        assert!(text.contains(part), "{text}");
    }
    assert!(!project.has(CONFIG));
    project.cli(&["report", "--output", "report.html"]);
    let page = project.read("report.html");
    assert!(
        page.contains("100% with the skill and 25% without"),
        "{page}"
    );
}

#[test]
fn skill_creators_file_is_read_as_it_is_and_judged_by_the_model() {
    let evals = json!({"skill_name": "demo", "evals": [
        {"id": 0, "prompt": "Read it.", "expected_output": "", "files": ["evals/files/in.txt"],
         "expectations": ["It says apple", "It quotes quince"]},
        {"id": "b", "name": "objects", "prompt": "Go.", "files": [],
         "assertions": [{"text": "It says apple", "type": "contains"}, {"description": "It says lime"}]},
        {"id": 2, "prompt": "Go on.", "expected_output": "One apple"},
    ]});
    let project = project(&[], "apple");
    project.write(EVALS, &format!("\u{feff}{evals:#}").replace('\n', "\r\n"));
    project.write("skills/demo/evals/files/in.txt", "quince");
    let model = model();
    let (_, result) = evaluate(
        &project,
        &["--base-url", &model.url, "--model", "m", "--samples", "1"],
    );
    let scores = |id: &str| {
        let mut cases = result["cases"].as_array().unwrap().iter();
        let case = cases.find(|case| case["id"] == id).unwrap();
        json!([case["with_skill"], case["without_skill"]])
    };
    let expected = [json!([1.0, 0.5]), json!([0.5, 0.0]), json!([1.0, 0.0])];
    assert_eq!(["0", "b", "2"].map(scores), expected, "{result:#}");
    assert_eq!(result["with_skill"]["tokens"], 30);
    assert_eq!(result["without_skill"]["cost_usd"], 0.03);
    assert_eq!(result["judge_tokens"], 100);
    for request in model.requests() {
        let (system, user) = messages(&request.body);
        assert!(
            user.starts_with('{') || ["apple", ""].contains(&system),
            "{system}"
        );
    }
}

#[test]
fn the_judge_sees_the_files_written_and_a_contract_only_the_standard_output() {
    let evals = json!([
        {"prompt": "Copy in.txt.", "files": ["evals/in.txt"], "expectations": ["It has QUINCE"]},
        {"prompt": "Be quiet.", "contracts": [{"equals": "done"}, {"type": "must_not", "contains": "noise"}]},
    ]);
    let project = project(&[], "apple");
    project.write(EVALS, &evals.to_string());
    project.write("skills/demo/evals/in.txt", "quince");
    let model = model();
    let command = "sh -c 'tr a-z A-Z < in.txt > out.txt; echo noise >&2; echo done'";
    let (code, result) = evaluate(
        &project,
        &[
            "--command",
            command,
            "--base-url",
            &model.url,
            "--model",
            "m",
        ],
    );
    assert_eq!(result["with_skill"]["score"], 1.0, "{result:#}");
    assert_eq!((code, &result["effect"]), (3, &json!("unclear")));
}

#[test]
fn a_chat_gets_the_files_that_the_skill_names() {
    let project = project(&["apple", "berry"], "See notes/fruit.md.");
    project.write("skills/demo/notes/fruit.md", "apple");
    project.write("skills/demo/README.md", "berry");
    let (_, result) = evaluate(&project, &["--base-url", &model().url, "--model", "m"]);
    assert_eq!(result["cases"][0]["id"], "1", "{result:#}");
    assert_eq!(result["with_skill"]["score"], 0.5);
}

#[test]
fn an_agent_that_ends_badly_is_not_passed_over() {
    let project = project(&["apple", "apple"], "apple");
    let (_, down) = evaluate(&project, &["--command", "sh -c 'echo Error 503; exit 1'"]);
    assert_eq!(down["effect"], Value::Null);
    assert!(
        down["problems"].to_string().contains("Error 503"),
        "{down:#}"
    );

    let needs_a_skill = "sh -c 'cat \"$TESTLOOP_SKILL_DIR\"/SKILL.md'";
    let (_, result) = evaluate(&project, &["--command", needs_a_skill]);
    let caveat =
        "In 6 of 6 trials without the skill, the agent ended badly: it exited with status 1";
    assert!(result["caveats"].to_string().contains(caveat), "{result:#}");

    let cut_off = json!({"choices": [{"message": {"content": null}, "finish_reason": "length"}]});
    let model = Mock::new(move |_, _| ("200 OK", cut_off.clone()));
    let (_, result) = evaluate(&project, &["--base-url", &model.url, "--model", "m"]);
    assert!(
        result["caveats"].to_string().contains("length limit"),
        "{result:#}"
    );
}

#[test]
fn a_model_that_is_down_gives_no_result() {
    let project = project(&["apple"], "apple");
    let model = Mock::new(|_, _| ("401 Unauthorized", json!({"error": "no key"})));
    let (code, result) = evaluate(&project, &["--base-url", &model.url, "--model", "m"]);
    assert_eq!((code, &result["effect"]), (3, &Value::Null), "{result:#}");
    assert_eq!(result["with_skill"]["score"], Value::Null);
}

#[test]
fn a_fault_in_the_evals_is_named() {
    for (entry, cause) in [
        (json!({"prompt": "a"}), "eval 1 has nothing to grade"),
        (
            json!({"prompt": "a", "expectation": ["b"]}),
            "Did you mean `expectations`?",
        ),
        (
            json!({"prompt": "a", "expectations": [3]}),
            "must be a sentence",
        ),
        (
            json!({"prompt": "a", "expectations": ["b"], "files": ["c"]}),
            "the file c, which does not",
        ),
        (
            json!({"prompt": "a", "contracts": [{"regex": "("}]}),
            "cannot be run",
        ),
        (
            json!({"prompt": "a", "contracts": [{"equals_expected": true}]}),
            "`expected_output`",
        ),
        (
            json!({"id": "../a", "prompt": "a", "expectations": ["b"]}),
            "an id of its own",
        ),
        (
            json!({"prompt": "a", "expectations": ["b"]}),
            "expectations needs a model",
        ),
        (
            json!({"prompt": "a", "contracts": [{"type": "must_not", "tool_used": "rm"}]}),
            "reports none",
        ),
        (
            json!({"query": "a", "should_trigger": false}),
            "does not show whether it loads",
        ),
    ] {
        let project = project(&[], "apple");
        project.write(EVALS, &json!({"evals": [entry]}).to_string());
        let (code, text) = project.cli(&["optimize", "eval", "skills/demo", "--command", "true"]);
        assert!(code == 3 && text.contains(cause), "{cause}: {code} {text}");
    }
}

#[test]
#[ignore = "needs bwrap"]
fn the_evals_are_hidden_from_the_agent_and_are_no_part_of_the_skill() {
    for evals in [EVALS, "cases.json"] {
        let project = project(&["apple", "berry", "cherry"], "lime").with_tool(Tool::Bubblewrap);
        project.write("cases.json", &project.read(EVALS));
        let peek = format!(
            "echo answer; cat {} {} $(find \"$TESTLOOP_SKILL_DIR\" -type f); exit 0",
            project.path(EVALS).display(),
            project.path(evals).display()
        );
        let config = json!({
            "name": "demo", "skillUnderTest": SKILL, "evals": evals,
            "splits": {"train": [1], "selection": [2], "test": [3]},
            "rollout": {"agent": "command", "command": ["sh", "-c", peek]},
        });
        project.write(CONFIG, &config.to_string());
        let lab = Lab::started_on(project);
        lab.rollout("train").has("hard", 0.0).says("lime");
        lab.try_adding("quince").has("action", "reject");
        lab.try_adding("berry").has("action", "accept_new_best");
        assert!(lab.project.has(EVALS));
        assert!(!lab.project.has("skillopt.snapshots/skill_v0001/evals"));
    }
}

#[test]
fn an_optimization_starts_from_a_skills_folder() {
    let project = project(&["apple"; 10], "lime");
    let client = project.serve();
    let start = json!({"skill": "skills/demo"});
    project.write("testloop.toml", "[model]\nprovider = 'openai'\n");
    client.refused("init_optimization", start.clone(), "bad-config");
    assert!(!project.has(CONFIG));

    let model = model();
    project.append(
        "testloop.toml",
        &format!("name = 'm'\nbase_url = '{}'", model.url),
    );
    client
        .call("init_optimization", start.clone())
        .says("6 train, 2 selection, 2 test")
        .says("skillopt.config.json was written");
    client.call("init_optimization", start).has("resumed", true);
    let lab = Lab::started_on(project);
    lab.rollout("train").says("must contain \"apple\"");
    lab.try_adding("apple").has("action", "accept_new_best");
}

#[test]
fn a_chat_may_do_the_tasks_of_a_pack() {
    let model = model();
    let chat = json!({"provider": "openai", "name": "judge", "base_url": model.url});
    let project = Lab::project(json!({"model": chat})).with_env("TESTLOOP_BWRAP", "none");
    configure(
        &project,
        json!({"rollout": {"agent": "chat", "model": "small"}}),
    );
    let verifier = project.read("tasks/apple/tests/test.sh");
    project.write(
        "tasks/apple/tests/test.sh",
        &verifier.replace("answer", "answer.txt"),
    );
    project.write("tasks/apple/solution/solve.sh", "echo apple > answer.txt");
    Lab::on(project)
        .rollout("train")
        .has("hard", 1.0)
        .has("tokens", 10);
    assert_eq!(model.requests()[0].body["model"], "small");
}
