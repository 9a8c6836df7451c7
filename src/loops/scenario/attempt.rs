//! One graded conversation, as the store keeps it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::definition::{Content, Input};
use super::variables::fill_contract;
use crate::base::store::Store;
use crate::base::types::{CaseId, Failure, FailureKind, Result, Trial, text};
use crate::engine::contracts::{Ender, Grade, Grader, Grading, Note, Subject, Transcript};

const MAX_OUTPUT_BYTES: usize = 32_000;

/// One repeat of one input.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Attempt {
    pub input: String,
    pub repeat: u32,
    /// A hash of what the user says and who that is, which a regrade must find unchanged.
    pub script: String,
    pub grade: Grade,
    /// The contracts that did not hold, or could not be judged.
    pub notes: Vec<Note>,
    pub transcript: Transcript,
}

/// A run's attempts, by input and then by repeat.
pub fn attempts(store: &Store, run_id: &str) -> Result<Vec<Attempt>> {
    let mut attempts: Vec<Attempt> = store.measures(run_id)?;
    attempts.sort_by(|a, b| (&a.input, a.repeat).cmp(&(&b.input, b.repeat)));
    Ok(attempts)
}

/// Holds a conversation against the contracts that apply to its input.
pub fn grade(
    grader: &Grader,
    content: &Content,
    input: &Input,
    transcript: &Transcript,
) -> Grading {
    let subject = Subject {
        id: &input.id,
        expected: input.expected.as_deref(),
        transcript,
    };
    let contracts = content.contracts_of(input);
    if input.vars.is_empty() {
        return grader.grade(&subject, contracts);
    }
    let filled = Vec::from_iter(contracts.map(|contract| fill_contract(contract, &input.vars)));
    grader.grade(&subject, &filled)
}

impl Attempt {
    pub fn new(input: &Input, repeat: u32, transcript: Transcript, grading: Grading) -> Self {
        Self {
            input: input.id.clone(),
            repeat,
            script: input.script_hash(),
            grade: grading.grade,
            notes: grading.notes,
            transcript,
        }
    }

    /// The note that decided its grade.
    pub fn cause(&self) -> Option<&Note> {
        self.notes
            .iter()
            .find(|note| note.gates && note.grade == self.grade)
    }

    pub fn as_trial(&self, scenario: &str) -> Trial {
        let transcript = &self.transcript;
        let kind = match transcript.ended_by {
            Ender::Target => FailureKind::Crash,
            _ => FailureKind::Assertion,
        };
        let mut output = transcript.in_lines();
        for note in &self.notes {
            // The transcript's last line has given the reason for an early end.
            if note.detail != transcript.reason {
                output += &format!("\n{}: {} ({})", note.grade, note.contract, note.detail);
            }
        }
        let case = CaseId::new(&format!("scenario:{scenario}"), &self.input);
        Trial {
            duration_ms: Some(transcript.latency_ms()),
            failure: self
                .cause()
                .map(|note| Box::new(Failure::new(kind, note.contract.clone()))),
            output: text::both_ends(&output, MAX_OUTPUT_BYTES),
            ..Trial::new(case, self.grade.outcome())
        }
    }
}
