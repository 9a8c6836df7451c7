//! Grades an agent's work on an eval, with a reward for each check that counts.

use std::io::Read;
use std::path::{Path, PathBuf};

use super::agents::AgentOutput;
use crate::base::types::text;
use crate::engine::contracts::{self, Contract, Grader, Subject, Transcript, Turn};
use crate::loops::optimize::evals::Eval;
use crate::loops::optimize::scores::{Grade, Rewards};

/// How much of one file, and of all, the judge is shown.
const FILE_BYTES: usize = 20_000;
const ALL_FILES_BYTES: usize = 100_000;
const MAX_FILES: usize = 200;

/// What the agent left.
pub struct Work<'a> {
    pub output: &'a AgentOutput,
    pub latency_ms: u64,
    /// The work folder, from which `written` files are named.
    pub folder: &'a Path,
    pub written: &'a [PathBuf],
    /// What the agent may call the skill under test.
    pub skill_names: &'a [String],
}

/// The grade, and a line for each check that did not hold.
pub fn grade(eval: &Eval, work: &Work, grader: &Grader) -> (Grade, String) {
    if let Some(should_trigger) = eval.should_trigger {
        return grade_trigger(should_trigger, work);
    }
    let checks = eval.contracts.iter().filter(|check| check.gates());
    let names = (1..).map(|number| format!("check-{number}"));
    let output = work.output;
    // A `must_not` would hold, and the judge would be paid to read nothing.
    if output.answer.trim().is_empty() && work.written.is_empty() && output.tool_calls.is_empty() {
        let rewards = checks.zip(names).map(|(_, name)| (name, 0.0)).collect();
        return (
            Grade::Rewards(rewards),
            "The agent gave no answer.".to_owned(),
        );
    }
    let answer = transcript(eval, work, output.answer.clone());
    let answer_and_files = transcript(eval, work, output.answer.clone() + &files_in_words(work));
    let mut rewards = Rewards::new();
    let mut notes = Vec::new();
    for (check, name) in checks.zip(names) {
        let subject = Subject {
            id: &eval.id,
            expected: eval.expected.as_deref(),
            transcript: match check.rubric {
                Some(_) => &answer_and_files,
                None => &answer,
            },
        };
        // One at a time, since a grader stops paying the judge at the first failure.
        let note = grader.grade(&subject, [check]).notes.pop();
        rewards.insert(name.clone(), f64::from(note.is_none()));
        match note {
            Some(note) if note.grade == contracts::Grade::Unscored => {
                return (unscored(check, note.detail), String::new());
            }
            Some(note) => notes.push(format!("{name}, {}: {}", note.contract, note.detail)),
            None => {}
        }
    }
    if let Some(expected) = eval.expected.as_ref().filter(|_| !notes.is_empty()) {
        notes.push(format!("Expected: {expected}"));
    }
    (Grade::Rewards(rewards), notes.join("\n"))
}

fn grade_trigger(should_trigger: bool, work: &Work) -> (Grade, String) {
    let has_loaded = work.output.has_loaded(work.skill_names);
    let note = match (has_loaded, should_trigger) {
        (true, false) => "The agent loaded the skill, and should not have.",
        (false, true) => "The agent did not load the skill, and should have.",
        _ => "",
    };
    let rewards = [(
        "trigger".to_owned(),
        f64::from(has_loaded == should_trigger),
    )];
    (Grade::Rewards(rewards.into()), note.to_owned())
}

/// A judge's outage passes, and a broken script does not.
fn unscored(check: &Contract, cause: String) -> Grade {
    match check.rubric {
        Some(_) => Grade::Infrastructure {
            cause: format!("the judge failed: {cause}"),
            is_transient: true,
        },
        None => Grade::VerifierFault(cause),
    }
}

fn transcript(eval: &Eval, work: &Work, output: String) -> Transcript {
    Transcript::of(vec![Turn {
        input: eval.instruction(),
        output,
        tool_calls: work.output.tool_calls.clone(),
        latency_ms: work.latency_ms,
        ..Turn::default()
    }])
}

fn files_in_words(work: &Work) -> String {
    let mut files: Vec<_> = work.written.iter().collect();
    // Installed packages lie deep, and must not crowd out the work.
    files.sort_by_key(|path| path.components().count());
    let mut words = String::new();
    for path in files.into_iter().take(MAX_FILES) {
        let name = path.strip_prefix(work.folder).unwrap_or(path).display();
        let size = path.metadata().map_or(0, |file| file.len());
        let has_room = words.len() < ALL_FILES_BYTES;
        words += &format!("\n\n[The agent wrote the file {name}, of {size} bytes.]");
        if has_room && let Some(start) = start_of(path) {
            words += &format!("\n{}", text::code_block("", &start));
        }
    }
    words
}

/// `None` for a file that is not text.
fn start_of(path: &Path) -> Option<String> {
    let mut bytes = Vec::new();
    let file = std::fs::File::open(path).ok()?;
    file.take(FILE_BYTES as u64).read_to_end(&mut bytes).ok()?;
    (!bytes.contains(&0)).then(|| text::plain(&bytes))
}
