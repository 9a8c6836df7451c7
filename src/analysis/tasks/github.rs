//! The steps of GitHub's workflows.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::expressions::{self, Variables};
use super::programs::is_about_deploying;
use super::{Files, Obstacle, PathFilter, Pipelines, Step, texts_of, within};
use crate::base::types::text::pattern;
use crate::base::workspace::parse_yaml_1_2;

/// What an action does, as a command. Its input `args` is added.
const ACTIONS: &[(&str, &str)] = &[
    ("actions-rs/cargo", "cargo"),
    ("actions-rs/clippy-check", "cargo clippy"),
    ("actions-rust-lang/rustfmt", "cargo fmt --all --check"),
    ("astral-sh/ruff-action", "ruff"),
    ("chartboost/ruff-action", "ruff"),
    ("codespell-project/actions-codespell", "codespell"),
    ("crate-ci/typos", "typos"),
    ("dominikh/staticcheck-action", "staticcheck ./..."),
    ("embarkstudios/cargo-deny-action", "cargo deny check"),
    ("golangci/golangci-lint-action", "golangci-lint run"),
    ("j178/prek-action", "prek run --all-files"),
    ("jakebailey/pyright-action", "pyright"),
    (
        "obi1kenobi/cargo-semver-checks-action",
        "cargo semver-checks",
    ),
    ("pre-commit/action", "pre-commit run --all-files"),
    ("psf/black", "black --check ."),
    ("raven-actions/actionlint", "actionlint"),
    ("tox-dev/action-pre-commit-uv", "pre-commit run --all-files"),
];
const CHANGE_EVENTS: &[&str] = &["merge_group", "pull_request", "push", "workflow_call"];

static SECRET: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bsecrets\.(\w+)"));
/// These raise a rate limit, or let a result be uploaded or cached. A check runs without them.
static OPTIONAL_SECRET: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^(GITHUB_TOKEN$|CODECOV|COVERALLS|CACHIX|SCCACHE|TURBO_|NX_)"));
static OTHER_SYSTEM: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)windows|macos"));
static FOR_A_RELEASE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^[^!|]*(refs/tags/|event_name == '(release|schedule|workflow_dispatch)')[^|]*$")
});
/// How a job or a step asks for a filter of `dorny/paths-filter`.
static FILTER_OUTPUT: LazyLock<Regex> = LazyLock::new(|| pattern(r"\.outputs\.([\w-]+)"));

struct Job<'a> {
    file: &'a str,
    name: &'a str,
    workflow: &'a Value,
    job: &'a Value,
    /// The workflow's own, for its trigger.
    filter: Option<&'a PathFilter>,
    named_filters: &'a [PathFilter],
}

pub fn read(files: &Files, pipelines: &mut Pipelines) {
    let workflows = files.paths.iter().filter(|path| {
        path.folder() == ".github/workflows" && matches!(path.extension(), "yaml" | "yml")
    });
    for file in workflows {
        let Some(workflow) = pipelines.parse(files, file) else {
            continue;
        };
        let triggers = change_triggers(&workflow["on"]);
        let ignored = triggers
            .iter()
            .map(|trigger| texts_of(&trigger["paths-ignore"]));
        pipelines
            .ignored_paths
            .extend(ignored.map(|paths| (file.to_string(), paths)));
        let filter = filter_of(file, &triggers);
        let named_filters = named_filters(files, &workflow);
        for (name, job) in workflow["jobs"].as_object().into_iter().flatten() {
            let job = Job {
                file,
                name,
                workflow: &workflow,
                job,
                filter: filter.as_ref(),
                named_filters: &named_filters,
            };
            for mut step in job.steps(files) {
                if triggers.is_empty() {
                    step.obstacle = step.obstacle.or(Some(Obstacle::NotOnChanges));
                }
                pipelines.steps.push(step);
            }
        }
    }
}

/// The settings of each event by which a change starts the workflow.
fn change_triggers(on: &Value) -> Vec<&Value> {
    let listed = texts_of(on);
    let events = CHANGE_EVENTS
        .iter()
        .filter(|event| on.get(event).is_some() || listed.iter().any(|name| name == *event));
    let is_for_tags =
        |trigger: &&Value| trigger.get("tags").is_some() && trigger.get("branches").is_none();
    events
        .map(|event| &on[*event])
        .filter(|trigger| !is_for_tags(trigger))
        .collect()
}

/// A push to the main branch often runs everything, while a pull request runs what it touches.
fn filter_of(file: &str, triggers: &[&Value]) -> Option<PathFilter> {
    let paths = triggers
        .iter()
        .flat_map(|trigger| texts_of(&trigger["paths"]));
    let name = crate::base::types::name_of(file).split('.').next()?;
    PathFilter::new(name, paths)
}

fn named_filters(files: &Files, workflow: &Value) -> Vec<PathFilter> {
    let jobs = workflow["jobs"]
        .as_object()
        .into_iter()
        .flat_map(|jobs| jobs.values());
    let steps = jobs.flat_map(|job| job["steps"].as_array().into_iter().flatten());
    let mut filters = Vec::new();
    for step in steps.filter(|step| action_of(step) == "dorny/paths-filter") {
        let given = step["with"]["filters"].as_str().unwrap_or_default();
        let text = files.read_in("", given.trim()).unwrap_or(given.to_owned());
        let table: Value = parse_yaml_1_2(&text, "filters").unwrap_or_default();
        let entries = table.as_object().into_iter().flatten();
        filters.extend(entries.filter_map(|(name, paths)| PathFilter::new(name, texts_of(paths))));
    }
    filters
}

fn action_of(step: &Value) -> String {
    let uses = step["uses"].as_str().unwrap_or_default();
    uses.split('@').next().unwrap_or_default().to_lowercase()
}

impl Job<'_> {
    fn steps(&self, files: &Files) -> Vec<Step> {
        let mut steps = Vec::new();
        if let Some(workflow) = self.job["uses"]
            .as_str()
            .filter(|uses| !uses.starts_with(['.', '$']))
        {
            steps.push(self.unread(workflow, Obstacle::DefinedElsewhere));
        }
        for step in self.job["steps"].as_array().into_iter().flatten() {
            let composite = composite_action(files, step).unwrap_or_default();
            match composite["runs"]["steps"].as_array() {
                Some(inner) => {
                    steps.extend(inner.iter().flat_map(|inner| self.variants(inner, step)))
                }
                None => steps.extend(self.variants(step, step)),
            }
        }
        steps
    }

    fn source(&self) -> String {
        format!("{}, job {}", self.file, self.name)
    }

    fn unread(&self, uses: &str, obstacle: Obstacle) -> Step {
        Step {
            obstacle: Some(obstacle),
            action: Some(uses.to_owned()),
            ..Step::new(self.file, self.source())
        }
    }

    /// `outer` is the workflow's own step, of whose action `step` may be a part.
    fn variants(&self, step: &Value, outer: &Value) -> Vec<Step> {
        let Some(script) = script_of(step) else {
            let action = action_of(step);
            let deploys = is_about_deploying(&action) && !action.contains("upload-");
            return Vec::from_iter(deploys.then(|| self.unread(&action, Obstacle::Deploys)));
        };
        let mut variables = Variables::new();
        for level in [self.workflow, self.job, outer, step] {
            expressions::add_variables(&level["env"], &mut variables);
        }
        let given_folder = [
            &step["working-directory"],
            &step["with"]["working-directory"],
            &self.job["defaults"]["run"]["working-directory"],
            &self.workflow["defaults"]["run"]["working-directory"],
        ];
        let folder = given_folder
            .into_iter()
            .find_map(Value::as_str)
            .unwrap_or_default();
        let matrix = &self.job["strategy"]["matrix"];
        let mut steps = Vec::new();
        // One text, so that the folder and the script get the same row of the matrix.
        for variant in expressions::variants(&format!("{folder}\0{script}"), matrix, &variables) {
            let (folder, script) = variant.split_once('\0').unwrap_or_default();
            let folder = within("", folder).filter(|folder| !folder.contains('$'));
            steps.push(Step {
                obstacle: self
                    .obstacle(outer, script, &variables)
                    .or(folder.is_none().then_some(Obstacle::NeedsCi)),
                is_a_repeat: !steps.is_empty(),
                inherits_secrets: variables.values().any(|value| has_a_secret(value)),
                folder: folder.unwrap_or_default(),
                script: expressions::without_unknown(script),
                own_variables: step["env"]
                    .as_object()
                    .into_iter()
                    .flat_map(|env| env.keys().cloned())
                    .collect(),
                titles: [texts_of(&step["name"]), vec![self.name.to_owned()]].concat(),
                variables: variables.clone(),
                is_advisory: outer["continue-on-error"] == true
                    || self.job["continue-on-error"] == true,
                filter: self.named_filter(outer).or(self.filter).cloned(),
                ..Step::new(self.file, self.source())
            });
        }
        steps
    }

    fn conditions(&self, step: &'_ Value) -> Vec<String> {
        [texts_of(&self.job["if"]), texts_of(&step["if"])].concat()
    }

    fn named_filter(&self, step: &Value) -> Option<&PathFilter> {
        let conditions = self.conditions(step).join(" ");
        let mut outputs = FILTER_OUTPUT.captures_iter(&conditions);
        // With several, any of them may start it.
        let only = outputs.next().filter(|_| outputs.next().is_none())?;
        self.named_filters
            .iter()
            .find(|filter| filter.name == only[1])
    }

    fn obstacle(&self, step: &Value, script: &str, variables: &Variables) -> Option<Obstacle> {
        let conditions = self.conditions(step);
        let is_for_this_step =
            |name: &String| step["env"].get(name).is_some() || script.contains(name);
        let mut own_variables = variables.iter().filter(|(name, _)| is_for_this_step(name));
        let is_for_another_system = |condition: &String| {
            OTHER_SYSTEM.is_match(condition) && !condition.contains(['!', '|'])
        };
        if has_a_secret(script) || own_variables.any(|(_, value)| has_a_secret(value)) {
            Some(Obstacle::NeedsSecrets)
        } else if self.job.get("environment").is_some() {
            Some(Obstacle::InADeployingJob)
        } else if self.job.get("services").is_some() {
            Some(Obstacle::NeedsAService)
        } else if conditions
            .iter()
            .any(|condition| FOR_A_RELEASE.is_match(condition))
        {
            Some(Obstacle::NotOnChanges)
        } else {
            let machines = texts_of(&self.job["runs-on"]);
            let named = machines.iter().filter(|machine| !machine.contains('$'));
            let is_foreign = named.chain(&conditions).any(is_for_another_system);
            is_foreign.then_some(Obstacle::ForAnotherPlatform)
        }
    }
}

fn has_a_secret(text: &str) -> bool {
    let mut secrets = SECRET.captures_iter(text);
    secrets.any(|secret| !OPTIONAL_SECRET.is_match(&secret[1]))
}

fn composite_action(files: &Files, step: &Value) -> Option<Value> {
    let uses = step["uses"].as_str()?;
    let folder = uses.strip_prefix("./").or(uses.strip_prefix("$/"))?;
    let mut names = ["action.yml", "action.yaml"].into_iter();
    parse_yaml_1_2(&names.find_map(|name| files.read_in(folder, name))?, folder).ok()
}

fn script_of(step: &Value) -> Option<String> {
    if let Some(script) = step["run"].as_str() {
        let shell = step["shell"].as_str().unwrap_or("sh");
        return (shell.starts_with("bash") || shell.starts_with("sh")).then(|| script.to_owned());
    }
    let action = action_of(step);
    let input = |name| step["with"][name].as_str().unwrap_or_default();
    if action.ends_with("/retry") {
        return Some(input("command").to_owned());
    }
    let (_, command) = ACTIONS.iter().find(|(name, _)| *name == action)?;
    let subcommand = match *command {
        "cargo" => input("command"),
        "ruff" if input("args").is_empty() => "check",
        _ => "",
    };
    Some(format!("{command} {subcommand} {}", input("args")))
}
