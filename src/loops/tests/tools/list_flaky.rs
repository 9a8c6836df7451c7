//! `testloop flaky`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::base::store::Flips;
use crate::base::types::{Result, text};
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
    Ok(FlakyCases {
        cases: call.read_store()?.flips()?,
    })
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
        if let Some(next) = next {
            let call = page.call("list_flaky", json!({"offset": next}));
            page.line(format!("{} left out: {call}", self.cases.len() - next));
        }
    }
}
