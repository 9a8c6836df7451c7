//! Classified failures, those with the same class and evidence together.

use std::collections::{BTreeMap, HashMap};

use serde_json::json;

use super::{Exit, Page, Reply, counts_in_words, verdict_word};
use crate::model::{RunStatus, text};
use crate::ops::classify::Classification;
use crate::triage::{Class, Classified};

const IDS_PER_GROUP: usize = 3;

impl Reply for Classification {
    fn write(&self, page: &mut Page) {
        let mut by_class: BTreeMap<Class, usize> = BTreeMap::new();
        self.cases
            .iter()
            .for_each(|case| *by_class.entry(case.class).or_default() += 1);
        let classes: Vec<_> = by_class
            .iter()
            .map(|(class, count)| format!("{count} {class}"))
            .collect();
        let classes = if classes.is_empty() {
            String::new()
        } else {
            format!("; {}", classes.join(", "))
        };
        let origin = if self.attested {
            ""
        } else {
            " (unattested: an imported report)"
        };
        page.line(format!(
            "{}{origin}: {}{classes}. {}",
            verdict_word(self.verdict),
            counts_in_words(&self.counts),
            self.run_id
        ));
        page.problems(&self.problems);
        if let Some(case) = self.case.as_ref().filter(|_| self.cases.is_empty()) {
            page.line(format!("{} is not red in this run.", text::clip(case, 400)));
        }
        let groups = alike(&self.cases);
        let next = page.list(&groups, |page, index, cases| {
            let case = cases[0];
            page.line(format!(
                "{}. {} ({}), route {}",
                index + 1,
                case.class,
                case.cause,
                case.route
            ));
            let ids: Vec<_> = cases.iter().map(|case| &case.id).collect();
            page.line(format!("   {}", text::some_of(&ids, IDS_PER_GROUP)));
            case.evidence
                .iter()
                .for_each(|evidence| page.line(format!("   - {}", text::clip(evidence, 600))));
        });
        if let Some(next) = next {
            let call = page.call(
                "classify_result",
                json!({"run_id": self.run_id, "offset": next}),
            );
            page.line(format!(
                "{} left out: {call}",
                text::counted(groups.len() - next, "more group")
            ));
        }
        if groups.iter().any(|cases| cases.len() > IDS_PER_GROUP) {
            page.line(format!(
                "All ids: {}",
                page.call(
                    "classify_result",
                    json!({"run_id": self.run_id, "format": "json"})
                )
            ));
        }
        if self.status == RunStatus::Running {
            let call = page.call("get_run", json!({"run_id": self.run_id}));
            page.line(format!(
                "Next: the run is not over, so classes may change. {call} waits for it."
            ));
        } else if !by_class.is_empty() {
            let steps: Vec<_> = by_class.keys().map(|class| advice(*class)).collect();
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

/// Cases that differ at most in the values of their message.
fn alike(cases: &[Classified]) -> Vec<Vec<&Classified>> {
    let mut groups: Vec<Vec<&Classified>> = Vec::new();
    let mut group_of = HashMap::new();
    for case in cases {
        let place = case
            .evidence
            .first()
            .and_then(|observed| observed.split(": ").next());
        let group = *group_of
            .entry((case.cause, place, case.evidence.get(1..)))
            .or_insert(groups.len());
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
