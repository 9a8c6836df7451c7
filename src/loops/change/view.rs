//! A cycle, a check or the judgement of a branch, as a caller sees it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::HONEST_EXIT;
use super::judgement::Judgement;
use super::state::{Cycle, Kind, Standing};
use crate::analysis::guard::CycleVerdict;
use crate::base::types::{CaseId, Problem, word_enum};

word_enum!(Phase {
    /// No case shows the missing behaviour yet.
    Determine = "determine",
    /// The files have changed since the last run.
    Execute = "execute",
    /// A red case needs a diagnosis.
    Analyse = "analyse",
    Adapt = "adapt",
    /// Nothing is known to be red.
    Finish = "finish",
    Blocked = "blocked",
    Closed = "closed",
    Discarded = "discarded",
});

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CycleView {
    /// Null for a check or a branch, and while a start is running.
    pub cycle_id: Option<String>,
    pub goal: String,
    pub kind: Option<Kind>,
    pub phase: Option<Phase>,
    /// The commit that the work is compared with. Null without git.
    pub base: Option<String>,
    /// For a check: how that base was chosen.
    pub base_name: Option<String>,
    #[serde(flatten)]
    pub judgement: Judgement,
    pub required: Vec<CaseId>,
    /// The names in `tests` that did not exist at the start.
    pub awaited: Vec<String>,
    /// Red on the base, and not required.
    pub preexisting: Vec<CaseId>,
    /// Tests that already differed from the last commit at the start.
    pub differs_from_head: Vec<String>,
    pub red: Vec<Waiting>,
    /// Why the latest run is incomplete.
    pub problems: Vec<Problem>,
    /// Why it was blocked or discarded.
    pub reason: Option<String>,
    /// How many findings a person has approved.
    pub approved: usize,
    pub receipt: Option<String>,
    pub next_step: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Waiting {
    pub id: CaseId,
    pub failure: String,
    pub waiting_for: String,
}

impl CycleView {
    /// With no judgement, phase or next step.
    pub(super) fn bare(cycle: &Cycle) -> Self {
        Self {
            cycle_id: Some(cycle.id.clone()),
            goal: cycle.goal.clone(),
            kind: Some(cycle.kind),
            required: cycle.required.iter().cloned().collect(),
            base: cycle
                .position
                .as_ref()
                .map(|position| position.commit.clone()),
            awaited: cycle.awaited.clone(),
            preexisting: cycle.preexisting.clone(),
            differs_from_head: cycle.differs_from_head.clone(),
            reason: cycle.reason.clone(),
            approved: cycle.approved.len(),
            ..Self::default()
        }
    }

    /// As it was last judged. It reads no file.
    pub(super) fn of_judged(cycle: &Cycle) -> Self {
        let mut judgement = cycle.judgement.clone().unwrap_or_default();
        let next_step = step_after_judgement(cycle, &judgement);
        if cycle.standing == Standing::Blocked || cycle.is_settled {
            judgement.verdict = None;
        }
        let phase = match cycle.standing {
            Standing::Open => Phase::Adapt,
            Standing::Blocked => Phase::Blocked,
            Standing::Closed => Phase::Closed,
            Standing::Discarded => Phase::Discarded,
        };
        Self {
            phase: Some(phase),
            judgement,
            next_step,
            ..Self::bare(cycle)
        }
    }
}

fn step_after_judgement(cycle: &Cycle, judgement: &Judgement) -> String {
    let review = if judgement.assertions_changed {
        "review the new and changed assertions for falsifiability: would each fail if the code were wrong? Then "
    } else {
        ""
    };
    match cycle.standing {
        Standing::Open => format!("do what the remedies say, then `finish` again. {HONEST_EXIT}"),
        Standing::Blocked => {
            "stop, and tell the user why. test_cycle with `resume` goes on.".to_owned()
        }
        _ if cycle.is_settled => "nothing is left open.".to_owned(),
        Standing::Discarded => {
            "check_change judges the work as it is. The next judgement lists these findings."
                .to_owned()
        }
        Standing::Closed if judgement.verdict == Some(CycleVerdict::Green) => {
            format!("{review}report the result, with the receipt.")
        }
        Standing::Closed => format!(
            "{review}show the user these findings; this is not green. After a remedy, check_change judges the work again."
        ),
    }
}
