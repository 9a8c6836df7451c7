//! The points and plans of one TAP stream, by their indent.

use std::collections::BTreeMap;

use super::diagnostics::Diagnostics;
use super::syntax::Point;
use super::tree::{Level, Test};

#[derive(Default)]
pub struct Stream {
    pub has_version: bool,
    /// By indent. Those above 0 hold subtests that wait for their parent.
    pub levels: BTreeMap<usize, Level>,
    pub has_red: bool,
    /// tape names a test in a comment, and the points that follow are that test's assertions.
    pub title: Option<String>,
}

impl Stream {
    pub fn top(&mut self) -> &mut Level {
        self.levels.entry(0).or_default()
    }

    pub fn has_begun(&self) -> bool {
        self.has_version || self.levels.get(&0).is_some_and(|top| !top.is_empty())
    }

    pub fn is_complete(&self) -> bool {
        self.levels.get(&0).is_some_and(Level::is_complete)
    }

    /// Whether a comment names a test. As with tape, the first must then come straight after the version.
    pub fn takes_titles(&self) -> bool {
        self.title.is_some() || self.has_version && self.levels.get(&0).is_none_or(Level::is_empty)
    }

    /// Adds a point, as the parent of the subtests that wait.
    pub fn add(&mut self, indent: usize, point: Point, title: Option<String>) {
        let subtests = self.take_subtests(indent);
        self.levels.entry(indent).or_default().add(Test {
            point,
            title,
            diagnostics: Diagnostics::default(),
            subtests,
        });
    }

    /// Gives the subtests that wait to the point that opened a brace. Returns whether one had.
    pub fn close_braces(&mut self, indent: usize) -> bool {
        if self.open_test(indent).is_none() {
            return false;
        }
        let subtests = self.take_subtests(indent);
        if let Some(test) = self.open_test(indent) {
            test.point.close_brace();
            test.subtests = subtests;
        }
        true
    }

    /// Closes each brace that subtests have followed, for a stream that ends. Returns whether any had.
    pub fn close_braces_of_subtests(&mut self) -> bool {
        let indents: Vec<_> = self.levels.keys().rev().skip(1).copied().collect();
        let mut was_open = false;
        for indent in indents {
            was_open |= self.close_braces(indent);
        }
        was_open
    }

    /// All that is indented deeper. Where a parent is missing, its subtests move up.
    pub fn take_subtests(&mut self, indent: usize) -> Level {
        let deeper = self.levels.split_off(&(indent + 1)).into_values();
        let mut levels = deeper.filter(|level| !level.could_be_other_output());
        let mut nearest = levels.next().unwrap_or_default();
        nearest.tests.extend(levels.flat_map(|level| level.tests));
        nearest
    }

    fn open_test(&mut self, indent: usize) -> Option<&mut Test> {
        let last = self.levels.get_mut(&indent)?.tests.last_mut();
        last.filter(|test| test.point.opens_brace)
    }
}
