//! A plan, an audit or a run of the gates.

use serde_json::json;

use super::comparison::write_comparison;
use super::{Exit, Page, Reply};
use crate::gates::{GateVerdict, Gates, Initialized, Stage, Status};
use crate::jobs::JobResult;
use crate::model::{RunStatus, text};
use crate::ops::gates::GatesReply;
use crate::workspace::config::Layer;

impl Reply for Gates {
    fn write(&self, page: &mut Page) {
        if self.is_audit {
            let verdict = self.verdict.map_or("", GateVerdict::as_str);
            page.line(format!(
                "{verdict}: the audit found {}.",
                text::counted(self.problems.len(), "problem")
            ));
            if let Some(next) = page.list(&self.problems, |page, _, problem| {
                page.line(text::clip(&problem.to_string(), 400))
            }) {
                page.line(format!(
                    "{} left out: {}",
                    self.problems.len() - next,
                    page.call("run_gates", json!({"audit": true, "offset": next}))
                ));
            }
        } else {
            page.line(format!(
                "plan: {} ({}). Nothing was run.",
                text::counted(self.checks.len(), "check"),
                scope(self)
            ));
            write_gates(self, page, None);
        }
    }

    fn exit(&self) -> Exit {
        match self.verdict {
            Some(GateVerdict::Failed) => Exit::Failed,
            Some(GateVerdict::Incomplete) => Exit::Undecided,
            Some(GateVerdict::NeedsReview) => Exit::NeedsReview,
            None if !self.problems.is_empty() => Exit::Undecided,
            Some(GateVerdict::Passed) | None => Exit::Success,
        }
    }
}

impl Reply for JobResult<Gates> {
    fn write(&self, page: &mut Page) {
        let (gates, Some(verdict)) = (&self.result, self.result.verdict) else {
            page.unfinished(self, "the gates");
            return;
        };
        let count = |status: Status| {
            let those: Vec<_> = gates
                .checks
                .iter()
                .filter(|it| it.status == status)
                .collect();
            let is_advice = status != Status::Passed && those.iter().all(|it| it.advisory);
            let kind = if is_advice { " advisory" } else { "" };
            (!those.is_empty()).then(|| format!("{}{kind} {}", those.len(), in_words(status)))
        };
        let counts: Vec<_> = [
            Status::Failed,
            Status::Error,
            Status::NotRun,
            Status::Passed,
        ]
        .into_iter()
        .filter_map(count)
        .collect();
        let counts = if counts.is_empty() {
            "no check ran".to_owned()
        } else {
            counts.join(", ")
        };
        page.line(format!(
            "{verdict}: {counts} ({}). {}",
            scope(gates),
            self.run_id
        ));
        write_gates(gates, page, Some(&self.run_id));
        match verdict {
            GateVerdict::Failed => page.line(format!("Next: fix what failed, and run the gates again. Full output is in .testloop/state/runs/{}/.", self.run_id)),
            GateVerdict::NeedsReview => page.line("Next: restore the gates, or have a person confirm the change. This is not a pass."),
            GateVerdict::Incomplete | GateVerdict::Passed => {}
        }
    }

    fn exit(&self) -> Exit {
        if self.status == RunStatus::Finished && self.result.verdict.is_some() {
            self.result.exit()
        } else {
            Exit::Undecided
        }
    }

    fn run(&self) -> Option<(&str, &'static str)> {
        Some((
            &self.run_id,
            self.result
                .verdict
                .map_or(self.status.as_str(), GateVerdict::as_str),
        ))
    }
}

fn in_words(status: Status) -> &'static str {
    match status {
        Status::Error => "not judged",
        Status::NotRun => "not run",
        other => other.as_str(),
    }
}

fn scope(gates: &Gates) -> String {
    let changed = gates.changed_files.zip(gates.base_name.as_ref());
    let changed = changed.map(|(count, base)| {
        format!(
            "; {} since {}",
            text::counted(count, "changed file"),
            text::clip(base, 80)
        )
    });
    let partial = gates
        .partial
        .as_ref()
        .map(|filter| format!("; only the smokes of {}", text::clip(filter, 100)));
    let left_out = (gates.stage == Stage::Pr && gates.left_out > 0)
        .then(|| format!("; {} more at later stages", gates.left_out));
    [Some(gates.stage.to_string()), changed, partial, left_out]
        .into_iter()
        .flatten()
        .collect()
}

fn write_gates(gates: &Gates, page: &mut Page, run_id: Option<&str>) {
    page.problems(&gates.problems);
    let (passed, mut others): (Vec<_>, Vec<_>) = gates
        .checks
        .iter()
        .partition(|check| check.status == Status::Passed);
    others.sort_by_key(|check| (check.advisory, check.status));
    let room = if others.len() > 5 { 240 } else { 1000 };
    let next = page.list(&others, |page, _, check| {
        let lead = format!(
            "- {} ({}{})",
            text::clip(&check.id, 200),
            check.layer,
            if check.advisory { ", advisory" } else { "" }
        );
        match &check.detail {
            _ if check.status == Status::Planned => {
                page.line(format!("{lead}: {}", text::clip(&check.reason, 300)))
            }
            detail => page.block(
                &format!("{lead} {}: ", in_words(check.status)),
                &text::both_ends(detail.as_deref().unwrap_or_default(), room),
            ),
        }
    });
    if let Some(next) = next {
        let call = match run_id {
            Some(run_id) => page.call("get_run", json!({"run_id": run_id, "offset": next})),
            None => format!("the same call with `offset` {next}"),
        };
        page.line(format!(
            "{} left out: {call}",
            text::counted(others.len() - next, "check")
        ));
    }
    let is_by_diff =
        |layer| gates.changed_files.is_some() && ![Layer::Unit, Layer::Budget].contains(&layer);
    let passed = passed.iter().map(|it| {
        if is_by_diff(it.layer) {
            format!("{} ({})", it.id, it.reason)
        } else {
            it.id.clone()
        }
    });
    let is_listed = gates
        .problems
        .iter()
        .any(|problem| problem.code == "unmapped-files");
    let unmapped = if is_listed {
        Vec::new()
    } else {
        gates.unmapped.clone()
    };
    for (title, items) in [
        ("Passed", passed.collect()),
        ("Unmapped", unmapped),
        ("Needs review", gates.reviews.clone()),
    ] {
        if !items.is_empty() {
            page.line(format!(
                "{title}: {}.",
                text::clip(&text::some_of(&items, 8), 500)
            ));
        }
    }
    match &gates.release {
        Some(it) if it.regressed.is_empty() && it.fixed.is_empty() => {
            let ratio = |name, [base, own]: [Option<f64>; 2]| {
                Some(format!(
                    "; {:.2} times its {name}",
                    own? / base.filter(|it| *it > 0.0)?
                ))
            };
            let ratios = [ratio("time", it.duration_ms), ratio("cost", it.cost_usd)];
            page.line(format!(
                "Against the base: the same results in {}{}.",
                text::counted(it.cases, "paired case"),
                String::from_iter(ratios.into_iter().flatten())
            ));
        }
        Some(it) => write_comparison("Against the base, ", it, page),
        None => {}
    }
    page.warnings(&gates.warnings);
}

impl Reply for Initialized {
    fn write(&self, page: &mut Page) {
        page.line(format!(
            "Wrote {}, with a check and a surface for {}.",
            self.path,
            text::some_of(&self.checks, 10)
        ));
        page.line("Next: add your linter and smokes, narrow the surfaces, then run `testloop gates --stage premerge`.");
    }
}

super::reply_by_variant!(GatesReply: Job, Now);
