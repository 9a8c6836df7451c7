//! Reads the files that users write, with errors that name the file, the line and the key.

use std::path::Path;

use serde::de::DeserializeOwned;

use crate::base::types::{IoContext, Problem, ProblemCode, Result, text};

const MAX_FILE_BYTES: u64 = 16 << 20;

/// A text file as an editor on any system may have saved it: UTF-8, or UTF-16 with a byte-order
/// mark, and with any line ending. `name` is what errors call it.
pub fn read_text(path: &Path, name: &str) -> Result<String> {
    let refuse = |cause: &str, remedy| {
        Problem::new(ProblemCode::BadConfig, format!("{name}: {cause}"), remedy)
    };
    let metadata = std::fs::metadata(path).doing("read", path)?;
    if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
        return Err(refuse(
            "it is not a file of at most 16 MiB",
            "Check the path.",
        ));
    }
    let bytes = std::fs::read(path).doing("read", path)?;
    let Some(text) = text::decode_strictly(&bytes).filter(|text| !text.contains('\0')) else {
        return Err(refuse("it is not UTF-8 text", "Save it as UTF-8."));
    };
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

pub fn read_toml<T: DeserializeOwned>(path: &Path, name: &str) -> Result<T> {
    parse_toml(&read_text(path, name)?, name)
}

pub fn parse_toml<T: DeserializeOwned>(source: &str, name: &str) -> Result<T> {
    let refuse = |error: &toml::de::Error, key: Option<String>| {
        let start = error
            .span()
            .map_or(0, |span| source.floor_char_boundary(span.start));
        at_line(
            name,
            source[..start].matches('\n').count() + 1,
            key,
            error.message().trim(),
        )
    };
    let document = toml::Deserializer::parse(source).map_err(|error| refuse(&error, None))?;
    serde_path_to_error::deserialize(document)
        .map_err(|error| refuse(error.inner(), Some(error.path().to_string())))
}

pub fn read_yaml<T: DeserializeOwned>(path: &Path, name: &str) -> Result<T> {
    parse_yaml(&read_text(path, name)?, name)
}

pub fn parse_yaml<T: DeserializeOwned>(source: &str, name: &str) -> Result<T> {
    parse_yaml_as(source, name, false)
}

/// As JavaScript's parsers read it: `yes` and `on` are texts.
pub fn parse_yaml_1_2<T: DeserializeOwned>(source: &str, name: &str) -> Result<T> {
    parse_yaml_as(source, name, true)
}

fn parse_yaml_as<T: DeserializeOwned>(
    source: &str,
    name: &str,
    has_strict_booleans: bool,
) -> Result<T> {
    // The parser's own limits would refuse files far below ours. Those on what aliases expand to stay.
    let most = MAX_FILE_BYTES as usize;
    let options = serde_saphyr::options! {
        strict_booleans: has_strict_booleans,
        budget: serde_saphyr::budget! {
            max_nodes: most,
            max_events: 2 * most,
            max_aliases: most,
            max_merge_keys: most,
            enforce_alias_anchor_ratio: false,
        },
    };
    serde_saphyr::from_str_with_options(source, options).map_err(|error| {
        let cause = error.without_snippet().to_string();
        let cause = cause
            .rsplit_once(" at line ")
            .map_or(cause.as_str(), |(cause, _)| cause);
        let cause = if cause.starts_with("cannot deserialize null") {
            "a value is missing"
        } else {
            cause
        };
        at_line(
            name,
            error.location().map_or(1, |at| at.line() as usize),
            None,
            cause,
        )
    })
}

/// Refuses a file that a later release wrote.
pub fn require_version(name: &str, version: u32, known: u32) -> Result<()> {
    if version > known {
        let cause =
            format!("{name} has schema_version {version}, and this testloop reads up to {known}");
        return Err(Problem::new(
            ProblemCode::FileTooNew,
            cause,
            "Upgrade testloop. The file was left untouched.",
        ));
    }
    Ok(())
}

/// Also returns the keys that `T` has no place for.
pub fn read_json<T: DeserializeOwned>(path: &Path, name: &str) -> Result<(T, Vec<String>)> {
    let source = read_text(path, name)?;
    let refuse = |error: &serde_json::Error, key: Option<String>| {
        let cause = error.to_string();
        at_line(
            name,
            error.line(),
            key,
            cause
                .rsplit_once(" at line ")
                .map_or(&cause, |(cause, _)| cause),
        )
    };
    let mut unknown = Vec::new();
    let mut note = |key: serde_ignored::Path| unknown.push(key.to_string().replace(".?", ""));
    let mut document = serde_json::Deserializer::from_str(&source);
    let value = serde_path_to_error::deserialize(serde_ignored::Deserializer::new(
        &mut document,
        &mut note,
    ))
    .map_err(|error| refuse(error.inner(), Some(error.path().to_string())))
    .map_err(|problem| with_misspelling(problem, &unknown))?;
    document.end().map_err(|error| refuse(&error, None))?;
    Ok((value, unknown))
}

/// A field is most often missing because it is misspelt.
fn with_misspelling(problem: Problem, unknown: &[String]) -> Problem {
    let missing = problem
        .message
        .split("missing field `")
        .nth(1)
        .and_then(|rest| rest.split('`').next());
    let slip = missing.and_then(|name| {
        let mut keys = unknown
            .iter()
            .map(|key| (key, text::did_you_mean(key, [name])));
        keys.find(|(_, hint)| !hint.is_empty())
            .map(|(key, hint)| format!("It has `{key}`. {hint}"))
    });
    Problem {
        remedy: slip.unwrap_or_default() + &problem.remedy,
        ..problem
    }
}

/// A key whose value has the right type and cannot be used.
pub fn bad_key_in(file: &str, key: &str, cause: &str, remedy: &str) -> Problem {
    Problem::new(
        ProblemCode::BadConfig,
        format!("{file}: `{key}` {cause}"),
        remedy,
    )
}

fn at_line(file: &str, line: usize, key: Option<String>, cause: &str) -> Problem {
    let key = key
        .filter(|key| key != "." && key != "?")
        .map(|key| format!("`{key}`: "))
        .unwrap_or_default();
    Problem::new(
        ProblemCode::BadConfig,
        format!("{file} line {line}: {key}{}", in_plain_words(cause)),
        format!("{}Correct that line.", suggestion(cause)),
    )
}

/// serde names what it expected by Rust's types.
fn in_plain_words(cause: &str) -> String {
    let Some((lead, expected)) = cause.rsplit_once("expected ") else {
        return cause.to_owned();
    };
    let plain = match expected {
        "f64" => "a number",
        "u32" | "u64" | "usize" => "a whole number, 0 or more",
        "a sequence" => "a list",
        _ if expected.starts_with("struct ") || expected == "a map" => "keys with values",
        _ => expected,
    };
    format!("{lead}expected {plain}")
}

/// Offers the nearest name, given serde's "unknown field `a`, expected one of `b`, `c`".
fn suggestion(message: &str) -> String {
    let words = message.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-');
    let mut names = words
        .filter(|word| !word.is_empty())
        .skip(2)
        .filter(|word| !["expected", "one", "of", "or"].contains(word));
    match names.next() {
        Some(wrong) if message.starts_with("unknown") => text::did_you_mean(wrong, names),
        _ => String::new(),
    }
}
