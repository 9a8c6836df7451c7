//! `optimize run`, in which a model proposes the edits, and trigger queries.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::SKILL;
use super::evals::{EVALS, FRONT_MATTER, messages, project, says};
use crate::support::{Mock, Project};

/// It proposes these edits in turn, and then fails. As an agent it gives `answer` its instructions and
/// the prompt.
fn model(edits: &[(&str, &str)], answer: fn(&str, &str) -> String) -> Mock {
    let proposal = |&(find, replace): &(&str, &str)| {
        let edit = json!({"find": find, "replace": replace});
        json!({"diagnosis": "", "edits": [edit], "summary": format!("Say {replace}")}).to_string()
    };
    let proposals = Vec::from_iter(edits.iter().map(proposal));
    let asked = AtomicUsize::new(0);
    Mock::new(move |request, _| match messages(&request.body) {
        (system, _) if system.starts_with("You improve a skill") => {
            let next = proposals.get(asked.fetch_add(1, Ordering::Relaxed));
            says(next.map_or("No idea.", String::as_str))
        }
        (system, user) => says(&answer(system, user)),
    })
}

fn echo(instructions: &str, _: &str) -> String {
    instructions.to_owned()
}

fn run(project: &Project, model: &Mock, more: &[&str]) -> (i32, String) {
    let command = [
        "optimize",
        "run",
        "skills/demo",
        "--model",
        "m",
        "--base-url",
        &model.url,
    ];
    project.cli(&[&command, more].concat())
}

fn shown_to_the_proposer(model: &Mock) -> Vec<Value> {
    let requests = model.requests().into_iter();
    requests
        .filter_map(|request| serde_json::from_str(messages(&request.body).1).ok())
        .collect()
}

#[test]
fn a_model_proposes_and_the_gate_decides() {
    let project = project(&["apple"; 15], "lime");
    let too_long = "apple\n".repeat(21);
    let edits = [
        ("", "quince"),
        ("absent", "apple"),
        ("", &too_long),
        ("lime", "apple"),
    ];
    let model = model(&edits, echo);
    let (code, text) = run(&project, &model, &[]);
    assert_eq!(code, 0, "{text}");
    for part in [
        "ship: on test, seed 0%, best 100%",
        "2. reject, best 0%: Say quince",
        "3. accept_new_best, best 100%: Say apple",
        "saturated",
    ] {
        assert!(text.contains(part), "{text}");
    }
    assert_eq!(project.read(SKILL), format!("{FRONT_MATTER}apple\n"));

    let shown = shown_to_the_proposer(&model);
    assert_eq!(shown[1]["rejected_edits"][0]["edit"], "Say quince");
    assert!(shown[2]["fault"].to_string().contains("occurs 0 times"));
    assert!(shown[3]["fault"].to_string().contains("maxEditLines"));
    let splits = &project.serve().call("init_optimization", json!({}))["splits"];
    for id in [&splits["selection"], &splits["test"]]
        .into_iter()
        .flat_map(|ids| ids.as_array().unwrap())
    {
        let prompt = format!("Name fruit {}.", id.as_str().unwrap());
        assert!(!json!(shown).to_string().contains(&prompt), "{prompt}");
    }
}

#[test]
fn a_run_that_was_cut_short_goes_on_and_a_budget_ends_one() {
    let project = project(&["apple"; 15], "lime");
    let unusable = [("Names", "Lists"), ("", "quince"), ("absent", "")];
    let edits = [&[("", "quince")], &unusable[..], &[("", "fig")]].concat();
    let model = model(&edits, echo);
    let (_, text) = run(&project, &model, &["--max-trials", "15"]);
    assert!(text.contains("budget-too-small"), "{text}");
    let (code, text) = run(&project, &model, &[]);
    assert!(
        code == 3 && text.contains("no usable edit in 3 tries"),
        "{text}"
    );
    assert!(!project.has("skillopt.report.md"));

    let (code, text) = project.cli(&["optimize", "run", "--max-trials", "100"]);
    assert_eq!(code, 1, "{text}");
    for part in [
        "discard:",
        "2. reject",
        "3. reject, best 0%: Say fig",
        "budget",
    ] {
        assert!(text.contains(part), "{text}");
    }
    assert_eq!(project.read(SKILL), format!("{FRONT_MATTER}lime\n"));
    let (_, text) = project.cli(&["optimize", "run"]);
    assert!(text.contains("optimization-finalized"), "{text}");
}

#[test]
fn an_authors_edit_that_is_rejected_is_kept_and_named() {
    let project = project(&["apple"; 15], "lime");
    let model = model(&[], echo);
    run(&project, &model, &[]);
    project.append(SKILL, "My own words.\n");
    let (_, text) = run(&project, &model, &[]);
    assert!(
        text.contains("kept in skillopt.snapshots/rejected_v0002/"),
        "{text}"
    );
    let kept = project.read("skillopt.snapshots/rejected_v0002/SKILL.md");
    assert!(kept.ends_with("My own words.\n"));
}

#[test]
fn triggering_is_measured_and_the_loop_improves_the_description() {
    let query = |number: usize| {
        let (topic, should_trigger) =
            [("a lime", true), ("a car", false), ("a lime", true)][number % 3];
        json!({"query": format!("What is {topic}? ({number})"), "should_trigger": should_trigger})
    };
    let project = project(&[], "Limes are green.");
    project.write(
        EVALS,
        &json!(Vec::from_iter((0..30).map(query))).to_string(),
    );
    let edits = [
        ("Limes are", "Any lime is"),
        ("Names fruit.", "Names a lime."),
    ];
    let model = model(&edits, |offer, query| {
        assert!(!offer.contains("green"), "{offer}");
        let is_meant = offer.contains("a lime") && query.contains("a lime");
        if is_meant { "LOAD demo" } else { "NONE" }.to_owned()
    });
    let eval = [
        "optimize",
        "eval",
        "skills/demo",
        "--model",
        "m",
        "--base-url",
        &model.url,
    ];
    let (code, text) = project.cli(&eval);
    assert!(
        code == 1 && text.contains("as it should in 33% of trials"),
        "{text}"
    );
    assert!(
        text.contains("1: should load it, and does not in 100%"),
        "{text}"
    );

    let (code, text) = run(&project, &model, &[]);
    assert_eq!(code, 0, "{text}");
    assert!(
        shown_to_the_proposer(&model)[1]["fault"]
            .to_string()
            .contains("more than the description")
    );
    assert!(
        project
            .read(SKILL)
            .ends_with("description: Names a lime.\n---\nLimes are green.\n")
    );
    assert_eq!(project.cli(&eval).0, 0);
}
