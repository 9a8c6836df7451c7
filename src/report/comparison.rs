//! Two runs, side by side.

use super::{Exit, Page, Reply};
use crate::model::{RunKind, text};
use crate::ops::compare::Compared;
use crate::stats::comparison::{Comparison, Standing};

const SHOWN: usize = 8;

impl Reply for Compared {
    fn write(&self, page: &mut Page) {
        write_comparison("", &self.comparison, page);
        if [
            &self.comparison.regressed,
            &self.comparison.fixed,
            &self.comparison.unpaired,
        ]
        .iter()
        .any(|it| it.len() > SHOWN)
        {
            page.line("The JSON format lists every case.");
        }
        let unit = if self.kind == RunKind::Scenario {
            " for each trial"
        } else {
            ""
        };
        if let [Some(before), Some(after)] = self.comparison.duration_ms {
            page.line(format!("Time{unit}: {before:.0} ms, then {after:.0} ms."));
        }
        if let [Some(before), Some(after)] = self.comparison.cost_usd {
            page.line(format!("Cost{unit}: ${before:.4}, then ${after:.4}."));
        }
        if self.comparison.verdict == Standing::Inconclusive {
            page.line("The data do not decide. That is not evidence that they are equal; more cases or repeats narrow the interval.");
        }
    }

    fn exit(&self) -> Exit {
        match self.comparison.verdict {
            Standing::Better => Exit::Success,
            Standing::Worse => Exit::Failed,
            Standing::Inconclusive => Exit::Undecided,
        }
    }
}

pub(super) fn write_comparison(lead: &str, comparison: &Comparison, page: &mut Page) {
    let difference = comparison
        .difference
        .map_or("no difference measured".to_owned(), |it| it.in_points());
    page.line(format!(
        "{lead}{}: {difference} over {}.",
        comparison.verdict,
        text::counted(comparison.cases, "paired case")
    ));
    let lists = [
        ("Regressed", &comparison.regressed),
        ("Fixed", &comparison.fixed),
        ("On one side only", &comparison.unpaired),
    ];
    for (title, cases) in lists.into_iter().filter(|(_, cases)| !cases.is_empty()) {
        page.line(format!(
            "{title}: {}.",
            text::clip(&text::some_of(cases, SHOWN), 800)
        ));
    }
}
