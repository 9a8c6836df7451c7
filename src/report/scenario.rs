//! A scenario, and a run of one.

use std::collections::BTreeSet;

use serde_json::json;

use super::{Exit, Page, Reply, verdict_word};
use crate::jobs::JobResult;
use crate::model::{RunStatus, Verdict, text};
use crate::ops::scenario::ScenarioReply;
use crate::scenario::{Action, INCOMPLETE, ScenarioRun, ScenarioView};

const INPUTS_PER_CONTRACT: usize = 3;

impl Reply for ScenarioRun {
    fn write(&self, page: &mut Page) {
        let (record, cases) = (&self.record, self.counts.cases);
        let counts = [
            (cases.failed, "failed"),
            (cases.errored, "crashed"),
            (self.counts.unscored, "unscored"),
        ];
        let counts: String = counts
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, word)| format!(", {count} {word}"))
            .collect();
        let mut details = vec![
            format!("{} v{}", record.name, record.bundle_version),
            record.turn_mode.clone(),
        ];
        details.extend((record.repeats > 1).then(|| format!("{} repeats", record.repeats)));
        details.extend(
            record
                .regraded
                .as_ref()
                .map(|run| format!("regrade of {run}")),
        );
        details.extend(
            (record.resumed > 0)
                .then(|| format!("{} resumed", text::counted(record.resumed, "trial"))),
        );
        details.extend(
            self.progress
                .as_ref()
                .map(|it| format!("{} of {} trials", it.done, it.total.unwrap_or(0))),
        );
        details.extend((self.status > RunStatus::Finished).then(|| self.status.to_string()));
        details.extend(
            self.duration_ms
                .map(|ms| format!("{:.1} s", ms as f64 / 1000.0)),
        );
        details.extend(self.cost_usd.map(|cost| format!("${cost:.4}")));
        let inputs = text::counted(record.inputs, "input");
        page.line(format!(
            "{}: {} of {inputs} passed{counts} ({}). {}",
            verdict_word(self.verdict),
            cases.passed,
            details.join("; "),
            self.run_id
        ));
        page.problems(&record.problems);
        if let (Some(first), Some(last)) = (self.pass_hat.first(), self.pass_hat.last())
            && self.status == RunStatus::Finished
            && self.verdict != Some(Verdict::Error)
        {
            let [rate, all, low, high] = [first.estimate, last.estimate, last.low, last.high]
                .map(|it| text::percent(Some(it)));
            let single = if self.pass_hat.len() > 1 {
                format!("pass^1 {rate}; ")
            } else {
                String::new()
            };
            page.line(format!(
                "{single}pass^{} {all} (95% interval {low} to {high}).",
                self.pass_hat.len()
            ));
        }
        let groups: Vec<_> = self
            .failures
            .chunk_by(|a, b| (a.grade, &a.contract) == (b.grade, &b.contract))
            .collect();
        let next = page.list(&groups, |page, index, group| {
            page.line(format!(
                "{}. {}: {}",
                index + 1,
                group[0].grade,
                group[0].contract
            ));
            for input in group.iter().take(INPUTS_PER_CONTRACT) {
                let times = input
                    .outcomes
                    .iter()
                    .filter(|grade| **grade == input.grade)
                    .count();
                let share = if input.outcomes.len() > 1 {
                    format!(" ({} in {times} of {})", input.grade, input.outcomes.len())
                } else {
                    String::new()
                };
                page.block(
                    &format!("   {}{share}: ", text::clip(&input.id, 100)),
                    &text::both_ends(&input.message, 600),
                );
            }
            let rest: Vec<_> = group
                .iter()
                .skip(INPUTS_PER_CONTRACT)
                .map(|input| &input.id)
                .collect();
            if !rest.is_empty() {
                page.line(format!("   also {}", text::some_of(&rest, 5)));
            }
        });
        if let Some(next) = next {
            let call = page.call("get_run", json!({"run_id": self.run_id, "offset": next}));
            page.line(format!(
                "{} left out: {call}",
                text::counted(groups.len() - next, "more cause")
            ));
        }
        let missed = self
            .should_missed
            .iter()
            .map(|(contract, trials)| format!("{contract}, in {trials} of {}", self.trials));
        let enders = self
            .ended_by
            .iter()
            .map(|(ender, count)| format!("{ender} {count}"));
        let also: BTreeSet<_> = self
            .failures
            .iter()
            .flat_map(|it| &it.also_broken)
            .collect();
        let is_unshown = |it: &&String| groups.iter().all(|group| group[0].contract != **it);
        let lists = [
            (
                "Also broken",
                also.into_iter().filter(is_unshown).cloned().collect(),
            ),
            ("Pass only sometimes", self.flaky.clone()),
            ("Missed", missed.collect()),
            ("Conversations ended by", enders.collect()),
        ];
        for (title, items) in lists.iter().filter(|(_, items)| !items.is_empty()) {
            page.line(format!(
                "{title}: {}.",
                text::clip(&text::some_of(items, 5), 400)
            ));
        }
        page.warnings(&record.warnings);
        let call = |mut arguments: serde_json::Value| {
            arguments["run_id"] = self.run_id.clone().into();
            page.call("get_run", arguments)
        };
        let next_step = match (self.status, self.failures.first()) {
            (RunStatus::Running, _) => format!("{} waits for the rest.", call(json!({}))),
            (RunStatus::Cancelled | RunStatus::Interrupted, _) => {
                format!("it was {}. The same call resumes it.", self.status)
            }
            (_, Some(input)) if input.contract == INCOMPLETE => {
                "unscored is no pass. Mend the cause, and run again.".to_owned()
            }
            (_, Some(_)) if self.verdict == Some(Verdict::Error) && record.problems.is_empty() => {
                format!(
                    "unscored is no pass. Mend the cause; {} grades again without the target.",
                    page.call("run_scenario", json!({"regrade": self.run_id}))
                )
            }
            (_, Some(input)) => format!(
                "{} shows a transcript. After a fix, run again and compare_runs.",
                call(json!({"case": input.id}))
            ),
            (_, None) => return,
        };
        page.line(format!("Next: {next_step}"));
    }

    fn exit(&self) -> Exit {
        self.verdict.into()
    }

    fn run(&self) -> Option<(&str, &'static str)> {
        Some((&self.run_id, verdict_word(self.verdict)))
    }
}

impl Reply for ScenarioView {
    fn write(&self, page: &mut Page) {
        let bundle = self
            .bundle_version
            .filter(|_| self.name.is_some())
            .map(|version| {
                format!(
                    " Bundle v{version}{}.",
                    if self.files_newer == Some(true) {
                        " is older than the files"
                    } else {
                        ""
                    }
                )
            });
        let name = self
            .name
            .as_ref()
            .map(|name| format!("{name}: "))
            .unwrap_or_default();
        page.line(format!(
            "{name}{}.{}",
            self.summary,
            bundle.unwrap_or_default()
        ));
        let problems = self.problems.iter().map(|flaw| {
            format!(
                "{} {}",
                if flaw.blocks { "Error" } else { "Warning" },
                flaw.problem
            )
        });
        let bundles = self.bundles.iter().map(|listed| match &listed.label {
            Some(label) => {
                let tag = label
                    .tag
                    .as_ref()
                    .map(|tag| format!(" \"{tag}\""))
                    .unwrap_or_default();
                format!(
                    "- {} v{}{tag}: {}, {:.10}",
                    listed.name,
                    label.version,
                    text::counted(label.input_count, "input"),
                    label.date
                )
            }
            None => format!("- {}: not published", listed.name),
        });
        let runs = self.runs.iter().map(|run| {
            format!(
                "- {} {:.16} {} v{}: {}, {} of {} passed",
                run.run_id,
                run.date,
                run.name,
                run.bundle_version,
                if run.status == RunStatus::Finished {
                    verdict_word(run.verdict)
                } else {
                    run.status.as_str()
                },
                run.passed,
                run.inputs
            )
        });
        let contracts = self
            .contracts
            .iter()
            .map(|contract| format!("Contract: {contract}"));
        let personas = self.personas.iter().map(|it| {
            format!(
                "Persona {}: {}",
                it.name,
                it.traits
                    .get("description")
                    .and_then(|it| it.as_str())
                    .unwrap_or_default()
            )
        });
        let inputs = self.inputs.iter().map(|input| {
            let expected = input
                .expected
                .as_ref()
                .map(|it| format!(" => {it}"))
                .unwrap_or_default();
            format!(
                "- {}: {}{expected}",
                input.id,
                text::clip(&input.messages().join(" | "), 160)
            )
        });
        let lines: Vec<_> = problems
            .chain(bundles)
            .chain(runs)
            .chain(contracts)
            .chain(personas)
            .chain(inputs)
            .collect();
        if let Some(next) = page.list(&lines, |page, _, line| page.line(text::clip(line, 600))) {
            let action = if self.action == Action::Synthesize {
                Action::Show
            } else {
                self.action
            };
            let mut arguments = json!({"action": action, "offset": next});
            self.name
                .iter()
                .for_each(|name| arguments["name"] = name.clone().into());
            page.line(format!(
                "{} left out: {}",
                text::counted(lines.len() - next, "line"),
                page.call("scenario", arguments)
            ));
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

super::reply_by_variant!(ScenarioReply: Job, Now);
