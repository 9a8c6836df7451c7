//! Which lines ran, from lcov, Cobertura or a Go profile; and which mutants were caught, from
//! cargo-mutants or the mutation-testing-report JSON.

use std::collections::BTreeMap;

use quick_xml::events::Event;
use serde_json::Value;

use super::xml::attributes;

/// The most lines that one block of a Go profile is believed to have.
const MAX_BLOCK_LINES: usize = 100_000;

/// Something that the tests should notice: a line that can run, or a mutant.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mark {
    /// As the report names it.
    pub file: String,
    pub line: u32,
    /// A mutant may span lines, as one that replaces a function's body does.
    pub last_line: u32,
    pub is_noticed: bool,
}

/// Each line that can run, once. It counts as covered if any record of it says so.
pub fn lines(report: &str) -> Result<Vec<Mark>, String> {
    let start = report.trim_start();
    let marks = if start.starts_with('<') {
        cobertura(report)?
    } else if start.starts_with("mode:") {
        go_profile(report)
    } else if report.lines().any(|line| line.starts_with("SF:")) {
        lcov(report)
    } else {
        return Err("it is not lcov, Cobertura or a Go profile".to_owned());
    };
    let mut merged: BTreeMap<_, bool> = BTreeMap::new();
    for mark in marks {
        *merged.entry((mark.file, mark.line)).or_default() |= mark.is_noticed;
    }
    if merged.is_empty() {
        return Err("it holds no line".to_owned());
    }
    Ok(merged
        .into_iter()
        .map(|((file, line), is_noticed)| Mark {
            file,
            line,
            last_line: line,
            is_noticed,
        })
        .collect())
}

fn lcov(report: &str) -> Vec<Mark> {
    let mut file = "";
    let mut marks = Vec::new();
    for record in report.lines() {
        match record.strip_prefix("SF:") {
            Some(name) => file = name,
            None => marks.extend(lcov_line(record, file)),
        }
    }
    marks
}

/// A record is `DA:LINE,HITS`, and may have more fields.
fn lcov_line(record: &str, file: &str) -> Option<Mark> {
    let mut fields = record.strip_prefix("DA:")?.split(',');
    let line = fields.next()?.parse().ok()?;
    let hits: f64 = fields.next()?.parse().ok()?;
    Some(Mark {
        file: file.to_owned(),
        line,
        last_line: line,
        is_noticed: hits > 0.0,
    })
}

fn go_profile(report: &str) -> Vec<Mark> {
    report.lines().filter_map(go_block).flatten().collect()
}

/// A row is `FILE:LINE.COLUMN,LINE.COLUMN STATEMENTS HITS`.
fn go_block(row: &str) -> Option<impl Iterator<Item = Mark>> {
    let (file, rest) = row.rsplit_once(':')?;
    let numbers: Vec<u64> = rest
        .split(['.', ',', ' '])
        .map(|number| number.parse().ok())
        .collect::<Option<_>>()?;
    let [first_line, _, last_line, _, statements, hits] = numbers[..] else {
        return None;
    };
    if statements == 0 {
        return None;
    }
    let lines = (first_line as u32..=last_line as u32).take(MAX_BLOCK_LINES);
    Some(lines.map(move |line| Mark {
        file: file.to_owned(),
        line,
        last_line: line,
        is_noticed: hits > 0,
    }))
}

fn cobertura(report: &str) -> Result<Vec<Mark>, String> {
    let mut xml = quick_xml::Reader::from_str(report);
    let mut marks = Vec::new();
    let mut file = None;
    loop {
        let element = match xml.read_event() {
            Ok(Event::Start(element) | Event::Empty(element)) => element,
            Ok(Event::Eof) => return Ok(marks),
            Ok(_) => continue,
            Err(error) => return Err(format!("it is not well-formed XML: {error}")),
        };
        let [name, number, hits] = attributes(&element, ["filename", "number", "hits"]);
        match (element.local_name().as_ref(), &file, number.parse()) {
            ("class", ..) => file = Some(name.into_owned()),
            ("line", Some(file), Ok(line)) => marks.push(Mark {
                file: file.clone(),
                line,
                last_line: line,
                is_noticed: hits.parse::<f64>().is_ok_and(|hits| hits > 0.0),
            }),
            _ => {}
        }
    }
}

/// Mutants that do not build, or that were left out, say nothing about the tests.
pub fn mutants(report: &str) -> Result<Vec<Mark>, String> {
    let report: Value =
        serde_json::from_str(report).map_err(|error| format!("it is not JSON: {error}"))?;
    if let Some(outcomes) = report["outcomes"].as_array() {
        return cargo_mutants(outcomes);
    }
    let files = report["files"]
        .as_object()
        .ok_or("it has neither `outcomes` nor `files`")?;
    let mut marks = Vec::new();
    for (file, result) in files {
        for mutant in result["mutants"].as_array().into_iter().flatten() {
            marks.extend(mutant_mark(file, &mutant["location"], &mutant["status"]));
        }
    }
    Ok(marks)
}

fn cargo_mutants(outcomes: &[Value]) -> Result<Vec<Mark>, String> {
    let mut marks = Vec::new();
    for outcome in outcomes {
        if outcome["scenario"] == "Baseline" && outcome["summary"] != "Success" {
            return Err("the tests fail with no mutant".to_owned());
        }
        let mutant = &outcome["scenario"]["Mutant"];
        if let Some(file) = mutant["file"].as_str() {
            marks.extend(mutant_mark(file, &mutant["span"], &outcome["summary"]));
        }
    }
    Ok(marks)
}

fn mutant_mark(file: &str, span: &Value, status: &Value) -> Option<Mark> {
    let is_noticed = match status.as_str()? {
        "CaughtMutant" | "Killed" | "Timeout" => true,
        "MissedMutant" | "Survived" | "NoCoverage" | "Pending" => false,
        _ => return None,
    };
    let line = span["start"]["line"].as_u64()?;
    Some(Mark {
        file: file.to_owned(),
        line: line as u32,
        last_line: span["end"]["line"].as_u64().unwrap_or(line).max(line) as u32,
        is_noticed,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn brief(marks: Result<Vec<Mark>, String>) -> Vec<(u32, bool)> {
        marks
            .unwrap()
            .iter()
            .map(|mark| (mark.line, mark.is_noticed))
            .collect()
    }

    #[test]
    fn a_line_is_covered_if_any_record_says_so() {
        let lcov = "TN:\nSF:a.py\nDA:1,0\nDA:2,0\nend_of_record\nSF:a.py\nDA:1,3,sum\n";
        assert_eq!(brief(lines(lcov)), [(1, true), (2, false)]);
        let go = "mode: set\nm/a.go:1.9,2.5 1 1\nm/a.go:2.5,3.2 1 0\n";
        assert_eq!(brief(lines(go)), [(1, true), (2, true), (3, false)]);
        assert!(lines("<coverage/>").is_err() && lines("100%").is_err());
    }

    #[test]
    fn mutants_that_do_not_build_are_left_out() {
        let outcome = |line: u32, summary| {
            let mutant = json!({"file": "a.rs", "span": {"start": {"line": line}}});
            json!({"scenario": {"Mutant": mutant}, "summary": summary})
        };
        let outcomes = [
            outcome(1, "CaughtMutant"),
            outcome(2, "Unviable"),
            outcome(3, "MissedMutant"),
        ];
        assert_eq!(
            brief(mutants(&json!({"outcomes": outcomes}).to_string())),
            [(1, true), (3, false)]
        );
        assert!(
            mutants(r#"{"outcomes": [{"scenario": "Baseline", "summary": "Failure"}]}"#).is_err()
        );
    }
}
