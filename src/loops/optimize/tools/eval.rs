//! optimize_eval: a skill's evals with it and without it, from its folder alone.

use schemars::JsonSchema;
use serde::Deserialize;

use super::write_unfinished;
use crate::base::store::{NewRun, Store};
use crate::base::types::text::{self, percent};
use crate::base::types::{Result, RunKind, RunStatus, digest};
use crate::base::workspace::Workspace;
use crate::engine::jobs::{self, JobResult, StartedJob};
use crate::engine::tool::{
    Availability, Call, Effect, Exit, InSession, Page, Reply, Tool, operation,
};
use crate::loops::optimize::backend::Backend;
use crate::loops::optimize::comparison::Plan;
use crate::loops::optimize::config::ConfigFile;
use crate::loops::optimize::evaluation::{self, Arm, CaseScores, Evaluation, SkillEval};
use crate::loops::optimize::pack::{self, Task};
use crate::loops::optimize::quick_start::{self, Options};
use crate::loops::optimize::scores::Metric;
use crate::loops::optimize::trial_pool::{Account, Halt};
use crate::loops::optimize::{skill, soundness};

const DEFAULT_SAMPLES: usize = 3;
const SHOWN_CASES: usize = 8;
/// How far back an evaluation with a result is looked for.
const RUNS_SEARCHED: u32 = 100;

pub fn tool() -> Tool {
    Tool {
        name: "optimize_eval",
        description: "Run a skill's evals with it and without it. Gives the difference with its \
            interval, the cost, and the cases that tell the two apart. With trigger queries, it \
            shows whether the agent loads the skill.",
        availability: Availability::CliOnly,
        effect: Effect::RunsCode,
        in_session: InSession::Ignored,
        takes_worktree: false,
        command: &["optimize", "eval"],
        positional: &["skill"],
        waits: true,
        paged: &[],
        operation: operation(evaluate),
    }
}

#[derive(Deserialize, JsonSchema)]
struct Evaluate {
    /// The skill's folder.
    skill: String,
    #[serde(flatten)]
    options: Options,
    /// Attempts at each case. Default 3.
    #[schemars(range(min = 1, max = 100))]
    samples: Option<usize>,
    /// The smallest gain worth finding, such as 0.2. It adds the attempts that this takes.
    #[schemars(range(min = 0.01, max = 1))]
    min_gain: Option<f64>,
}

fn evaluate(call: &Call, arguments: Evaluate) -> Result<JobResult<SkillEval>> {
    call.result_of(&start(call.workspace, &arguments)?)
}

fn start(workspace: &Workspace, arguments: &Evaluate) -> Result<StartedJob> {
    let root = workspace.root();
    let folder = quick_start::skill_folder(&quick_start::typed_path(workspace, &arguments.skill))?;
    let config = quick_start::config(workspace, &folder, &arguments.options, root)?;
    let file = ConfigFile::of("the options", root, &config)?;
    let evals = file.pack()?;
    let mut tasks = pack::task_ids(workspace, &file, &evals)?;
    let loaded = Task::load_all(workspace, &evals, &tasks)?;
    let backend = Backend::new(workspace, &file, loaded, skill::evals_of(&folder, &evals))?;
    let (unsupported, reasons) = soundness::unsupported_tasks(&backend);
    tasks.retain(|id| !unsupported.contains(id));
    if tasks.is_empty() {
        return Err(soundness::none_usable("eval", &reasons));
    }
    let store = Store::open(&workspace.state_dir())?;
    let skill = skill::read(&folder, &evals)?.save(&store)?;
    let config_hash = backend.config_hash()?;
    // One that was cut short goes on, and after a result the next one starts afresh.
    let key = digest([&config_hash, &skill.hash(), &latest_result(&store)?]);
    let record = SkillEval {
        name: file.config.name.clone(),
        warnings: [backend.warnings(), reasons].concat(),
        ..SkillEval::default()
    };
    let evaluation = Evaluation {
        workspace: workspace.clone(),
        account: Account {
            id: format!("eval-{key}"),
            name: file.config.name,
            skill_name: skill::names_of(&folder).remove(0),
            config_hash,
            max_cost_usd: None,
        },
        backend,
        tasks,
        skill,
        plan: Plan {
            metric: Metric::SOFT,
            samples: arguments.samples.unwrap_or(DEFAULT_SAMPLES),
            min_gain: arguments.min_gain,
        },
    };
    let new = NewRun {
        kind: RunKind::SkillEval,
        request_key: &key,
        record: &record.clone(),
    };
    let ticket = jobs::start(workspace, &store, &new, move |job| {
        Halt::settle(evaluation.run(job, record))
    })?;
    Ok(StartedJob { store, ticket })
}

/// The id of the latest evaluation that has a result.
fn latest_result(store: &Store) -> Result<String> {
    for run in store.runs_before(RunKind::SkillEval, i64::MAX, RUNS_SEARCHED)? {
        if run.record::<SkillEval>()?.is_complete() {
            return Ok(run.id);
        }
    }
    Ok(String::new())
}

impl Reply for JobResult<SkillEval> {
    fn write(&self, page: &mut Page) {
        let result = &self.result;
        let Some(with) = result
            .with_skill
            .as_ref()
            .filter(|_| self.status == RunStatus::Finished)
        else {
            return write_unfinished(self, page);
        };
        page.line(format!("{}. {}", headline(result, with), self.run_id));
        page.warnings(&result.caveats);
        page.problems(&result.problems);
        let mut costs = vec![cost_in_words("With the skill", with)];
        costs.extend(
            result
                .without_skill
                .iter()
                .map(|arm| cost_in_words("Without", arm)),
        );
        costs.extend(
            result
                .judge_tokens
                .map(|tokens| format!("The judge: {tokens} tokens.")),
        );
        page.line(costs.join(" "));
        if result.is_complete() {
            write_cases(result, page);
        }
        page.warnings(&result.warnings);
        if let Some(logs) = &result.logs {
            page.line(format!("Answers and grading: {logs}"));
        }
        if result.effect == Some(evaluation::Effect::Unclear) {
            page.line(match result.cases.iter().all(|case| case.with_skill == Some(0.0)) {
                true => "Next: no check holds with the skill. Read an answer, and see whether the checks can be met.",
                false => "Next: more cases, or --min-gain 0.2, would narrow the interval.",
            });
        }
    }

    fn exit(&self) -> Exit {
        let result = &self.result;
        match result.effect {
            Some(evaluation::Effect::Helps) => Exit::Success,
            Some(evaluation::Effect::Hurts) => Exit::Failed,
            Some(evaluation::Effect::Unclear) => Exit::Undecided,
            None if !result.is_complete() => Exit::Undecided,
            None if result.cases.iter().any(|case| case.gap() >= 0.5) => Exit::Failed,
            None => Exit::Success,
        }
    }
}

fn headline(result: &SkillEval, with: &Arm) -> String {
    let score = percent(with.score);
    match (result.effect.zip(result.difference), &result.without_skill) {
        (Some((effect, difference)), Some(without)) => format!(
            "{effect}: {score} of checks hold with the skill, and {} without, {}",
            percent(without.score),
            difference.in_points()
        ),
        _ if result.is_complete() => {
            format!(
                "triggering: the agent loads the skill or leaves it as it should in {score} of trials"
            )
        }
        _ => "no result".to_owned(),
    }
}

fn cost_in_words(label: &str, arm: &Arm) -> String {
    let mut parts = vec![text::counted(arm.trials, "trial")];
    if arm.errored > 0 {
        parts.push(format!("{} errored", arm.errored));
    }
    parts.extend(arm.usage.in_words());
    format!("{label}: {}.", parts.join(", "))
}

fn write_cases(result: &SkillEval, page: &mut Page) {
    let (telling, alike): (Vec<_>, Vec<_>) =
        result.cases.iter().partition(|case| case.gap() > 1e-9);
    for case in telling.iter().take(SHOWN_CASES) {
        let prompt = text::clip(&case.prompt.replace('\n', " "), 80);
        page.line(format!(
            "- {}: {}: {prompt}",
            case.id,
            scores_in_words(case)
        ));
    }
    if telling.len() > SHOWN_CASES {
        page.line(format!(
            "{} more are in --json.",
            telling.len() - SHOWN_CASES
        ));
    }
    if result.without_skill.is_none() {
        return;
    }
    let (failing, others): (Vec<_>, Vec<_>) = alike
        .into_iter()
        .partition(|case| case.with_skill == Some(0.0));
    for (label, cases) in [
        ("Fail either way", failing),
        ("The same either way", others),
    ] {
        let ids: Vec<_> = cases.iter().map(|case| &case.id).collect();
        if !ids.is_empty() {
            page.line(format!("{label}: {}.", text::some_of(&ids, SHOWN_CASES)));
        }
    }
}

fn scores_in_words(case: &CaseScores) -> String {
    let wrong = percent(Some(case.gap()));
    match case.should_trigger {
        Some(true) => format!("should load it, and does not in {wrong}"),
        Some(false) => format!("should not load it, and does in {wrong}"),
        None => format!(
            "{} with, {} without",
            percent(case.with_skill),
            percent(case.without_skill)
        ),
    }
}
