//! Does a skill help at all? Its evals are run with it and without it, and nothing is edited.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::backend::Backend;
use super::comparison::{self, Comparison, Plan};
use super::scores::{Metric, Results, Usage};
use super::trial_pool::{self, Account, Halt, Side, TrialPool};
use crate::analysis::stats::Interval;
use crate::base::types::{Problem, ProblemCode, Result, text, word_enum};
use crate::base::workspace::{FileSetHashes, Workspace};
use crate::engine::jobs::Job;

const PROMPT_BYTES: usize = 200;

word_enum!(Effect {
    /// The whole interval is above zero.
    Helps = "helps",
    /// The whole interval is below zero.
    Hurts = "hurts",
    Unclear = "unclear",
});

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct SkillEval {
    pub name: String,
    /// Null until it has finished, when errors left no comparison, and for trigger queries.
    pub effect: Option<Effect>,
    pub with_skill: Option<Arm>,
    /// Null for trigger queries.
    pub without_skill: Option<Arm>,
    /// With less without, paired by case.
    pub difference: Option<Interval>,
    /// At each case, in each arm.
    pub attempts: usize,
    /// Those that differ most come first. For trigger queries, those that fail most.
    pub cases: Vec<CaseScores>,
    pub judge_tokens: Option<u64>,
    /// The folder with each trial's answer and grading.
    pub logs: Option<String>,
    /// Reasons to doubt the result.
    pub caveats: Vec<String>,
    pub problems: Vec<Problem>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Arm {
    /// The share of checks that held, as a mean over cases.
    pub score: Option<f64>,
    pub trials: usize,
    pub errored: usize,
    #[serde(flatten)]
    pub usage: Usage,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct CaseScores {
    pub id: String,
    pub prompt: String,
    pub with_skill: Option<f64>,
    pub without_skill: Option<f64>,
    /// Set for a trigger query.
    pub should_trigger: Option<bool>,
}

impl CaseScores {
    /// How far the skill moves it, or for a trigger query how often it goes wrong.
    pub fn gap(&self) -> f64 {
        let other = self.should_trigger.map(|_| 1.0).or(self.without_skill);
        let scores = self.with_skill.zip(other);
        scores.map_or(0.0, |(with, other)| (with - other).abs())
    }
}

/// What the job's thread takes with it.
pub struct Evaluation {
    pub workspace: Workspace,
    pub backend: Backend,
    pub account: Account,
    pub tasks: Vec<String>,
    pub skill: FileSetHashes,
    pub plan: Plan,
}

impl Evaluation {
    pub fn run(self, job: &Job, mut record: SkillEval) -> Result<(), Halt> {
        let side = |role: &str, skill: &FileSetHashes| Side {
            pool_key: format!("{}/{role}/", self.account.id),
            skill: skill.clone(),
        };
        let with = side("with", &self.skill);
        let without = side("without", &FileSetHashes::default());
        let logs = job.dir.join("trials");
        let mut pool = TrialPool::new(job, self.account, &self.backend, &self.tasks);
        pool.log_dir = Some(logs.clone());
        let mut tasks = self.backend.tasks().iter();
        let compared = if tasks.all(|task| task.is_a_trigger_query()) {
            measure_alone(&mut pool, &with, self.plan.samples)?
        } else {
            let compared = comparison::compare(&mut pool, [&with, &without], &self.plan, "evals")?;
            record.without_skill = Some(arm(job, &without, &compared.old)?);
            compared
        };
        record.with_skill = Some(arm(job, &with, &compared.new)?);
        record.attempts = compared.attempts;
        record.cases = cases(&self.backend, &compared);
        record.judge_tokens = self.backend.judge_tokens();
        record.logs = Some(self.workspace.display(&logs));
        record.problems = pool.problems();
        record
            .caveats
            .extend(pool.mishaps(&with, "with the skill")?);
        record
            .caveats
            .extend(pool.mishaps(&without, "without the skill")?);
        if compared.is_incomplete {
            record.problems.push(Problem::new(
                ProblemCode::NoVerdict,
                "errors left too few trials for a result",
                "Repair that, and run it again. Graded trials are kept.",
            ));
        } else {
            record.difference = compared.difference;
            record.effect = compared.difference.map(effect_of);
        }
        Ok(job.finish_with(&record)?)
    }
}

impl SkillEval {
    pub fn is_complete(&self) -> bool {
        let mut codes = self.problems.iter().map(|problem| problem.code);
        self.with_skill.is_some() && codes.all(|code| code != ProblemCode::NoVerdict)
    }
}

/// An agent with no skill has none to load.
fn measure_alone(pool: &mut TrialPool, side: &Side, attempts: usize) -> Result<Comparison, Halt> {
    pool.fill(side, attempts, "trigger queries")?;
    Ok(Comparison {
        new: pool.results(side, attempts)?,
        attempts,
        is_incomplete: pool.lacks_trials(side),
        ..Comparison::default()
    })
}

fn arm(job: &Job, side: &Side, results: &Results) -> Result<Arm> {
    Ok(Arm {
        score: results.score(Metric::SOFT),
        trials: results.trials(),
        errored: results.errored(),
        usage: trial_pool::spent(&job.store, &side.pool_key)?.1,
    })
}

fn cases(backend: &Backend, compared: &Comparison) -> Vec<CaseScores> {
    let evals = backend.tasks().iter().filter_map(|task| task.eval.as_ref());
    let mut cases: Vec<_> = evals
        .filter(|eval| compared.new.0.contains_key(&eval.id))
        .map(|eval| CaseScores {
            id: eval.id.clone(),
            prompt: text::clip(&eval.prompt, PROMPT_BYTES),
            with_skill: compared.new.task_score(&eval.id, Metric::SOFT),
            without_skill: compared.old.task_score(&eval.id, Metric::SOFT),
            should_trigger: eval.should_trigger,
        })
        .collect();
    cases.sort_by(|a, b| b.gap().total_cmp(&a.gap()));
    cases
}

fn effect_of(difference: Interval) -> Effect {
    if difference.low > 0.0 {
        Effect::Helps
    } else if difference.high < 0.0 {
        Effect::Hurts
    } else {
        Effect::Unclear
    }
}
