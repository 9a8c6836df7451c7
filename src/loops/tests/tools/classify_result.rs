//! classify_result. It reads stored trials, and runs nothing.

use std::collections::{BTreeMap, HashMap};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::analysis::formats::Places;
use crate::analysis::formats::trace::Reported;
use crate::analysis::triage::{Class, Classified, RedCase};
use crate::base::store::Store;
use crate::base::types::{
    Counts, FailureKind, Outcome, Problem, ProblemCode, Result, Run, RunKind, RunStatus, Trial,
    Verdict, text,
};
use crate::base::workspace::Workspace;
use crate::engine::testing::lookup::{cases_named, require_test_cases, test_run};
use crate::engine::testing::{self, RunSummary};
use crate::engine::tool::{
    Availability, Call, Effect, Exit, InSession, Page, Reply, Tool, Toolset, counts_in_words,
    operation, verdict_word,
};

const IDS_PER_GROUP: usize = 3;

pub fn tool() -> Tool {
    Tool {
        name: "classify_result",
        description: "Classify each failure of a run: real_defect, flake, test_bug, infra, stale_dep \
                or config_drift. Gives the evidence and where the fix belongs. Runs no tests.",
        availability: Availability::In(Toolset::Tests),
        effect: Effect::Records,
        in_session: InSession::Allowed,
        takes_worktree: true,
        command: &["classify"],
        positional: &["run_id"],
        waits: true,
        paged: &["cases"],
        operation: operation(classify_result),
    }
}

#[derive(Deserialize, JsonSchema)]
struct ClassifyResult {
    /// Default: the latest test run.
    run_id: Option<String>,
    /// Classify only this case.
    case: Option<String>,
    /// A report to import instead, unattested: JUnit XML, TRX, TAP, go test or jest JSON.
    report: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Classification {
    pub run_id: String,
    pub status: RunStatus,
    pub verdict: Option<Verdict>,
    /// False for an imported report: testloop did not see its tests run.
    pub attested: bool,
    pub counts: Counts,
    pub problems: Vec<Problem>,
    /// The red cases.
    pub cases: Vec<Classified>,
    /// The case that was asked for, if one was.
    pub case: Option<String>,
}

fn classify_result(call: &Call, arguments: ClassifyResult) -> Result<Classification> {
    let Some(report) = arguments.report else {
        let store = call.read_store()?;
        let run = test_run(&store, arguments.run_id.as_deref())?;
        return Classification::of_run(call.workspace, &store, &run, arguments.case);
    };
    if arguments.run_id.is_some() {
        return Err(Problem::bad_argument(
            "report",
            "cannot be combined with `run_id`",
            "Pass one of the two.",
        ));
    }
    let job = testing::start_import(call.workspace, &report)?;
    let run = call.wait_for(&job)?;
    Classification::of_run(call.workspace, &job.store, &run, arguments.case)
}

impl Classification {
    /// Classifies the run's red cases, or only those that `case` names.
    pub fn of_run(
        workspace: &Workspace,
        store: &Store,
        run: &Run,
        case: Option<String>,
    ) -> Result<Self> {
        require_test_cases(run)?;
        let (summary, mut red) = RunSummary::with_red_cases(store, run)?;
        if let Some(name) = &case {
            let named = cases_named(store, run, name)?;
            red.retain(|case| named.contains(case.id()));
        } else {
            let problems = summary.problems.iter();
            red.extend(problems.filter_map(|problem| as_red_case(workspace, problem)));
        }
        Ok(Self {
            run_id: summary.run_id,
            status: summary.status,
            verdict: summary.verdict,
            attested: run.kind != RunKind::Import,
            counts: summary.counts,
            problems: summary.problems,
            cases: testing::classify(workspace, store, run, &red)?,
            case,
        })
    }
}

/// A build or a start that failed has no case, and is classified as one.
fn as_red_case(workspace: &Workspace, problem: &Problem) -> Option<RedCase> {
    if !matches!(
        problem.code,
        ProblemCode::BuildFailed | ProblemCode::RunnerFailed
    ) {
        return None;
    }
    // Below their first line, these problems hold the runner's own output.
    let (_, output) = problem.message.split_once('\n')?;
    let places = Places::new(workspace, workspace.root());
    let id = format!("({})", problem.code);
    let reported =
        Reported::from_output(output).into_trial(id.as_str().into(), Outcome::Error, &places);
    let mut failure = *reported.failure?;
    failure.kind = FailureKind::Load;
    RedCase::gather(vec![Trial::red(id, Outcome::Error, failure)]).pop()
}

impl Reply for Classification {
    fn write(&self, page: &mut Page) {
        let mut by_class: BTreeMap<Class, usize> = BTreeMap::new();
        for case in &self.cases {
            *by_class.entry(case.class).or_default() += 1;
        }
        page.line(self.headline(&by_class));
        page.problems(&self.problems);
        if let Some(case) = &self.case
            && self.cases.is_empty()
        {
            page.line(format!("{} is not red in this run.", text::clip(case, 400)));
        }
        self.write_groups(page);
        if self.status == RunStatus::Running {
            let call = page.call("get_run", json!({"run_id": self.run_id}));
            page.line(format!(
                "Next: the run is not over, so classes may change. {call} waits for it."
            ));
        } else if !by_class.is_empty() {
            let steps: Vec<_> = by_class.into_keys().map(advice).collect();
            page.line(format!("Next: {}.", steps.join("; ")));
        }
    }

    fn exit(&self) -> Exit {
        self.verdict.into()
    }

    fn run(&self) -> Option<(&str, &'static str)> {
        Some((&self.run_id, verdict_word(self.verdict)))
    }
}

impl Classification {
    fn headline(&self, by_class: &BTreeMap<Class, usize>) -> String {
        let mut headline = verdict_word(self.verdict).to_owned();
        if !self.attested {
            headline += " (unattested: an imported report)";
        }
        headline += &format!(": {}", counts_in_words(&self.counts));
        if !by_class.is_empty() {
            let classes: Vec<_> = by_class
                .iter()
                .map(|(class, count)| format!("{count} {class}"))
                .collect();
            headline += &format!("; {}", classes.join(", "));
        }
        format!("{headline}. {}", self.run_id)
    }

    fn write_groups(&self, page: &mut Page) {
        let groups = group_alike(&self.cases);
        let next = page.list(&groups, |page, index, cases| {
            write_group(page, index + 1, cases)
        });
        if let Some(next) = next {
            let left_out = text::counted(groups.len() - next, "more group");
            let call = page.call(
                "classify_result",
                json!({"run_id": self.run_id, "offset": next}),
            );
            page.line(format!("{left_out} left out: {call}"));
        }
        if groups.iter().any(|cases| cases.len() > IDS_PER_GROUP) {
            let call = page.call(
                "classify_result",
                json!({"run_id": self.run_id, "format": "json"}),
            );
            page.line(format!("All ids: {call}"));
        }
    }
}

fn write_group(page: &mut Page, number: usize, cases: &[&Classified]) {
    let first = cases[0];
    page.line(format!(
        "{number}. {} ({}), route {}",
        first.class, first.cause, first.route
    ));
    let ids: Vec<_> = cases.iter().map(|case| &case.id).collect();
    page.line(format!("   {}", text::some_of(&ids, IDS_PER_GROUP)));
    for evidence in &first.evidence {
        page.line(format!("   - {}", text::clip(evidence, 600)));
    }
}

/// Cases that differ at most in the values of their message, which is the first line of evidence.
fn group_alike(cases: &[Classified]) -> Vec<Vec<&Classified>> {
    let mut groups: Vec<Vec<&Classified>> = Vec::new();
    let mut group_of = HashMap::new();
    for case in cases {
        let key = (case.cause, &case.origin, case.evidence.get(1..));
        let group = *group_of.entry(key).or_insert(groups.len());
        if group == groups.len() {
            groups.push(Vec::new());
        }
        groups[group].push(case);
    }
    groups
}

fn advice(class: Class) -> &'static str {
    match class {
        Class::RealDefect => "fix the code, not the test",
        Class::Flake => {
            "track the flake and remove its source of chance, rather than retrying until it passes"
        }
        Class::TestBug => "repair the test without weakening what it checks",
        Class::Infra => "restore the service or the machine, and leave the code alone",
        Class::StaleDep => {
            "install the dependency, or write the module if it is meant to be the project's own"
        }
        Class::ConfigDrift => "supply the missing setting",
    }
}
