//! A TAP point with its subtests, and the cases that it stands for.

use super::diagnostics::Diagnostics;
use super::syntax::Point;
use crate::analysis::formats::{Fault, ReportReader};
use crate::base::types::{Outcome, Result, RunnerTrial};

const SEPARATOR: &str = " > ";

pub struct Test {
    pub point: Point,
    /// What leads its name, where its runner has no subtests.
    pub title: Option<String>,
    pub diagnostics: Diagnostics,
    pub subtests: Level,
}

/// Points that have one parent, and their plan.
#[derive(Default)]
pub struct Level {
    /// Those that have not been reported.
    pub tests: Vec<Test>,
    points: usize,
    plan: Option<Plan>,
}

#[derive(Clone, Copy)]
struct Plan {
    count: usize,
    points_before: usize,
}

impl Test {
    /// A failed subtest fails a parent that says `ok`, unless a directive excuses the parent.
    pub fn outcome(&self) -> Outcome {
        match self.point.outcome {
            Outcome::Pass if self.subtests.has_red() => Outcome::Fail,
            outcome => outcome,
        }
    }

    /// Says where a test that passed has fewer subtests than it planned.
    pub fn why_incomplete(&self) -> Fault {
        if self.outcome() != Outcome::Pass {
            return None;
        }
        match self.subtests.plan {
            Some(plan) if plan.count > self.subtests.points => Some(format!(
                "`{}` planned {} subtests, and has {}",
                self.point.name, plan.count, self.subtests.points
            )),
            _ => self.subtests.tests.iter().find_map(Self::why_incomplete),
        }
    }

    /// Hands over its cases. `lead` starts their ids, and `is_excused` tells of a parent's directive.
    pub fn report(self, lead: &str, is_excused: bool, reader: &mut ReportReader) -> Result<()> {
        let outcome = if is_excused {
            Outcome::Skip
        } else {
            self.point.outcome
        };
        let id = match &self.title {
            Some(title) => format!("{lead}{title}{SEPARATOR}{}", self.point.name),
            None => format!("{lead}{}", self.point.name),
        };
        let is_a_case =
            self.subtests.tests.is_empty() || outcome.is_red() && !self.subtests.has_red();
        for subtest in self.subtests.tests {
            subtest.report(
                &format!("{id}{SEPARATOR}"),
                outcome == Outcome::Skip,
                reader,
            )?;
        }
        if !is_a_case {
            return Ok(());
        }
        let trial = if outcome.is_red() {
            self.diagnostics.into_trial(id.into(), &reader.places)
        } else {
            RunnerTrial::new(id, outcome)
        };
        reader.case(trial, &[])
    }
}

impl Level {
    pub fn add(&mut self, mut test: Test) {
        self.points += 1;
        if test.point.name.is_empty() {
            test.point.name = self.points.to_string();
        }
        self.tests.push(test);
    }

    pub fn plan(&mut self, count: usize) {
        self.plan = Some(Plan {
            count,
            points_before: self.points,
        });
    }

    pub fn has_plan(&self) -> bool {
        self.plan.is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.points == 0 && self.plan.is_none()
    }

    /// A plan that comes last ends the points, even if it disagrees with them.
    pub fn is_complete(&self) -> bool {
        self.plan.is_some_and(|plan| {
            plan.count == self.points || self.points > 0 && plan.points_before == self.points
        })
    }

    pub fn could_be_other_output(&self) -> bool {
        let mut points = self.tests.iter().map(|test| &test.point);
        self.plan.is_none() && points.all(Point::could_be_other_output)
    }

    fn has_red(&self) -> bool {
        self.tests.iter().any(|test| test.outcome().is_red())
    }

    pub fn why_incomplete(&self, has_red: bool) -> Fault {
        let Some(plan) = self.plan else {
            return Some("it has no plan, so it may be cut off".to_owned());
        };
        // ava adds a red point for each crash, and leaves those out of its plan.
        if plan.count > self.points || plan.count < self.points && !has_red {
            return Some(format!(
                "it planned {} tests, and has {}",
                plan.count, self.points
            ));
        }
        let stands_between = plan.points_before != 0 && plan.points_before != self.points;
        stands_between.then(|| "its plan stands between results".to_owned())
    }
}
