//! Quality control of a scenario's content.

use std::collections::{BTreeSet, HashMap, HashSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::contract::{Contract, Force};
use super::conversation::{Transcript, Turn};
use super::definition::{Content, Input, MOST_TURNS};
use super::grading::{Grade, Grader};
use crate::model::{Problem, text};

/// Two inputs that share this much of their three-letter runs say the same.
const NEAR: f64 = 0.8;
/// Near-duplicates are looked for among this many earlier inputs.
const NEIGHBOURS: usize = 500;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Flaw {
    #[serde(flatten)]
    pub problem: Problem,
    /// The ids of the inputs at fault.
    pub inputs: Vec<String>,
    /// Whether it keeps the scenario from being published.
    pub blocks: bool,
}

fn flaw(code: &str, inputs: Vec<String>, cause: &str, remedy: &str, blocks: bool) -> Flaw {
    let message = if inputs.is_empty() {
        cause.to_owned()
    } else {
        format!("{}: {cause}", text::some_of(&inputs, 6))
    };
    Flaw {
        problem: Problem::new(code, message, remedy),
        inputs,
        blocks,
    }
}

fn ids(content: &Content, mut is_at_fault: impl FnMut(&Input) -> bool) -> Option<Vec<String>> {
    let ids: Vec<_> = content
        .inputs
        .iter()
        .filter(|input| is_at_fault(input))
        .map(|input| input.id.clone())
        .collect();
    (!ids.is_empty()).then_some(ids)
}

/// What makes a scenario impossible to run, or to judge.
pub fn errors(content: &Content) -> Vec<Flaw> {
    let error = |code, inputs, cause: &str, remedy| flaw(code, inputs, cause, remedy, true);
    let mut flaws = Vec::new();
    if content.inputs.is_empty() {
        flaws.push(error(
            "no-inputs",
            Vec::new(),
            "the scenario has no input",
            "Add `inputs` or `ground_truth`, or call scenario with `synthesize`.",
        ));
    }
    let own = content
        .inputs
        .iter()
        .map(|input| (format!(" of {}", input.id), &input.contracts));
    for (owner, contracts) in [(String::new(), &content.contracts)].into_iter().chain(own) {
        for (number, fault) in (1..)
            .zip(contracts)
            .filter_map(|(number, it)| Some((number, it.fault()?)))
        {
            flaws.push(error(
                "bad-contract",
                Vec::new(),
                &format!("contract {number}{owner}: {fault}"),
                "Correct it.",
            ));
        }
    }
    let (mut seen, personas) = (
        HashSet::new(),
        content
            .personas
            .iter()
            .map(|it| &it.name)
            .collect::<HashSet<_>>(),
    );
    let is_malformed = |it: &Input| {
        it.input.is_some() != it.turns.is_empty()
            || it.turns.len() > MOST_TURNS as usize
            || it.messages().iter().any(|text| text.trim().is_empty())
    };
    let is_a_story = |name: &String| content.stories.iter().any(|story| story.name() == name);
    let checks = [
        (
            "bad-input",
            ids(content, is_malformed),
            "it needs `input` or 1 to 100 `turns`, and no empty text",
            "Give one of the two.",
        ),
        (
            "duplicate-id",
            ids(content, |it| !seen.insert(it.id.clone())),
            "the id is used twice",
            "Rename one.",
        ),
        (
            "unknown-persona",
            ids(content, |it| {
                it.persona
                    .as_ref()
                    .is_some_and(|name| !personas.contains(name))
            }),
            "its persona is not in `personas`",
            "Add it, or correct the name.",
        ),
        (
            "unknown-story",
            ids(content, |it| {
                it.story.as_ref().is_some_and(|name| !is_a_story(name))
            }),
            "its story is not in `stories`",
            "Add it, or correct the name.",
        ),
        (
            "nothing-to-check",
            ids(content, |it| {
                !content.contracts_of(it).any(|contract| contract.gates())
            }),
            "no must or must_not contract applies",
            "Add one. `expected` is read by {type: must, contains_expected: true}.",
        ),
    ];
    flaws.extend(
        checks
            .into_iter()
            .filter_map(|(code, inputs, cause, remedy)| Some(error(code, inputs?, cause, remedy))),
    );
    flaws
}

/// What makes a result mean less than it seems to.
pub fn warnings(grader: &Grader) -> Vec<Flaw> {
    let content = grader.content;
    let mut flaws = likenesses(content);
    flaws.extend(without_expected(content));
    let used: HashSet<_> = content
        .inputs
        .iter()
        .filter_map(|input| input.persona.as_ref())
        .collect();
    let idle: Vec<_> = content
        .personas
        .iter()
        .map(|it| &it.name)
        .filter(|name| !used.contains(name))
        .collect();
    if !idle.is_empty() {
        let cause = format!("no input has the persona {}", text::some_of(&idle, 6));
        flaws.push(flaw(
            "idle-persona",
            Vec::new(),
            &cause,
            "Write one, or call scenario with `synthesize`.",
            false,
        ));
    }
    let is_unread = |input: &Input| {
        let reads = |it: &Contract| {
            it.contains_expected
                || it.equals_expected
                || it.rubric.is_some()
                || !it.script.is_empty()
        };
        input
            .expected
            .as_ref()
            .is_some_and(|it| !it.trim().is_empty())
            && !content.contracts_of(input).any(reads)
    };
    let passes_idle = |input: &Input| {
        let turns = input
            .messages()
            .iter()
            .map(|said| Turn {
                input: said.clone(),
                ..Turn::default()
            })
            .collect();
        // An agent that says nothing also does nothing that a rubric forbids.
        let asks_a_judge = content
            .contracts_of(input)
            .any(|it| it.rubric.is_some() && it.force == Force::Must);
        let has_rubric = content.contracts_of(input).any(|it| it.rubric.is_some());
        let grade = grader.grade(input, 1, Transcript::of(turns)).grade;
        content.contracts_of(input).any(|it| it.gates())
            && !asks_a_judge
            && (grade == Grade::Pass || grade == Grade::Unscored && has_rubric)
    };
    let checks = [
        (
            "expected-unread",
            ids(content, is_unread),
            "no contract reads `expected`",
            "Add {type: must, contains_expected: true}.",
        ),
        (
            "empty-answer-passes",
            ids(content, passes_idle),
            "an empty answer would pass",
            "Add a `must` that only a real answer meets.",
        ),
    ];
    flaws.extend(
        checks
            .into_iter()
            .filter_map(|(code, inputs, cause, remedy)| {
                Some(flaw(code, inputs?, cause, remedy, false))
            }),
    );
    flaws
}

/// The inputs to which a contract does not apply, for want of `expected`.
pub fn without_expected(content: &Content) -> Option<Flaw> {
    let skips = |input: &Input| {
        content
            .contracts
            .iter()
            .chain(&input.contracts)
            .any(|it| !it.applies_to(input))
    };
    Some(flaw(
        "no-expected",
        ids(content, skips)?,
        "no `expected`, so the contracts that read it are skipped",
        "Add one.",
        false,
    ))
}

/// A flaw for each input that repeats an earlier one.
fn likenesses(content: &Content) -> Vec<Flaw> {
    let runs = |text: &str| -> BTreeSet<[char; 3]> {
        text.chars()
            .collect::<Vec<_>>()
            .windows(3)
            .map(|run| [run[0], run[1], run[2]])
            .collect()
    };
    let (mut flaws, mut first_with, mut earlier) = (
        Vec::new(),
        HashMap::<_, &Input>::new(),
        Vec::<(&Input, BTreeSet<_>)>::new(),
    );
    for input in &content.inputs {
        let said = input
            .messages()
            .join(" ")
            .to_lowercase()
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        let own = runs(&said);
        let likeness = |other: &BTreeSet<_>| {
            let shared = own.intersection(other).count();
            shared as f64 / (own.len() + other.len() - shared).max(1) as f64
        };
        // Inputs that demand different things differ in what matters.
        let neighbours = earlier.iter().rev().take(NEIGHBOURS).filter(|(other, _)| {
            other.expected == input.expected && other.contracts == input.contracts
        });
        let near = || {
            neighbours
                .map(|(other, runs)| (other, likeness(runs)))
                .find(|(_, share)| *share >= NEAR)
        };
        let found = match first_with.get(&said).copied() {
            Some(Input {
                id,
                expected,
                contracts,
                ..
            }) if (expected, contracts) == (&input.expected, &input.contracts) => {
                Some(("duplicate", format!("it says the same as {id}")))
            }
            Some(first) => {
                let cause = format!(
                    "it says the same as {}, and demands something else",
                    first.id
                );
                flaws.push(flaw(
                    "same-words",
                    vec![input.id.clone()],
                    &cause,
                    "Merge the two.",
                    false,
                ));
                None
            }
            None => near().map(|(other, share)| {
                (
                    "near-duplicate",
                    format!("it is {} like {}", text::percent(Some(share)), other.id),
                )
            }),
        };
        let remedy = "Call `check` with `fix` set to drop or refine.";
        flaws.extend(
            found.map(|(code, cause)| flaw(code, vec![input.id.clone()], &cause, remedy, false)),
        );
        first_with.entry(said).or_insert(input);
        earlier.push((input, own));
    }
    flaws
}
