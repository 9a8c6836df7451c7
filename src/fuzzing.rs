//! Feeds any bytes to the parsers that are ours. The fuzz targets and a seeded test share these.

use std::sync::LazyLock;

use crate::formats::javascript::Thrown;
use crate::formats::libtest::Transcript;
use crate::formats::trace::Reported;
use crate::formats::{Places, ReportReader, coverage, rust_panic};
use crate::model::Outcome;
use crate::scenario::GroundTruth;
use crate::syntax::Outline;
use crate::workspace::Workspace;

static EMPTY_PROJECT: LazyLock<(Workspace, tempfile::TempDir)> = LazyLock::new(|| {
    let folder = tempfile::tempdir().expect("a temporary folder");
    (
        Workspace::locate(Some(folder.path())).expect("it is a folder"),
        folder,
    )
});

fn places() -> Places<'static> {
    Places::new(&EMPTY_PROJECT.0, EMPTY_PROJECT.0.root())
}

/// JUnit XML, TRX, TAP, go test JSON and jest JSON.
pub fn reports(bytes: &[u8]) {
    let mut has_red = false;
    let mut take = |trial: crate::model::Trial| {
        has_red |= trial.outcome.is_red();
        Ok(())
    };
    let mut reader = ReportReader::new(places(), &mut take);
    let fault = reader.read_from(bytes).expect("only storing can fail");
    let red_records = reader.records.red();
    assert!(
        red_records == 0 || has_red || fault.is_some(),
        "a red record was lost"
    );
}

/// libtest's output, panics and stack traces.
pub fn output(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    for paths_only in [false, true] {
        let mut transcript = Transcript::new(paths_only);
        let names: Vec<_> = text
            .lines()
            .filter_map(|line| transcript.line(line))
            .collect();
        transcript.settle_garbled(&names);
        transcript.agrees_with_summary();
    }
    rust_panic::failure(&text, &places());
    Reported::from_output(&text).into_trial(String::new(), Outcome::Fail, &places());
    Thrown::from_text(&text).into_trial(String::new(), Outcome::Fail, None, &places());
}

/// Dockerfiles, ground truth, and coverage and mutation reports.
pub fn files(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let _ = crate::optimize::Image::parse(&text, &["a", "b/c"]);
    let _ = (coverage::lines(&text), coverage::mutants(&text));
    for input in GroundTruth::default().read(&text).unwrap_or_default() {
        assert!(
            input.expected.is_some_and(|it| !it.is_empty()),
            "a row expects nothing"
        );
    }
}

/// The outlines of source files.
pub fn source(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    for (path, is_test_side) in ["a.py", "a.rs", "a.ts", "a.go"]
        .into_iter()
        .flat_map(|it| [(it, true), (it, false)])
    {
        for unit in Outline::of(path, &text, is_test_side)
            .into_iter()
            .flat_map(|it| it.units)
        {
            assert!(
                text.get(unit.bytes).is_some(),
                "{} is not a part of its file",
                unit.name
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    /// Runs `target` on seeded splices of its samples in fuzz/seeds.
    fn try_mutations(name: &str, target: fn(&[u8]), rounds: usize) {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("fuzz/seeds")
            .join(name);
        let mut paths: Vec<_> = folder
            .read_dir()
            .unwrap()
            .map(|it| it.unwrap().path())
            .collect();
        paths.sort();
        let seeds: Vec<_> = paths.iter().map(|it| std::fs::read(it).unwrap()).collect();
        seeds.iter().for_each(|seed| target(seed));
        let mut random = fastrand::Rng::with_seed(10);
        for round in 0..rounds {
            let mut bytes = seeds[round % seeds.len()].clone();
            for _ in 0..random.usize(1..4) {
                let donor = &seeds[random.usize(..seeds.len())][..];
                let donor = random
                    .choice([donor, donor, "é\u{2028}\0\r\n\"<&\\𝒳".as_bytes()])
                    .unwrap();
                let mut span = |length: usize| {
                    let start = random.usize(..=length);
                    start..length.min(start + random.usize(..20))
                };
                let (from, to) = (span(donor.len()), span(bytes.len()));
                bytes.splice(to, donor[from].iter().copied());
            }
            let result = std::panic::catch_unwind(|| target(&bytes));
            assert!(
                result.is_ok(),
                "{name}: {:?}",
                String::from_utf8_lossy(&bytes)
            );
        }
    }

    #[test]
    fn damaged_input_never_panics_a_parser_or_loses_a_red() {
        try_mutations("reports", super::reports, 1500);
        try_mutations("output", super::output, 500);
        try_mutations("files", super::files, 1500);
        try_mutations("source", super::source, 80);
    }

    #[test]
    fn deep_nesting_does_not_overflow_the_stack() {
        [190, 5000].into_iter().for_each(try_nesting);
    }

    fn try_nesting(depth: usize) {
        let nested = |open: &str, close: &str| open.repeat(depth) + "1" + &close.repeat(depth);
        for text in [
            nested("(", ")"),
            nested("[", "]"),
            nested("{\"a\":", "}"),
            nested("<a>", "</a>"),
        ] {
            [super::reports, super::files]
                .iter()
                .for_each(|target| target(text.as_bytes()));
            super::source(format!("def test_a():\n    assert {text}").as_bytes());
        }
    }
}
