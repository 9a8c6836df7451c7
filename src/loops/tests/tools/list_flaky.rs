//! `testloop flaky`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::analysis::triage::ReportedFlip;
use crate::base::store::Flips;
use crate::base::types::{Result, text};
use crate::engine::testing::reported_flips;
use crate::engine::tool::{Availability, Call, Effect, InSession, Page, Reply, Tool, operation};

pub fn tool() -> Tool {
    Tool {
        name: "list_flaky",
        description: "List the cases that both passed and failed on one tree, the worst first.",
        availability: Availability::CliOnly,
        effect: Effect::Reads,
        in_session: InSession::Ignored,
        takes_worktree: true,
        command: &["flaky"],
        positional: &[],
        waits: false,
        paged: &["cases"],
        operation: operation(list_flaky),
    }
}

#[derive(Deserialize, JsonSchema)]
struct ListFlaky {}

#[derive(Serialize, JsonSchema)]
struct FlakyCases {
    /// Those that flipped on the most trees first.
    cases: Vec<Flips>,
}

fn list_flaky(call: &Call, _: ListFlaky) -> Result<FlakyCases> {
    let store = call.read_store()?;
    let mut cases = store.flips()?;
    let mut reported = reported_flips(&store)?;
    reported.retain(|flip| {
        !cases
            .iter()
            .any(|seen| flip.is_of(&seen.id.as_str().into()))
    });
    cases.extend(by_case(reported));
    cases.sort_by_key(|case| std::cmp::Reverse(case.trees));
    Ok(FlakyCases { cases })
}

fn by_case(reported: Vec<ReportedFlip>) -> impl Iterator<Item = Flips> {
    let mut cases = BTreeMap::new();
    for flip in reported {
        let case = cases.entry(flip.id.clone()).or_insert(Flips {
            id: flip.id,
            trees: 0,
            trials: 0,
            red: 0,
            order_dependent: false,
            attested: false,
        });
        let red = flip.failures.len() as u32;
        case.trees += 1;
        case.trials += flip.passes + red;
        case.red += red;
    }
    cases.into_values()
}

impl Reply for FlakyCases {
    fn write(&self, page: &mut Page) {
        page.line(format!(
            "{} passed and failed on one tree.",
            text::counted(self.cases.len(), "case")
        ));
        let next = page.list(&self.cases, |page, index, case| {
            let (unit, note) = match (case.attested, case.order_dependent) {
                (false, _) => ("commit", "; unattested, from imported reports"),
                (true, true) => ("tree", "; order-dependent"),
                (true, false) => ("tree", ""),
            };
            let trees = text::counted(case.trees as usize, unit);
            page.line(format!(
                "{}. {}: on {trees}, red in {} of {} trials{note}",
                index + 1,
                text::clip(&case.id, 400),
                case.red,
                case.trials
            ));
        });
        if let Some(next) = next {
            let call = page.call("list_flaky", json!({"offset": next}));
            page.line(format!("{} left out: {call}", self.cases.len() - next));
        }
    }
}
