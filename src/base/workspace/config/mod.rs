//! `testloop.toml`.

mod gates;
mod suite;

use std::collections::BTreeMap;
use std::ops::RangeBounds;

pub use gates::{CheckConfig, GatesConfig, Layer, ReleaseConfig, Risk, SurfaceConfig, Unmapped};
use globset::{Glob, GlobBuilder, GlobSet};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use suite::SuiteConfig;

use super::{Workspace, bad_key_in, read_toml};
use crate::base::types::{Problem, Result, word_enum};

pub const FILE_NAME: &str = "testloop.toml";
/// The longest time-out or wait that is accepted anywhere: one day.
pub const MAX_SECONDS: u64 = 86_400;
pub const DEFAULT_TIMEOUT_SECONDS: u64 = 600;

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Whether suites are detected beside those described here. Default: yes, unless `suites` has
    /// tables and each has a `runner`.
    pub detect: Option<bool>,
    /// Test suites by name.
    pub suites: BTreeMap<String, SuiteConfig>,
    /// Globs of files that tests write and never read. They stay out of the tree hash.
    pub outputs: Vec<String>,
    /// What a change may have to pass, by name.
    pub checks: BTreeMap<String, CheckConfig>,
    /// Which files call for which checks.
    pub surfaces: BTreeMap<String, SurfaceConfig>,
    pub gates: GatesConfig,
    pub privacy: PrivacyConfig,
    pub cycle: CycleConfig,
    pub proof: ProofConfig,
    pub hooks: HooksConfig,
    pub ci: CiConfig,
    /// How a cycle measures the coverage of changed lines.
    pub coverage: Option<MeasureConfig>,
    /// How a cycle measures whether the tests catch mutants of changed lines.
    pub mutation: Option<MeasureConfig>,
    /// The model of scenarios and skill evals that name none.
    pub model: Option<ModelConfig>,
}

/// How a change is judged.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CycleConfig {
    /// With `review`, a person confirms each change of behaviour, even a declared one. Default: `declare`.
    pub behaviour_changes: Option<BehaviourChanges>,
}

/// How a judgement shows that the tests hold the change.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ProofConfig {
    /// Its budget. 0 switches it off. Default: 1.2 runs of the suites, and at least 10.
    pub seconds: Option<u64>,
    /// The least percentage of mutants that tests must catch. An untested statement counts as one that
    /// they do not. Without it, the figures only advise.
    pub threshold: Option<f64>,
}

/// What a client's hooks do.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct HooksConfig {
    /// With `false`, an agent that stops is never sent back. Default: true.
    pub stop_check: Option<bool>,
}

/// What a verdict means for a job in GitHub Actions or GitLab CI. It is read from the base.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CiConfig {
    /// With `pass`, the verdict `needs_review` is reported and exits with 0. Default: `fail`.
    pub needs_review: Option<JobOutcome>,
}

word_enum!(JobOutcome { Fail = "fail", Pass = "pass" });

word_enum!(BehaviourChanges { Declare = "declare", Review = "review" });

word_enum!(Provider {
    /// Any server with OpenAI's chat completions API.
    OpenAi = "openai",
    Anthropic = "anthropic",
});

/// Either `provider` and `name`, or `command`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ModelConfig {
    pub provider: Option<Provider>,
    pub name: Option<String>,
    /// Default: OPENAI_BASE_URL or ANTHROPIC_BASE_URL, else the provider's own.
    pub base_url: Option<String>,
    /// The variable that holds the key. Default: OPENAI_API_KEY or ANTHROPIC_API_KEY, and with `base_url` none.
    pub api_key_env: Option<String>,
    /// A program that reads a prompt on stdin and prints the answer, such as `claude -p`.
    pub command: Option<Vec<String>>,
    /// For `command`: variables to pass on that are otherwise withheld.
    pub pass_env: Vec<String>,
    /// For one call. Default 120.
    pub timeout_seconds: Option<u64>,
    /// Default 3.
    pub max_retries: Option<u32>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MeasureConfig {
    /// The program and its arguments. A word that is `{diff}` becomes a file with the cycle's diff.
    pub command: Vec<String>,
    /// The file that it writes, from `cwd`.
    pub report: String,
    /// The folder to run in, from the project root.
    pub cwd: Option<String>,
    /// The least percentage that is green. Without it, the figure only advises.
    pub threshold: Option<f64>,
    /// Default 600.
    pub timeout_seconds: Option<u64>,
}

/// The project's own additions to the privacy screen of testing sessions.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PrivacyConfig {
    /// Regular expressions of further text to refuse.
    pub patterns: Vec<String>,
    /// Regular expressions of text that no rule applies to.
    pub exceptions: Vec<String>,
}

impl Config {
    /// The settings that hold. In CI those may be the base's.
    pub fn load(workspace: &Workspace) -> Result<Self> {
        match &workspace.settings {
            Some(settings) => Ok(Self::clone(settings)),
            None => Self::of_file(workspace),
        }
    }

    /// What the working tree's file says.
    pub fn of_file(workspace: &Workspace) -> Result<Self> {
        let path = workspace.root().join(FILE_NAME);
        let config: Self = if path.exists() {
            read_toml(&path, FILE_NAME)?
        } else {
            Self::default()
        };
        config.validate(workspace).map(|()| config)
    }

    pub fn validate(&self, workspace: &Workspace) -> Result<()> {
        self.output_globs()?;
        for (name, suite) in &self.suites {
            if suite.is_adjustment() && !self.detects_suites() {
                return Err(bad_key(
                    &format!("suites.{name}"),
                    "has no `runner`, and `detect = false` leaves no suite for it to adjust",
                    "Add `runner`, or remove `detect`.",
                ));
            }
            suite.validate(name, workspace)?;
        }
        for (name, measure) in [("coverage", &self.coverage), ("mutation", &self.mutation)] {
            measure
                .iter()
                .try_for_each(|measure| measure.validate(name, workspace))?;
        }
        self.proof.validate()?;
        gates::validate(self)
    }

    pub fn detects_suites(&self) -> bool {
        let adjusts_one = self.suites.values().any(SuiteConfig::is_adjustment);
        self.detect.unwrap_or(self.suites.is_empty() || adjusts_one)
    }

    pub fn output_globs(&self) -> Result<GlobSet> {
        glob_set("outputs", &self.outputs)
    }
}

impl MeasureConfig {
    fn validate(&self, name: &str, workspace: &Workspace) -> Result<()> {
        let key = |key: &str| format!("{name}.{key}");
        check_command(&key("command"), &self.command)?;
        check_folder(&key("cwd"), self.cwd.as_deref(), workspace)?;
        check_percentage(&key("threshold"), self.threshold)?;
        check_seconds(&key("timeout_seconds"), self.timeout_seconds)
    }
}

impl ProofConfig {
    fn validate(self) -> Result<()> {
        let remedy = format!("Give 0 to {MAX_SECONDS}.");
        check_range("proof.seconds", self.seconds, 0..=MAX_SECONDS, &remedy)?;
        check_percentage("proof.threshold", self.threshold)
    }
}

fn check_percentage(key: &str, percent: Option<f64>) -> Result<()> {
    check_range(key, percent, 0.0..=100.0, "Give a percentage, 0 to 100.")
}

fn check_command(key: &str, argv: &[String]) -> Result<()> {
    if argv.first().is_none_or(String::is_empty) {
        let remedy = "Give the program and its arguments, as in [\"make\", \"test\"].";
        return Err(bad_key(key, "names no program", remedy));
    }
    Ok(())
}

fn check_folder(key: &str, cwd: Option<&str>, workspace: &Workspace) -> Result<()> {
    let Some(cwd) = cwd else { return Ok(()) };
    if !workspace
        .confine("cwd", cwd)
        .is_ok_and(|folder| workspace.root().join(folder).is_dir())
    {
        let cause = format!("names `{cwd}`, which is not a folder in the project");
        return Err(bad_key(
            key,
            &cause,
            "Give a folder, relative to the project root.",
        ));
    }
    Ok(())
}

fn check_seconds(key: &str, seconds: Option<u64>) -> Result<()> {
    check_range(
        key,
        seconds,
        1..=MAX_SECONDS,
        &format!("Give 1 to {MAX_SECONDS}."),
    )
}

fn check_range<T: PartialOrd>(
    key: &str,
    value: Option<T>,
    range: impl RangeBounds<T>,
    remedy: &str,
) -> Result<()> {
    match value {
        Some(value) if !range.contains(&value) => Err(bad_key(key, "is out of range", remedy)),
        _ => Ok(()),
    }
}

pub fn bad_key(key: &str, cause: &str, remedy: &str) -> Problem {
    bad_key_in(FILE_NAME, key, cause, remedy)
}

/// `*` stays within a folder, and `**` crosses folders.
pub fn glob(key: &str, pattern: &str) -> Result<Glob> {
    let glob = GlobBuilder::new(pattern.trim_start_matches("./"))
        .literal_separator(true)
        .build();
    glob.map_err(|error| bad_glob(key, &error))
}

pub fn glob_set(key: &str, patterns: &[String]) -> Result<GlobSet> {
    let globs = patterns
        .iter()
        .map(|pattern| glob(key, pattern))
        .collect::<Result<Vec<_>>>()?;
    GlobSet::new(globs).map_err(|error| bad_glob(key, &error))
}

fn bad_glob(key: &str, error: &globset::Error) -> Problem {
    bad_key(
        key,
        &format!("is not a valid glob: {error}"),
        "Correct the pattern.",
    )
}
