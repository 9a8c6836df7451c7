//! `run_scenario`: runs a published scenario, or grades an earlier run again.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::base::types::{Problem, Result, RunStatus, Verdict, text};
use crate::base::workspace::write_export;
use crate::engine::tool::{
    Availability, Call, Effect, Exit, InSession, Page, Reply, Tool, Toolset, operation,
    verdict_word,
};
use crate::loops::scenario::prepare::RunRequest;
use crate::loops::scenario::run::{failed_inputs, start_run};
use crate::loops::scenario::summary::{FailedInput, ScenarioRun};
use crate::loops::scenario::{attempts, export};

/// How many of the inputs that broke one contract are shown with their evidence.
const INPUTS_PER_CONTRACT: usize = 3;

#[derive(Deserialize, JsonSchema)]
struct RunScenario {
    /// Default: the only scenario.
    name: Option<String>,
    /// A bundle's number or tag. Default: the latest.
    #[schemars(extend("x-accepts-number" = true))]
    bundle: Option<String>,
    /// Independent tries of each input. Default 1.
    #[schemars(range(min = 1, max = 100))]
    repeats: Option<u32>,
    /// A simulated user goes on after each single input.
    multi_turn: Option<bool>,
    /// For the simulated user. Default 8.
    #[schemars(range(min = 1, max = 100))]
    max_turns: Option<u32>,
    /// A run id: grade it again, without the target.
    regrade: Option<String>,
    /// Only these ids.
    #[serde(default)]
    inputs: Vec<String>,
    /// Only those that last failed.
    #[serde(default)]
    only_failed: bool,
    /// The share of inputs that must pass. Default: the scenario's, or all.
    #[schemars(range(min = 0.001, max = 1), extend("x-cli" = true))]
    min_pass_rate: Option<f64>,
    /// Write the result to this file as JUnit XML.
    #[schemars(extend("x-cli" = true))]
    junit: Option<String>,
    /// Write the result to this file as Markdown.
    #[schemars(extend("x-cli" = true))]
    markdown: Option<String>,
}

pub fn tool() -> Tool {
    Tool {
        name: "run_scenario",
        description: "Run a published scenario against the agent under test. An input passes when all its repeats do. \
            A crash or an unscored input is no pass.",
        availability: Availability::In(Toolset::Scenario),
        effect: Effect::RunsCode,
        in_session: InSession::Logged,
        takes_worktree: false,
        command: &["scenario", "run"],
        positional: &["name"],
        waits: true,
        paged: &["failures", "flaky"],
        operation: operation(run_scenario),
    }
}

fn run_scenario(call: &Call, arguments: RunScenario) -> Result<ScenarioRun> {
    let sets_how_to_run = arguments.repeats.is_some()
        || arguments.max_turns.is_some()
        || arguments.multi_turn.is_some();
    if arguments.regrade.is_some() && sets_how_to_run {
        return Err(Problem::bad_argument(
            "regrade",
            "takes its repeats and turns from that run",
            "Leave those out.",
        ));
    }
    // After a refusal, CI would show an earlier run's report as this one's.
    for path in arguments.junit.iter().chain(&arguments.markdown) {
        let _ = std::fs::remove_file(path);
    }
    let mut inputs = arguments.inputs;
    if arguments.only_failed {
        inputs.extend(failed_inputs(call.workspace, arguments.name.as_deref())?);
    }
    let request = RunRequest {
        inputs,
        min_pass_rate: arguments.min_pass_rate,
        name: arguments.name,
        bundle: arguments.bundle,
        repeats: arguments.repeats,
        multi_turn: arguments.multi_turn,
        max_turns: arguments.max_turns,
        regrade: arguments.regrade,
    };
    let job = start_run(call.workspace, &request)?;
    let run = ScenarioRun::read(&job.store, &call.wait_for(&job)?)?;
    if let Some(path) = &arguments.junit {
        write_export(
            path,
            &export::junit(&run, &attempts(&job.store, &run.run_id)?),
        )?;
    }
    if let Some(path) = &arguments.markdown {
        let summary = format!("{} ({})", input_counts(&run), circumstances(&run));
        write_export(path, &export::markdown(&run, &summary))?;
    }
    Ok(run)
}

impl Reply for ScenarioRun {
    fn write(&self, page: &mut Page) {
        page.line(format!(
            "{}: {} ({}). {}",
            verdict_word(self.verdict),
            input_counts(self),
            circumstances(self),
            self.run_id
        ));
        page.problems(&self.record.problems);
        if self.status == RunStatus::Finished && self.verdict != Some(Verdict::Error) {
            write_pass_rates(self, page);
        }
        write_failures(self, page);
        write_tallies(self, page);
        page.warnings(&self.record.warnings);
        if let Some(step) = next_step(self, page) {
            page.line(format!("Next: {step}"));
        }
    }

    fn exit(&self) -> Exit {
        self.verdict.into()
    }

    fn run(&self) -> Option<(&str, &'static str)> {
        Some((&self.run_id, verdict_word(self.verdict)))
    }
}

fn input_counts(run: &ScenarioRun) -> String {
    let cases = run.counts.cases;
    let inputs = text::counted(run.record.inputs, "input");
    let mut parts = vec![format!("{} of {inputs} passed", cases.passed)];
    for (count, word) in [
        (cases.failed, "failed"),
        (cases.errored, "crashed"),
        (run.counts.unscored, "unscored"),
    ] {
        if count > 0 {
            parts.push(format!("{count} {word}"));
        }
    }
    parts.join(", ")
}

/// What ran, how, and at what cost.
fn circumstances(run: &ScenarioRun) -> String {
    let record = &run.record;
    let mut parts = vec![
        format!("{} v{}", record.name, record.bundle_version),
        record.turn_mode.clone(),
    ];
    if record.left_out > 0 {
        parts.push(format!("partial: {} not run", record.left_out));
    }
    if record.min_pass_rate.is_some() {
        parts.push(format!("{} must pass", text::percent(record.min_pass_rate)));
    }
    if record.repeats > 1 {
        parts.push(format!("{} repeats", record.repeats));
    }
    if let Some(run_id) = &record.regraded {
        parts.push(format!("regrade of {run_id}"));
    }
    if record.resumed > 0 {
        let trials = text::counted(record.resumed, "trial");
        parts.push(format!("{trials} resumed"));
    }
    if let Some(progress) = &run.progress {
        let total = progress.total.unwrap_or(0);
        parts.push(format!("{} of {total} trials", progress.done));
    }
    if matches!(run.status, RunStatus::Cancelled | RunStatus::Interrupted) {
        parts.push(run.status.to_string());
    }
    if let Some(duration_ms) = run.duration_ms {
        parts.push(format!("{:.1} s", duration_ms as f64 / 1000.0));
    }
    if let Some(cost) = run.cost_usd {
        parts.push(format!("${cost:.4}"));
    }
    parts.extend(run.tokens.map(|tokens| format!("{tokens} tokens")));
    parts.join("; ")
}

fn write_pass_rates(run: &ScenarioRun, page: &mut Page) {
    let (single, last) = match &run.pass_hat[..] {
        [] => return,
        [only] => (String::new(), only),
        [first, .., last] => {
            let rate = text::percent(Some(first.estimate));
            (format!("pass^1 {rate}; "), last)
        }
    };
    page.line(format!(
        "{single}pass^{} {} (95% interval {} to {}).",
        run.pass_hat.len(),
        text::percent(Some(last.estimate)),
        text::percent(Some(last.low)),
        text::percent(Some(last.high))
    ));
}

fn write_failures(run: &ScenarioRun, page: &mut Page) {
    let groups: Vec<_> = run
        .failures
        .chunk_by(|a, b| a.grade == b.grade && a.contract == b.contract)
        .collect();
    let next = page.list(&groups, |page, index, group| {
        write_group(index + 1, group, page);
    });
    if let Some(next) = next {
        let left_out = text::counted(groups.len() - next, "more cause");
        let call = page.call("get_run", json!({"run_id": run.run_id, "offset": next}));
        page.line(format!("{left_out} left out: {call}"));
    }
}

/// The inputs that got one grade by one contract.
fn write_group(number: usize, group: &[FailedInput], page: &mut Page) {
    let grade = group[0].grade;
    page.line(format!("{number}. {grade}: {}", group[0].contract));
    let (shown, rest) = group.split_at(group.len().min(INPUTS_PER_CONTRACT));
    for input in shown {
        let mut lead = text::clip(&input.id, 100);
        if input.outcomes.len() > 1 {
            let times = input.outcomes.iter().filter(|other| **other == grade);
            lead += &format!(
                " ({grade} in {} of {})",
                times.count(),
                input.outcomes.len()
            );
        }
        page.block(
            &format!("   {lead}: "),
            &text::both_ends(&input.message, 600),
        );
    }
    if !rest.is_empty() {
        let ids: Vec<_> = rest.iter().map(|input| &input.id).collect();
        page.line(format!("   also {}", text::some_of(&ids, 5)));
    }
}

fn write_tallies(run: &ScenarioRun, page: &mut Page) {
    let failures = &run.failures;
    let mut also_broken: BTreeSet<_> = failures
        .iter()
        .flat_map(|input| input.also_broken.clone())
        .collect();
    for input in failures {
        also_broken.remove(&input.contract);
    }
    let missed = run
        .should_missed
        .iter()
        .map(|(contract, trials)| format!("{contract}, in {trials} of {}", run.trials));
    let enders = run
        .ended_by
        .iter()
        .map(|(ender, count)| format!("{ender} {count}"));
    for (title, items) in [
        ("Also broken", Vec::from_iter(also_broken)),
        ("Pass only sometimes", run.flaky.clone()),
        ("Missed", missed.collect()),
        ("Conversations ended by", enders.collect()),
    ] {
        if !items.is_empty() {
            let items = text::clip(&text::some_of(&items, 5), 400);
            page.line(format!("{title}: {items}."));
        }
    }
}

fn next_step(run: &ScenarioRun, page: &Page) -> Option<String> {
    let run_id = &run.run_id;
    match run.status {
        RunStatus::Running => {
            let call = page.call("get_run", json!({"run_id": run_id}));
            return Some(format!("{call} waits for the rest."));
        }
        RunStatus::Cancelled | RunStatus::Interrupted => {
            return Some(format!("it was {}. The same call resumes it.", run.status));
        }
        RunStatus::Finished => {}
    }
    if run.record.is_outdated && run.verdict == Some(Verdict::Error) {
        return Some("this is not green, since the files have other inputs or contracts. Publish them, and run again.".to_owned());
    }
    let worst = run.failures.first()?;
    let is_only_unscored = run.verdict == Some(Verdict::Error) && run.record.problems.is_empty();
    Some(if worst.is_incomplete {
        "unscored is no pass. Mend the cause, and run again.".to_owned()
    } else if is_only_unscored {
        let call = page.call("run_scenario", json!({"regrade": run_id}));
        format!("unscored is no pass. Mend the cause; {call} grades again without the target.")
    } else {
        let call = page.call("get_run", json!({"case": worst.id, "run_id": run_id}));
        format!("{call} shows a transcript. After a fix, run again and compare_runs.")
    })
}
