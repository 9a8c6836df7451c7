//! A probe's finding, and the flaky cases.

use serde_json::json;

use super::{Exit, Page, Reply};
use crate::execution::{Diagnosis, Probe};
use crate::jobs::JobResult;
use crate::model::{RunStatus, text};
use crate::ops::diagnose::FlakyCases;

impl Reply for JobResult<Diagnosis> {
    fn write(&self, page: &mut Page) {
        let it = &self.result;
        if page.unfinished(self, &format!("the {} probe", it.probe)) {
            return;
        }
        page.line(format!("{}: {}.", it.probe, text::clip(&it.finding, 1200)));
        page.line(format!(
            "{} ({}). {}",
            text::clip(&it.case, 400),
            text::counted(it.runner_starts, "runner start"),
            self.run_id
        ));
        page.problems(&it.problems);
        if it.polluter.is_some() {
            page.line(
                "Next: make that test clean up what it changes, or stop the code from sharing it.",
            );
        } else if it.probe == Probe::Stress {
            page.line("This is evidence for classify_result. It does not make a red run green.");
        }
    }

    fn exit(&self) -> Exit {
        if self.status == RunStatus::Finished && self.result.problems.is_empty() {
            Exit::Success
        } else {
            Exit::Undecided
        }
    }

    fn run(&self) -> Option<(&str, &'static str)> {
        Some((&self.run_id, self.status.as_str()))
    }
}

impl Reply for FlakyCases {
    fn write(&self, page: &mut Page) {
        page.line(format!(
            "{} passed and failed on one tree.",
            text::counted(self.cases.len(), "case")
        ));
        let next = page.list(&self.cases, |page, index, case| {
            let note = if case.order_dependent {
                "; order-dependent"
            } else {
                ""
            };
            let trees = text::counted(case.trees as usize, "tree");
            page.line(format!(
                "{}. {}: on {trees}, red in {} of {} trials{note}",
                index + 1,
                text::clip(&case.id, 400),
                case.red,
                case.trials
            ));
        });
        next.into_iter().for_each(|next| {
            page.line(format!(
                "{} left out: {}",
                self.cases.len() - next,
                page.call("list_flaky", json!({"offset": next}))
            ))
        });
    }
}
