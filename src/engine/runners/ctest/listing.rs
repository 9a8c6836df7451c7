//! Asks CTest for the tests of a build.
//!
//! Its JSON describes them and leaves out their numbers, by which its output names them. Its plain
//! list has the numbers, in the same order.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use super::steps::{Halt, Steps};
use crate::base::process::{self, Observer};
use crate::base::types::{Problem, ProblemCode, RunnerId, text};
use crate::engine::runners::{strings, with_last_output};

const MAX_LISTING_BYTES: usize = 256 << 20;
const REMEDY: &str =
    "testloop needs CMake 3.20 or later. Check `command` in testloop.toml, if it is set.";

static NUMBER: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"(?m)^ +Test +#(\d+): "));

#[derive(Debug, Default)]
pub struct Test {
    pub id: RunnerId,
    pub name: String,
    pub number: usize,
    /// Empty when its program was not found.
    pub command: Vec<String>,
    /// The names of the tests that must run before it.
    pub depends: Vec<String>,
    /// Its own source line, where a discovery helper has noted one.
    pub source: Option<(PathBuf, u32)>,
    /// The outermost call that led to its `add_test`.
    pub declaration: Option<(PathBuf, u32)>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Document {
    backtrace_graph: Backtraces,
    tests: Vec<Entry>,
}

#[derive(Deserialize)]
struct Backtraces {
    files: Vec<PathBuf>,
    nodes: Vec<Call>,
}

#[derive(Deserialize)]
struct Call {
    file: usize,
    line: Option<u32>,
    parent: Option<usize>,
}

#[derive(Deserialize)]
struct Entry {
    name: String,
    #[serde(default)]
    command: Vec<String>,
    backtrace: Option<usize>,
    #[serde(default)]
    properties: Vec<Property>,
}

#[derive(Deserialize)]
struct Property {
    name: String,
    value: Value,
}

pub fn tests(steps: &Steps) -> Result<Vec<Test>, Halt> {
    let numbers = numbers(steps, &[])?;
    if numbers.is_empty() {
        return Ok(Vec::new());
    }
    let output = show(steps, &["--show-only=json-v1"])?;
    let document = parse(&output).filter(|document| document.tests.len() == numbers.len());
    let Some(Document {
        backtrace_graph,
        tests,
    }) = document
    else {
        let cause = "CTest's list of tests could not be read";
        return Err(Problem::new(ProblemCode::RunnerFailed, cause, REMEDY).into());
    };
    let mut counts = HashMap::new();
    let tests = tests.into_iter().zip(numbers).map(|(entry, number)| Test {
        id: unique_id(&entry.name, &mut counts),
        number,
        depends: serde_json::from_value(entry.property("DEPENDS")).unwrap_or_default(),
        source: entry.source(),
        declaration: backtrace_graph.outermost_call(entry.backtrace),
        name: entry.name,
        command: entry.command,
    });
    Ok(tests.collect())
}

/// The content of a file for `-I`, which counts only the tests that the command's own filters match.
pub fn places_of(steps: &Steps, chosen: &BTreeSet<usize>) -> Result<String, Halt> {
    let matched = numbers(steps, &["--fixture-exclude-any", ".*"])?;
    let places: Vec<_> = (1..)
        .zip(matched)
        .filter(|(_, number)| chosen.contains(number))
        .map(|(place, _)| format!(",{place}"))
        .collect();
    // The zeros are an empty range.
    Ok(format!("0,0,0{}\n", places.concat()))
}

fn numbers(steps: &Steps, options: &[&str]) -> Result<Vec<usize>, Halt> {
    let output = show(steps, &[&["--show-only"], options].concat())?;
    let folder = output
        .lines()
        .find_map(|line| line.strip_prefix("Test project "));
    if folder
        .and_then(|folder| Path::new(folder).canonicalize().ok())
        .as_ref()
        != Some(&steps.folder.path)
    {
        let cause = "CTest does not read the folder that was just built";
        return Err(Problem::new(ProblemCode::RunnerFailed, cause, REMEDY).into());
    }
    let found = NUMBER.captures_iter(&output);
    Ok(found.filter_map(|number| number[1].parse().ok()).collect())
}

/// The output stays out of the run's log, where it would bury that of the tests.
fn show(steps: &Steps, options: &[&str]) -> Result<String, Halt> {
    let invocation = steps.invocation;
    let log = invocation.side_file("listing");
    let mut output = Collected(Vec::new());
    let finished = process::run(
        &steps.ctest(strings(options)),
        &log,
        invocation.stop,
        &mut output,
    )?;
    let _ = std::fs::remove_file(log);
    Halt::unless_done(finished, |finished| {
        let cause = with_last_output("CTest could not list the tests", finished);
        Problem::new(
            ProblemCode::RunnerFailed,
            cause,
            "Fix what the output shows, then run again.",
        )
    })?;
    Ok(text::plain(&output.0))
}

struct Collected(Vec<u8>);

impl Observer for Collected {
    fn output(&mut self, bytes: &[u8]) {
        if self.0.len() < MAX_LISTING_BYTES {
            self.0.extend_from_slice(bytes);
        }
    }
}

/// Messages may stand before and after the document.
fn parse(output: &str) -> Option<Document> {
    let start = if output.starts_with('{') {
        0
    } else {
        output.find("\n{")?
    };
    let mut documents = serde_json::Deserializer::from_str(&output[start..]).into_iter();
    documents.next()?.ok()
}

/// Two folders may each have a test of one name.
fn unique_id(name: &str, counts: &mut HashMap<String, usize>) -> RunnerId {
    let name = name.replace(char::is_control, " ");
    let count = counts.entry(name.clone()).or_default();
    *count += 1;
    match *count {
        1 => name.as_str().into(),
        count => format!("{name} #{count}").as_str().into(),
    }
}

impl Entry {
    fn property(&self, name: &str) -> Value {
        let property = self
            .properties
            .iter()
            .find(|property| property.name == name);
        property.map_or(Value::Null, |property| property.value.clone())
    }

    fn source(&self) -> Option<(PathBuf, u32)> {
        let place = self.property("DEF_SOURCE_LINE");
        let (file, line) = place.as_str()?.rsplit_once(':')?;
        Some((file.into(), line.parse().ok()?))
    }
}

impl Backtraces {
    fn outermost_call(&self, innermost: Option<usize>) -> Option<(PathBuf, u32)> {
        let parent = |call: &&Call| self.nodes.get(call.parent?);
        let calls =
            std::iter::successors(self.nodes.get(innermost?), parent).take(self.nodes.len());
        let (file, line) = calls
            .filter_map(|call| Some((call.file, call.line?)))
            .last()?;
        Some((self.files.get(file)?.clone(), line))
    }
}
