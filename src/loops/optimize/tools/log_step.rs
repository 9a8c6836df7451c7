//! log_step: applies the decision that the server measured.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Named;
use crate::base::types::text::percent;
use crate::base::types::{Problem, ProblemCode, Result};
use crate::engine::tool::{
    Availability, Call, Effect, InSession, Page, Reply, Tool, Toolset, operation,
};
use crate::loops::optimize::acceptance::Action;
use crate::loops::optimize::locked::LockedOptimization;
use crate::loops::optimize::state::{Measurement, Optimization, Scores, StopReason};

const MAX_DESCRIPTION_BYTES: usize = 4000;
/// A caller's own score may be rounded.
const CROSS_CHECK_TOLERANCE: f64 = 0.011;

pub fn tool() -> Tool {
    Tool {
        name: "log_step",
        description: "Apply the decision of the last selection rollout. The first step is the \
            baseline. A kept edit becomes the incumbent; a rejected one is reverted on disk. \
            Says when the loop has stopped.",
        availability: Availability::In(Toolset::Optimize),
        effect: Effect::Edits,
        in_session: InSession::Refused,
        takes_worktree: false,
        command: &["optimize", "step"],
        positional: &["edit"],
        waits: false,
        paged: &[],
        operation: operation(log_step),
    }
}

#[derive(Deserialize, JsonSchema)]
struct LogStep {
    #[serde(flatten)]
    which: Named,
    /// What you changed and why, in a sentence.
    #[serde(default)]
    #[schemars(extend("x-masked" = true))]
    edit: String,
    /// Only cross-checked.
    #[schemars(range(min = 0, max = 1))]
    sel_hard: Option<f64>,
    /// Only cross-checked.
    #[schemars(range(min = 0, max = 1))]
    sel_soft: Option<f64>,
}

#[derive(Serialize, JsonSchema)]
struct Logged {
    name: String,
    step: usize,
    action: Action,
    sel_hard: Option<f64>,
    sel_soft: Option<f64>,
    /// The incumbent's latest estimate, under the gate's metric.
    best_score: f64,
    /// The edits allowed in the next step.
    edit_budget: u32,
    /// How many standard errors the candidate was ahead. Null with no comparison.
    confidence: Option<f64>,
    stop: Option<StopReason>,
    /// The reason for `stop`, in words.
    stopped_because: Option<String>,
    warnings: Vec<String>,
    next_step: &'static str,
}

fn log_step(call: &Call, arguments: LogStep) -> Result<Logged> {
    let mut optimization = arguments.which.lock(call)?;
    optimization.state.refuse_if_finalized()?;
    if arguments.edit.len() > MAX_DESCRIPTION_BYTES {
        return Err(Problem::bad_argument(
            "edit",
            format!("is over {MAX_DESCRIPTION_BYTES} bytes"),
            "Describe the edit in a sentence or two.",
        ));
    }
    let measurement = apply_decision(&mut optimization, &arguments.edit)?;
    let Scores { hard, soft } = measurement.scores;
    let warnings = [
        cross_check("sel_hard", arguments.sel_hard, hard),
        cross_check("sel_soft", arguments.sel_soft, soft),
    ];
    let state = &optimization.state;
    Ok(Logged {
        name: state.name.clone(),
        step: state.steps.len(),
        action: measurement.action,
        sel_hard: hard,
        sel_soft: soft,
        best_score: measurement.best_score,
        edit_budget: state.edit_budget(),
        confidence: measurement.confidence,
        stop: state.stop,
        stopped_because: state.stop_in_words(),
        warnings: warnings.into_iter().flatten().collect(),
        next_step: state.next_step(),
    })
}

/// Logs the pending measurement as a step, and reverts its skill if that was rejected.
pub fn apply_decision(optimization: &mut LockedOptimization, edit: &str) -> Result<Measurement> {
    optimization.refuse_if_busy(None)?;
    let had_pending = optimization.state.pending.is_some();
    // This drops the pending measurement if the pack or the config has changed since.
    optimization.prepare_backend()?;
    let Some(index) = optimization.pending_for_skill_on_disk()? else {
        return Err(not_measured(&optimization.state, had_pending));
    };
    let measurement = optimization.state.measurements[index].clone();
    if measurement.action == Action::Reject {
        optimization.state.to_revert = Some(measurement.skill.clone());
    }
    optimization.add_step(index, measurement.action, edit)?;
    optimization.save()?;
    Ok(measurement)
}

fn not_measured(state: &Optimization, had_pending: bool) -> Problem {
    let cause = if !had_pending {
        "no selection rollout is waiting to be logged"
    } else if state.pending.is_none() {
        "the pack or the rollout config has changed since the skill was measured"
    } else {
        "the skill has changed since it was measured"
    };
    let remedy = if state.stop.is_some() {
        "The loop has stopped. Call finalize_optimization."
    } else {
        "Call run_rollout on selection for the skill as it is now. Only the server's own trials \
        count."
    };
    Problem::new(ProblemCode::NotMeasured, cause, remedy)
}

/// A warning if the score that the caller claims is not the measured one. The claim decides
/// nothing.
fn cross_check(name: &str, claimed: Option<f64>, measured: Option<f64>) -> Option<String> {
    let claimed = claimed?;
    let measured = measured?;
    ((claimed - measured).abs() > CROSS_CHECK_TOLERANCE).then(|| {
        format!(
            "`{name}` was given as {claimed}. The server measured {measured:.3}, and used that."
        )
    })
}

impl Reply for Logged {
    fn write(&self, page: &mut Page) {
        let effect = match self.action {
            Action::Baseline => "",
            Action::AcceptNewBest => " The edit is kept.",
            Action::Accept => " The edit is kept, provisionally.",
            Action::Reject | Action::Abandoned => " The incumbent is restored.",
        };
        page.line(format!(
            "{}: step {}, best {}.{effect}",
            self.action,
            self.step,
            percent(Some(self.best_score))
        ));
        page.warnings(&self.warnings);
        match &self.stopped_because {
            Some(reason) => page.line(format!("The loop has stopped ({reason}).")),
            None => page.line(format!("Edit budget: {}.", self.edit_budget)),
        }
        page.line(format!("Next: {}.", self.next_step));
    }
}
