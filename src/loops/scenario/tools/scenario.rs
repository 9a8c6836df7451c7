//! `scenario`: everything but running one.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::base::types::{Problem, Result, RunStatus, text};
use crate::base::workspace::Workspace;
use crate::engine::jobs::{JobOrAnswer, JobResult, StartedJob};
use crate::engine::tool::{
    Availability, Call, Effect, Exit, InSession, Page, Reply, Tool, Toolset, operation,
    verdict_word,
};
use crate::loops::scenario::authoring::{self, Action, Listed, PastRun, ScenarioView};
use crate::loops::scenario::definition::Input;
use crate::loops::scenario::import;
use crate::loops::scenario::memory::Profile;
use crate::loops::scenario::revising::{self, Fix, Revision};

const DEFAULT_COUNT: usize = 10;

#[derive(Deserialize, JsonSchema)]
struct ScenarioRequest {
    /// What to do.
    action: Action,
    /// Default: the only scenario.
    name: Option<String>,
    /// synthesize: how many inputs. Default 10.
    #[schemars(range(min = 1, max = 200))]
    count: Option<usize>,
    /// check: drop repeated inputs, or have the model reword them.
    fix: Option<Fix>,
    /// publish: a name for the bundle.
    tag: Option<String>,
    /// profile: it is still true, so stamp it unrevised.
    #[serde(default)]
    confirm: bool,
    /// import: a promptfoo or FluxLoop suite.
    file: Option<String>,
}

pub fn tool() -> Tool {
    Tool {
        name: "scenario",
        description: "Prepare tests of an AI agent, in .testloop/scenarios/NAME/scenario.yaml. synthesize writes \
            inputs, check finds weak spots, publish freezes a bundle to run, profile stamps the agent profile.",
        availability: Availability::In(Toolset::Scenario),
        effect: Effect::RunsCode,
        in_session: InSession::Only(&["list", "show", "results"]),
        takes_worktree: false,
        command: &["scenario"],
        positional: &["action", "name"],
        waits: true,
        paged: &["problems", "bundles", "inputs", "runs"],
        operation: operation(scenario),
    }
}

fn scenario(call: &Call, request: ScenarioRequest) -> Result<JobOrAnswer<ScenarioView>> {
    for (argument, is_given, action) in [
        ("count", request.count.is_some(), Action::Synthesize),
        ("fix", request.fix.is_some(), Action::Check),
        ("tag", request.tag.is_some(), Action::Publish),
        ("file", request.file.is_some(), Action::Import),
        ("confirm", request.confirm, Action::Profile),
    ] {
        if is_given && action != request.action {
            let cause = format!("goes with {action}");
            return Err(Problem::bad_argument(argument, cause, "Leave it out."));
        }
    }
    call.finish(start(call.workspace, request)?)
}

fn start(
    workspace: &Workspace,
    request: ScenarioRequest,
) -> Result<JobOrAnswer<ScenarioView, StartedJob>> {
    let name = request.name.as_deref();
    let mut view = match request.action {
        Action::List => authoring::list(workspace, name)?,
        Action::Results => authoring::results(workspace, name)?,
        Action::Profile => authoring::profile(workspace, request.confirm)?,
        Action::Show => authoring::show(workspace, name)?,
        Action::Publish => authoring::publish(workspace, name, request.tag)?,
        Action::Import => import::import(workspace, name, request.file.as_deref())?,
        Action::Check => {
            let revision = Revision::Check(request.fix);
            return revising::start(workspace, name, revision).map(JobOrAnswer::Job);
        }
        Action::Synthesize => {
            let count = request.count.unwrap_or(DEFAULT_COUNT);
            let revision = Revision::Synthesize { count };
            return revising::start(workspace, name, revision).map(JobOrAnswer::Job);
        }
    };
    view.profile_stale = Profile::staleness(workspace)?;
    Ok(JobOrAnswer::Answer(view))
}

impl Reply for ScenarioView {
    fn write(&self, page: &mut Page) {
        page.line(headline(self));
        let lines = listing(self);
        if let Some(next) = page.list(&lines, |page, _, line| page.line(text::clip(line, 600))) {
            let left_out = text::counted(lines.len() - next, "line");
            let call = match self.action {
                Action::Import => "they are at the top of scenario.yaml.".to_owned(),
                _ => page.call("scenario", arguments_for_page(self, next)),
            };
            page.line(format!("{left_out} left out: {call}"));
        }
        if self.profile_stale == Some(true) && self.action != Action::Profile {
            page.line("Warning: the agent profile is stale.");
        }
        if !self.next_step.is_empty() {
            page.line(format!("Next: {}", self.next_step));
        }
    }

    fn exit(&self) -> Exit {
        let is_stale = self.action == Action::Profile && self.profile_stale == Some(true);
        if is_stale || self.problems.iter().any(|flaw| flaw.blocks) {
            Exit::Failed
        } else {
            Exit::Success
        }
    }
}

impl Reply for JobResult<ScenarioView> {
    fn write(&self, page: &mut Page) {
        if !page.unfinished(self, self.result.action.as_str()) {
            self.result.write(page);
        }
    }

    fn exit(&self) -> Exit {
        if self.status == RunStatus::Finished {
            self.result.exit()
        } else {
            Exit::Undecided
        }
    }
}

fn headline(view: &ScenarioView) -> String {
    let summary = &view.summary;
    match (&view.name, view.bundle_version) {
        (None, _) => format!("{summary}."),
        (Some(name), None) => format!("{name}: {summary}."),
        (Some(name), Some(version)) if view.files_newer == Some(true) => {
            format!("{name}: {summary}. Bundle v{version} is older than the files.")
        }
        (Some(name), Some(version)) => format!("{name}: {summary}. Bundle v{version}."),
    }
}

/// All of the view's lists as one, so that one `offset` pages through them.
fn listing(view: &ScenarioView) -> Vec<String> {
    let mut lines = Vec::new();
    for flaw in &view.problems {
        let severity = if flaw.blocks { "Error" } else { "Warning" };
        lines.push(format!("{severity} {}", flaw.problem));
    }
    lines.extend(
        view.not_converted
            .iter()
            .map(|item| format!("Not converted: {item}")),
    );
    lines.extend(view.bundles.iter().map(bundle_line));
    lines.extend(view.runs.iter().map(run_line));
    for contract in &view.contracts {
        lines.push(format!("Contract: {contract}"));
    }
    for persona in &view.personas {
        let description = persona.traits.get("description").and_then(Value::as_str);
        let description = description.unwrap_or_default();
        lines.push(format!("Persona {}: {description}", persona.name));
    }
    lines.extend(view.inputs.iter().map(input_line));
    lines
}

fn bundle_line(listed: &Listed) -> String {
    let Some(label) = &listed.label else {
        return format!("- {}: not published", listed.name);
    };
    let tag = match &label.tag {
        Some(tag) => format!(" \"{tag}\""),
        None => String::new(),
    };
    format!(
        "- {} v{}{tag}: {}, {:.10}",
        listed.name,
        label.version,
        text::counted(label.input_count, "input"),
        label.date
    )
}

fn run_line(run: &PastRun) -> String {
    let state = match run.status {
        RunStatus::Finished => verdict_word(run.verdict),
        status => status.as_str(),
    };
    format!(
        "- {} {:.16} {} v{}: {state}, {} of {} passed",
        run.run_id, run.date, run.name, run.bundle_version, run.passed, run.inputs
    )
}

fn input_line(input: &Input) -> String {
    let messages = text::clip(&input.messages().join(" | "), 160);
    match &input.expected {
        Some(expected) => format!("- {}: {messages} => {expected}", input.id),
        None => format!("- {}: {messages}", input.id),
    }
}

fn arguments_for_page(view: &ScenarioView, offset: usize) -> Value {
    // To synthesize again would write more inputs.
    let action = match view.action {
        Action::Synthesize => Action::Show,
        action => action,
    };
    let mut arguments = json!({"action": action, "offset": offset});
    if let Some(name) = &view.name {
        arguments["name"] = json!(name);
    }
    arguments
}
