//! Seeded damage to an input, for the tests of parsers.

use std::ops::Range;

use fastrand::Rng;

const AWKWARD_TEXT: &str = "é\u{2028}\0\r\n\"<&\\𝒳";

fn random_span(random: &mut Rng, length: usize) -> Range<usize> {
    let start = random.usize(..=length);
    start..length.min(start + random.usize(..20))
}

/// Replaces a few bytes with some from a seed, or one time in three with awkward characters.
pub fn splice(random: &mut Rng, bytes: &mut Vec<u8>, seeds: &[Vec<u8>]) {
    let seed = seeds[random.usize(..seeds.len())].as_slice();
    let donor = random
        .choice([seed, seed, AWKWARD_TEXT.as_bytes()])
        .unwrap();
    let from = random_span(random, donor.len());
    let to = random_span(random, bytes.len());
    bytes.splice(to, donor[from].iter().copied());
}
