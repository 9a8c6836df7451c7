//! Grades a finished conversation.
//!
//! Each contract that does not hold leaves a note, and so does each that could not be judged. The
//! grade is the worst among the notes that gate. Rubrics come last, and the judge is not paid once
//! the conversation has failed. A conversation that was cut short cannot pass.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::contract::{Contract, Force};
use super::transcript::{Ender, Transcript};
use super::{Observation, judge, matching, script};
use crate::base::process::Stop;
use crate::base::types::{Outcome, word_enum};
use crate::engine::llm::Model;

const TOOLS_HIDDEN: &str = "the reply does not show which tools were called. Set `target.tool_calls` to a JSON \
    pointer to them, or answer with `output` and `tool_calls`";

word_enum!(
    /// From best to worst.
    Grade {
        Pass = "pass",
        /// A judge, a script or the simulated user failed, or the reply cannot show it. It is neither a pass nor a failure.
        Unscored = "unscored",
        /// The target gave no reply.
        Crash = "crash",
        Fail = "fail",
    }
);

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Note {
    pub contract: String,
    pub gates: bool,
    pub grade: Grade,
    pub detail: String,
}

/// What is graded.
pub struct Subject<'a> {
    /// The name of the case, which a script is told.
    pub id: &'a str,
    /// The right answer, where one is known.
    pub expected: Option<&'a str>,
    pub transcript: &'a Transcript,
}

pub struct Grading {
    pub grade: Grade,
    /// The contracts that did not hold, or could not be judged.
    pub notes: Vec<Note>,
}

pub struct Grader<'a> {
    /// Where scripts run.
    pub cwd: &'a Path,
    /// For temporary files.
    pub temp_dir: &'a Path,
    pub stop: &'a Stop,
    /// With none, rubrics are unscored.
    pub judge: Option<&'a Model>,
}

impl Grade {
    pub fn outcome(self) -> Outcome {
        match self {
            Self::Pass => Outcome::Pass,
            Self::Unscored | Self::Crash => Outcome::Error,
            Self::Fail => Outcome::Fail,
        }
    }
}

impl Note {
    pub fn is_failure(&self) -> bool {
        self.gates && self.grade == Grade::Fail
    }
}

impl Grader<'_> {
    /// Each contract must be free of any [`Contract::fault`], and get the expected answer if it
    /// [needs one](Contract::needs_expected).
    pub fn grade<'c>(
        &self,
        subject: &Subject,
        contracts: impl IntoIterator<Item = &'c Contract>,
    ) -> Grading {
        let transcript = subject.transcript;
        let mut contracts: Vec<_> = contracts
            .into_iter()
            .filter(|contract| can_be_held_against(contract, transcript))
            .collect();
        contracts.sort_by_key(|contract| contract.rubric.is_some());
        let mut notes = Vec::from_iter(early_end_note(transcript));
        for contract in contracts {
            if contract.rubric.is_some() && notes.iter().any(Note::is_failure) {
                break;
            }
            notes.extend(self.check(contract, subject));
        }
        let gating = notes.iter().filter(|note| note.gates);
        let grade = gating.map(|note| note.grade).max().unwrap_or(Grade::Pass);
        Grading { grade, notes }
    }

    /// `None` when the contract holds.
    fn check(&self, contract: &Contract, subject: &Subject) -> Option<Note> {
        let should_be_found = contract.force != Force::MustNot;
        let (grade, detail) = match self.observe(contract, subject) {
            Ok(observation) if observation.is_found == should_be_found => return None,
            Ok(observation) => (Grade::Fail, observation.detail),
            Err(cause) => (Grade::Unscored, cause),
        };
        Some(Note {
            contract: contract.in_words(),
            gates: contract.gates(),
            grade,
            detail,
        })
    }

    /// The error says why it cannot be known.
    fn observe(&self, contract: &Contract, subject: &Subject) -> Result<Observation, String> {
        let Some(number) = contract.turn else {
            return self.observe_all(contract, subject);
        };
        let turn = subject.transcript.turn(number);
        let transcript = &turn.ok_or(format!("the conversation had no turn {number}"))?;
        self.observe_all(
            contract,
            &Subject {
                transcript,
                ..*subject
            },
        )
    }

    fn observe_all(&self, contract: &Contract, subject: &Subject) -> Result<Observation, String> {
        if let Some(rubric) = &contract.rubric {
            let model = self.judge.ok_or("no model is configured")?;
            judge::observe(model, rubric, subject, self.stop)
        } else if !contract.script.is_empty() {
            script::observe(self, contract, subject)
        } else {
            let expected = subject.expected.unwrap_or_default();
            let observation = matching::observe(contract, expected, subject.transcript);
            let hides_tools = subject.transcript.turns.iter().any(|turn| turn.hides_tools);
            if contract.is_about_tools() && !observation.is_found && hides_tools {
                return Err(TOOLS_HIDDEN.to_owned());
            }
            Ok(observation)
        }
    }
}

fn can_be_held_against(contract: &Contract, transcript: &Transcript) -> bool {
    match transcript.ended_by {
        Ender::Target => false,
        // What the agent said before its user failed still counts. What it had yet to say does not.
        Ender::Model => contract.force == Force::MustNot,
        Ender::Script | Ender::User | Ender::TurnLimit => true,
    }
}

/// Stands in for the contracts that cannot be held against a conversation that was cut short.
fn early_end_note(transcript: &Transcript) -> Option<Note> {
    let (contract, grade) = match transcript.ended_by {
        Ender::Target => ("the target must answer", Grade::Crash),
        Ender::Model => ("the conversation must be complete", Grade::Unscored),
        Ender::Script | Ender::User | Ender::TurnLimit => return None,
    };
    Some(Note {
        contract: contract.to_owned(),
        gates: true,
        grade,
        detail: transcript.reason.clone(),
    })
}
