//! The words around a hit. A list is one string of lower-case words, separated by whitespace.

use super::Hit;

/// How many bytes of context are read, which keeps the cost of a hit apart from the text's length.
const REACH: usize = 200;

pub fn is_in(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace()
        .any(|listed| listed.eq_ignore_ascii_case(word))
}

pub fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
}

pub fn mentions(text: &str, list: &str) -> bool {
    words(text).any(|word| is_in(list, word))
}

pub fn digits(text: &str) -> Vec<u32> {
    text.chars().filter_map(|c| c.to_digit(10)).collect()
}

impl Hit<'_> {
    /// The sentence up to the hit.
    pub fn lead(&self) -> &str {
        let before = self.before();
        let near = &before[before.floor_char_boundary(before.len().saturating_sub(REACH))..];
        near.rsplit(". ").next().unwrap_or_default()
    }

    /// The sentence from the hit on.
    pub fn tail(&self) -> &str {
        let near = &self.after()[..self.after().floor_char_boundary(REACH)];
        near.split(". ").next().unwrap_or_default()
    }

    /// Whether a listed word is among the `count` before the hit.
    pub fn follows(&self, count: usize, list: &str) -> bool {
        words(self.lead())
            .rev()
            .take(count)
            .any(|word| is_in(list, word))
    }

    /// Whether a listed word is among the `count` after the hit.
    pub fn precedes(&self, count: usize, list: &str) -> bool {
        words(self.tail()).take(count).any(|word| is_in(list, word))
    }

    /// Whether the rest of the sentence has a listed word.
    pub fn is_near(&self, list: &str) -> bool {
        mentions(self.lead(), list) || mentions(self.tail(), list)
    }

    /// A quantity, as opposed to a number that identifies.
    pub fn has_a_unit(&self) -> bool {
        let units = "ns us ms s seconds times bytes kb mb gb rows items records lines ops cycles
            iterations tokens bits files requests events entries px";
        self.after().starts_with(' ') && self.precedes(1, units)
    }
}
