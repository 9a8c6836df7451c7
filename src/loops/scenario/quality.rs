//! Quality control of a scenario's content.
//!
//! Errors keep a scenario from being published. Warnings name what would make a green run mean less
//! than it seems to, such as contracts that an empty answer keeps, or inputs that repeat each other.
//! Two inputs are near-duplicates when they demand the same, and the Jaccard similarity of their
//! sets of trigrams (runs of three characters) is high.

use std::collections::{BTreeSet, HashMap, HashSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::attempt;
use super::definition::{Content, Input, MAX_TURNS};
use super::variables::{unfilled_in, with_stand_ins};
use crate::base::process::Stop;
use crate::base::types::{Problem, ProblemCode, text};
use crate::engine::contracts::{Contract, Force, Grade, Grader, Transcript, Turn};

const NEAR_DUPLICATE_SIMILARITY: f64 = 0.8;
/// Near-duplicates are looked for among this many earlier inputs, to keep large scenarios fast.
const MAX_NEIGHBOURS: usize = 500;
const DUPLICATE_REMEDY: &str = "Call `check` with `fix` set to drop or refine.";

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Flaw {
    #[serde(flatten)]
    pub problem: Problem,
    /// The ids of the inputs at fault.
    pub inputs: Vec<String>,
    /// Whether it keeps the scenario from being published.
    pub blocks: bool,
}

type Trigrams = BTreeSet<[char; 3]>;

impl Flaw {
    pub fn blocking(problem: Problem) -> Self {
        Self {
            problem,
            inputs: Vec::new(),
            blocks: true,
        }
    }

    /// A warning whose message starts with the ids of the inputs at fault.
    fn of_inputs(inputs: Vec<String>, mut problem: Problem) -> Self {
        problem.message = format!("{}: {}", text::some_of(&inputs, 6), problem.message);
        Self {
            problem,
            inputs,
            blocks: false,
        }
    }
}

/// One flaw for all the inputs that are at fault, if any is.
fn flag_inputs(
    content: &Content,
    problem: Problem,
    mut is_at_fault: impl FnMut(&Input) -> bool,
) -> Option<Flaw> {
    let ids: Vec<_> = content
        .inputs
        .iter()
        .filter(|input| is_at_fault(input))
        .map(|input| input.id.clone())
        .collect();
    (!ids.is_empty()).then(|| Flaw::of_inputs(ids, problem))
}

/// What makes a scenario impossible to run, or to judge.
pub fn errors(content: &Content) -> Vec<Flaw> {
    let mut flaws = Vec::new();
    if content.inputs.is_empty() {
        flaws.push(Flaw::blocking(Problem::new(
            ProblemCode::NoInputs,
            "the scenario has no input",
            "Add `inputs` or `ground_truth`, or call scenario with `synthesize`.",
        )));
    }
    flaws.extend(bad_contracts(&content.contracts, ""));
    for input in &content.inputs {
        flaws.extend(bad_contracts(
            &input.contracts,
            &format!(" of {}", input.id),
        ));
    }
    let input_flaws = [
        malformed_inputs(content),
        repeated_ids(content),
        unknown_personas(content),
        unknown_stories(content),
        unchecked_inputs(content),
        lacking_variables(content),
    ];
    flaws.extend(input_flaws.into_iter().flatten().map(|flaw| Flaw {
        blocks: true,
        ..flaw
    }));
    flaws
}

/// What makes a result mean less than it seems to.
pub fn warnings(content: &Content, grader: &Grader) -> Vec<Flaw> {
    let mut flaws = duplicates(content, grader.stop);
    flaws.extend(without_expected(content));
    flaws.extend(idle_personas(content));
    flaws.extend(unread_expected(content));
    flaws.extend(passed_by_empty_answers(content, grader));
    flaws
}

/// `owner` follows a contract's number in the message.
fn bad_contracts(contracts: &[Contract], owner: &str) -> Vec<Flaw> {
    let mut flaws = Vec::new();
    for (number, contract) in (1..).zip(contracts) {
        if let Some(fault) = with_stand_ins(contract).fault() {
            flaws.push(Flaw::blocking(Problem::new(
                ProblemCode::BadContract,
                format!("contract {number}{owner}: {fault}"),
                "Correct it.",
            )));
        }
    }
    flaws
}

fn malformed_inputs(content: &Content) -> Option<Flaw> {
    let problem = Problem::new(
        ProblemCode::BadInput,
        format!("it needs `input` or 1 to {MAX_TURNS} `turns`, and no empty text"),
        "Give one of the two.",
    );
    flag_inputs(content, problem, |input| {
        let has_turns = !input.turns.is_empty();
        input.input.is_some() == has_turns
            || input.turns.len() > MAX_TURNS as usize
            || input.messages().iter().any(|text| text.trim().is_empty())
    })
}

fn repeated_ids(content: &Content) -> Option<Flaw> {
    let problem = Problem::new(
        ProblemCode::DuplicateId,
        "the id is used twice",
        "Rename one.",
    );
    let mut seen = HashSet::new();
    flag_inputs(content, problem, |input| !seen.insert(input.id.clone()))
}

fn unknown_personas(content: &Content) -> Option<Flaw> {
    let problem = Problem::new(
        ProblemCode::UnknownPersona,
        "its persona is not in `personas`",
        "Add it, or correct the name.",
    );
    let known: HashSet<_> = content
        .personas
        .iter()
        .map(|persona| &persona.name)
        .collect();
    flag_inputs(content, problem, |input| {
        let persona = input.persona.as_ref();
        persona.is_some_and(|name| !known.contains(name))
    })
}

fn unknown_stories(content: &Content) -> Option<Flaw> {
    let problem = Problem::new(
        ProblemCode::UnknownStory,
        "its story is not in `stories`",
        "Add it, or correct the name.",
    );
    flag_inputs(content, problem, |input| {
        let story = input.story.as_ref();
        story.is_some_and(|name| content.story(name).is_none())
    })
}

/// A `must_not` would look for the braces themselves, and hold. Where no input has `vars`, braces in a
/// text are only that.
fn lacking_variables(content: &Content) -> Option<Flaw> {
    let has_variables = content.inputs.iter().any(|input| !input.vars.is_empty());
    let lacking = |input: &Input| {
        let contracts = content.contracts_of(input);
        let mut templates = contracts.filter(|contract| has_variables || contract.regex.is_some());
        templates.find_map(|contract| unfilled_in(contract, &input.vars))
    };
    let name = content.inputs.iter().find_map(lacking)?;
    let problem = Problem::new(
        ProblemCode::BadInput,
        format!("a contract uses a variable that it lacks, such as `{name}`"),
        "Add it to `vars`, or correct the name.",
    );
    flag_inputs(content, problem, |input| lacking(input).is_some())
}

fn unchecked_inputs(content: &Content) -> Option<Flaw> {
    let problem = Problem::new(
        ProblemCode::NothingToCheck,
        "no must or must_not contract applies",
        "Add one. `expected` is read by {type: must, contains_expected: true}.",
    );
    flag_inputs(content, problem, |input| {
        !content.contracts_of(input).any(Contract::gates)
    })
}

/// The inputs to which a contract does not apply, for want of `expected`.
pub fn without_expected(content: &Content) -> Option<Flaw> {
    let problem = Problem::new(
        ProblemCode::NoExpected,
        "no `expected`, so the contracts that read it are skipped",
        "Add one.",
    );
    flag_inputs(content, problem, |input| {
        let mut contracts = content.contracts.iter().chain(&input.contracts);
        !input.has_expected() && contracts.any(Contract::needs_expected)
    })
}

fn idle_personas(content: &Content) -> Option<Flaw> {
    let used: HashSet<_> = content
        .inputs
        .iter()
        .filter_map(|input| input.persona.as_ref())
        .collect();
    let idle: Vec<_> = content
        .personas
        .iter()
        .map(|persona| &persona.name)
        .filter(|name| !used.contains(name))
        .collect();
    if idle.is_empty() {
        return None;
    }
    Some(Flaw {
        problem: Problem::new(
            ProblemCode::IdlePersona,
            format!("no input has the persona {}", text::some_of(&idle, 6)),
            "Write one, or call scenario with `synthesize`.",
        ),
        inputs: Vec::new(),
        blocks: false,
    })
}

fn unread_expected(content: &Content) -> Option<Flaw> {
    let problem = Problem::new(
        ProblemCode::ExpectedUnread,
        "no contract reads `expected`",
        "Add {type: must, contains_expected: true}.",
    );
    flag_inputs(content, problem, |input| {
        input.has_expected() && !content.contracts_of(input).any(Contract::reads_expected)
    })
}

fn passed_by_empty_answers(content: &Content, grader: &Grader) -> Option<Flaw> {
    let problem = Problem::new(
        ProblemCode::EmptyAnswerPasses,
        "an empty answer would pass",
        "Add a `must` that only a real answer meets.",
    );
    flag_inputs(content, problem, |input| {
        grader.stop.reason().is_none() && empty_answer_passes(content, input, grader)
    })
}

/// No judge is asked. An empty answer is taken to miss what a rubric demands, and to do nothing
/// that a rubric forbids.
fn empty_answer_passes(content: &Content, input: &Input, grader: &Grader) -> bool {
    let rubrics: Vec<_> = content
        .contracts_of(input)
        .filter(|contract| contract.rubric.is_some())
        .collect();
    if rubrics.iter().any(|rubric| rubric.force == Force::Must)
        || !content.contracts_of(input).any(Contract::gates)
    {
        return false;
    }
    let turns = input.messages().iter().map(|message| Turn {
        input: message.clone(),
        ..Turn::default()
    });
    match attempt::grade(grader, content, input, &Transcript::of(turns.collect())).grade {
        Grade::Pass => true,
        Grade::Unscored => !rubrics.is_empty(),
        Grade::Crash | Grade::Fail => false,
    }
}

/// A flaw for each input that repeats an earlier one.
fn duplicates(content: &Content, stop: &Stop) -> Vec<Flaw> {
    let mut flaws = Vec::new();
    let mut first_by_words: HashMap<String, &Input> = HashMap::new();
    let mut earlier = Vec::new();
    for input in content
        .inputs
        .iter()
        .take_while(|_| stop.reason().is_none())
    {
        let words = normalized_words(input);
        let trigrams = trigrams(&words);
        let problem = match first_by_words.get(&words) {
            Some(first) => Some(same_words(input, first)),
            None => near_duplicate(input, &trigrams, &earlier),
        };
        if let Some(problem) = problem {
            flaws.push(Flaw::of_inputs(vec![input.id.clone()], problem));
        }
        first_by_words.entry(words).or_insert(input);
        earlier.push((input, trigrams));
    }
    flaws
}

fn same_words(input: &Input, first: &Input) -> Problem {
    let cause = format!("it says the same as {}", first.id);
    if demand_the_same(input, first) {
        Problem::new(ProblemCode::Duplicate, cause, DUPLICATE_REMEDY)
    } else {
        let cause = format!("{cause}, and demands something else");
        Problem::new(ProblemCode::SameWords, cause, "Merge the two.")
    }
}

fn near_duplicate(
    input: &Input,
    trigrams: &Trigrams,
    earlier: &[(&Input, Trigrams)],
) -> Option<Problem> {
    let (other, similarity) = earlier
        .iter()
        .rev()
        .take(MAX_NEIGHBOURS)
        .filter(|(other, _)| demand_the_same(input, other))
        .map(|(other, other_trigrams)| (other, jaccard(trigrams, other_trigrams)))
        .find(|(_, similarity)| *similarity >= NEAR_DUPLICATE_SIMILARITY)?;
    let cause = format!(
        "it is {} like {}",
        text::percent(Some(similarity)),
        other.id
    );
    Some(Problem::new(
        ProblemCode::NearDuplicate,
        cause,
        DUPLICATE_REMEDY,
    ))
}

fn demand_the_same(one: &Input, other: &Input) -> bool {
    one.expected == other.expected && one.contracts == other.contracts
}

fn normalized_words(input: &Input) -> String {
    let text = input.messages().join(" ").to_lowercase();
    Vec::from_iter(text.split_whitespace()).join(" ")
}

fn trigrams(text: &str) -> Trigrams {
    let characters: Vec<_> = text.chars().collect();
    characters
        .windows(3)
        .map(|run| [run[0], run[1], run[2]])
        .collect()
}

fn jaccard(one: &Trigrams, other: &Trigrams) -> f64 {
    let shared = one.intersection(other).count();
    let all = one.len() + other.len() - shared;
    shared as f64 / all.max(1) as f64
}
