//! Which lines ran, from lcov, Cobertura or a Go profile; and which mutants were caught, from
//! cargo-mutants or the mutation-testing-report JSON.

use std::collections::BTreeMap;

use quick_xml::events::Event;
use serde_json::Value;

use super::xml::attributes;

/// Something that the tests should notice: a line that can run, or a mutant.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mark {
    /// As the report names it.
    pub file: String,
    pub line: u32,
    pub is_noticed: bool,
}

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
            is_noticed,
        })
        .collect())
}

fn lcov(report: &str) -> Vec<Mark> {
    let mut file = "";
    let mark = |record: &'_ str, file: &str| {
        let mut fields = record.strip_prefix("DA:")?.split(',');
        let (line, hits) = (
            fields.next()?.parse().ok()?,
            fields.next()?.parse::<f64>().ok()?,
        );
        Some(Mark {
            file: file.to_owned(),
            line,
            is_noticed: hits > 0.0,
        })
    };
    let marks = report.lines().filter_map(|record| {
        file = record.strip_prefix("SF:").unwrap_or(file);
        mark(record, file)
    });
    marks.collect()
}

/// Rows are `FILE:LINE.COLUMN,LINE.COLUMN STATEMENTS HITS`.
fn go_profile(report: &str) -> Vec<Mark> {
    let block = |row: &str| {
        let (file, rest) = row.rsplit_once(':')?;
        let numbers: Option<Vec<u64>> = rest
            .split(['.', ',', ' '])
            .map(|it| it.parse().ok())
            .collect();
        let [first, _, last, _, (1..), hits] = numbers?[..] else {
            return None;
        };
        let (file, lines) = (file.to_owned(), (first as u32..=last as u32).take(100_000));
        Some(lines.map(move |line| Mark {
            file: file.clone(),
            line,
            is_noticed: hits > 0,
        }))
    };
    report.lines().filter_map(block).flatten().collect()
}

fn cobertura(report: &str) -> Result<Vec<Mark>, String> {
    let (mut xml, mut marks, mut file) = (quick_xml::Reader::from_str(report), Vec::new(), None);
    loop {
        match xml
            .read_event()
            .map_err(|error| format!("it is not well-formed XML: {error}"))?
        {
            Event::Eof => return Ok(marks),
            Event::Start(element) | Event::Empty(element) => {
                let [name, number, hits] = attributes(&element, ["filename", "number", "hits"]);
                match (element.local_name().as_ref(), &file, number.parse()) {
                    ("class", ..) => file = Some(name.into_owned()),
                    ("line", Some(file), Ok(line)) => marks.push(Mark {
                        file: file.clone(),
                        line,
                        is_noticed: hits.parse::<f64>().is_ok_and(|hits| hits > 0.0),
                    }),
                    _ => {}
                }
            }
            _ => {}
        }
    }
}

/// Mutants that do not build, or that were left out, say nothing about the tests.
pub fn mutants(report: &str) -> Result<Vec<Mark>, String> {
    let report: Value =
        serde_json::from_str(report).map_err(|error| format!("it is not JSON: {error}"))?;
    let mark = |file: &str, start: &Value, status: &Value| {
        let is_noticed = match status.as_str()? {
            "CaughtMutant" | "Killed" | "Timeout" => true,
            "MissedMutant" | "Survived" | "NoCoverage" | "Pending" => false,
            _ => return None,
        };
        Some(Mark {
            file: file.to_owned(),
            line: start["line"].as_u64()? as u32,
            is_noticed,
        })
    };
    if let Some(outcomes) = report["outcomes"].as_array() {
        if outcomes
            .iter()
            .any(|it| it["scenario"] == "Baseline" && it["summary"] != "Success")
        {
            return Err("the tests fail with no mutant".to_owned());
        }
        let marks = outcomes.iter().filter_map(|outcome| {
            let mutant = &outcome["scenario"]["Mutant"];
            mark(
                mutant["file"].as_str()?,
                &mutant["span"]["start"],
                &outcome["summary"],
            )
        });
        return Ok(marks.collect());
    }
    let files = report["files"]
        .as_object()
        .ok_or("it has neither `outcomes` nor `files`")?;
    let marks = files.iter().flat_map(|(file, result)| {
        let mutants = result["mutants"].as_array().into_iter().flatten();
        mutants.filter_map(|mutant| mark(file, &mutant["location"]["start"], &mutant["status"]))
    });
    Ok(marks.collect())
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
