//! The gates' part of `testloop.toml`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Config, bad_key, check_command, check_seconds, glob};
use crate::model::{Result, word_enum};

word_enum!(
    /// In the order in which they run.
    #[derive(Default)]
    Layer {
        #[default]
        Unit = "unit",
        Smoke = "smoke",
        Budget = "budget",
        Replay = "replay",
        Model = "model",
        Release = "release",
    }
);

word_enum!(#[derive(Default)] Risk { Low = "low", #[default] Normal = "normal", High = "high" });

word_enum!(
    /// From the most lenient.
    #[derive(Default)]
    Unmapped {
        Warn = "warn",
        RunAll = "run_all",
        #[default]
        Incomplete = "incomplete",
    }
);

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GatesConfig {
    /// Default: the first of origin/HEAD, origin/main, origin/master, main and master.
    pub base: Option<String>,
    /// Smokes at once. Default: the number of cores.
    pub jobs: Option<usize>,
    /// Globs of files that need no surface.
    pub ignore: Vec<String>,
    /// What a changed file that no surface has leads to.
    pub unmapped: Unmapped,
    pub release: ReleaseConfig,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ReleaseConfig {
    /// Trials of each check on each side. At least 2.
    pub repeats: u32,
    /// With fewer paired cases, the verdict is incomplete.
    pub min_cases: usize,
    /// The most that the candidate's time may be, over the base's.
    pub max_time_ratio: Option<f64>,
    /// The same for the cost that checks write to the file named in TESTLOOP_COST.
    pub max_cost_ratio: Option<f64>,
}

impl Default for ReleaseConfig {
    fn default() -> Self {
        Self {
            repeats: 3,
            min_cases: 2,
            max_time_ratio: None,
            max_cost_ratio: None,
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CheckConfig {
    pub layer: Layer,
    /// It passes by exiting with 0.
    pub command: Option<Vec<String>>,
    /// In place of `command`: a test suite, configured or detected.
    pub suite: Option<String>,
    /// Makes one check for each file that it matches. `{file}` in a command is that file.
    pub glob: Option<String>,
    /// The folder to run in, from the project root.
    pub cwd: Option<String>,
    /// Default 600.
    pub timeout_seconds: Option<u64>,
    /// Variables to pass on that are otherwise withheld.
    pub pass_env: Vec<String>,
    /// In any unit. It decides between the checks of an `any_of`. Default 1.
    pub cost: Option<f64>,
    pub tags: Vec<String>,
    /// smoke: it runs alone.
    pub serial: bool,
    /// A command that must fail, which proves that the check can.
    pub negative: Option<Vec<String>>,
    /// budget: ceilings on standard output.
    pub max_bytes: Option<usize>,
    pub max_lines: Option<usize>,
    /// budget: JSON pointers that the output must have.
    pub require_json: Vec<String>,
    /// budget: text that the output must have.
    pub require_text: Vec<String>,
    /// budget: the output may outgrow its committed baseline by the larger of these two.
    pub growth_percent: Option<f64>,
    pub growth_bytes: Option<usize>,
    /// replay: a JSON file of cases, from the project root.
    pub cases: Option<String>,
    /// model: variables without which it does not run. They are passed on.
    pub needs_env: Vec<String>,
    /// model: default 3.
    pub repeats: Option<u32>,
    /// model: the share of repeats that must pass. Default 1.
    pub min_pass_rate: Option<f64>,
    /// Its result is shown, and decides nothing. Default: true for a model check.
    pub advisory: Option<bool>,
    /// Globs of the check's own files, which must be the same on both sides of a release.
    pub files: Vec<String>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SurfaceConfig {
    /// Globs, files or folders.
    pub paths: Vec<String>,
    /// All of these run when one of its files changes.
    pub checks: Vec<String>,
    /// One of these runs, or all for a high risk.
    pub any_of: Vec<String>,
    pub risk: Risk,
}

impl CheckConfig {
    pub fn is_advisory(&self) -> bool {
        self.advisory.unwrap_or(self.layer == Layer::Model)
    }

    pub fn limits_growth(&self) -> bool {
        self.growth_percent.is_some() || self.growth_bytes.is_some()
    }

    fn validate(&self, name: &str) -> Result<()> {
        let key = |key: &str| format!("checks.{name}{key}");
        let has_budget = self.max_bytes.or(self.max_lines).is_some()
            || self.limits_growth()
            || !self.require_json.is_empty()
            || !self.require_text.is_empty();
        let is_model =
            self.repeats.is_some() || self.min_pass_rate.is_some() || !self.needs_env.is_empty();
        let is_plain = [Layer::Unit, Layer::Smoke, Layer::Release].contains(&self.layer);
        let names_a_file = self
            .command
            .iter()
            .flatten()
            .any(|word| word.contains("{file}"));
        let is_within =
            |value: Option<f64>, most| value.is_none_or(|it| (0.0..=most).contains(&it));
        let faults = [
            (
                name.is_empty() || name.contains([':', '\n']),
                "",
                "is not a valid name",
                "Leave out colons.",
            ),
            (
                self.command.is_some() == self.suite.is_some(),
                "",
                "needs `command` or `suite`",
                "Give one of the two.",
            ),
            (
                self.suite.is_some() && !is_plain,
                ".suite",
                "does not go with this layer",
                "Give a `command`.",
            ),
            (
                self.glob.is_some() != names_a_file,
                "",
                "needs both `glob` and `{file}` in its command, or neither",
                "Add the other.",
            ),
            (
                has_budget != (self.layer == Layer::Budget),
                "",
                "needs both the budget layer and a limit, or neither",
                "Limits are max_bytes, max_lines, require_json, require_text and growth_percent.",
            ),
            (
                self.cases.is_some() != (self.layer == Layer::Replay),
                "",
                "needs both the replay layer and `cases`, or neither",
                "Add the other.",
            ),
            (
                is_model && self.layer != Layer::Model,
                "",
                "has keys of the model layer",
                "Remove needs_env, repeats and min_pass_rate.",
            ),
            (
                self.require_json.iter().any(|it| !it.starts_with('/')),
                ".require_json",
                "holds what is no JSON pointer",
                "Start each with `/`.",
            ),
            (
                self.repeats.is_some_and(|it| !(1..=100).contains(&it)),
                ".repeats",
                "is out of range",
                "Give 1 to 100.",
            ),
            (
                !is_within(self.min_pass_rate, 1.0) || self.min_pass_rate == Some(0.0),
                ".min_pass_rate",
                "is out of range",
                "Give more than 0, up to 1.",
            ),
            (
                !is_within(self.cost, 1e9),
                ".cost",
                "is out of range",
                "Give 0 or more.",
            ),
            (
                !is_within(self.growth_percent, 1e6),
                ".growth_percent",
                "is out of range",
                "Give 0 or more.",
            ),
        ];
        if let Some((_, part, cause, remedy)) = faults.iter().find(|(is_fault, ..)| *is_fault) {
            return Err(bad_key(&key(part), cause, remedy));
        }
        self.command
            .iter()
            .try_for_each(|argv| check_command(&key(".command"), argv))?;
        self.negative
            .iter()
            .try_for_each(|argv| check_command(&key(".negative"), argv))?;
        self.glob
            .iter()
            .try_for_each(|it| glob(&key(".glob"), it).map(drop))?;
        self.files
            .iter()
            .try_for_each(|it| glob(&key(".files"), it).map(drop))?;
        check_seconds(&key(".timeout_seconds"), self.timeout_seconds)
    }
}

pub(super) fn validate(config: &Config) -> Result<()> {
    config
        .checks
        .iter()
        .try_for_each(|(name, check)| check.validate(name))?;
    for (name, surface) in &config.surfaces {
        surface
            .paths
            .iter()
            .try_for_each(|it| glob(&format!("surfaces.{name}.paths"), it).map(drop))?;
    }
    config
        .gates
        .ignore
        .iter()
        .try_for_each(|it| glob("gates.ignore", it).map(drop))?;
    let release = &config.gates.release;
    let is_a_ratio = |ratio: Option<f64>| ratio.is_none_or(|it| it > 0.0);
    let faults = [
        (
            config.gates.jobs.is_some_and(|it| !(1..=256).contains(&it)),
            "jobs",
            "Give 1 to 256.",
        ),
        (
            !(2..=100).contains(&release.repeats),
            "release.repeats",
            "Give 2 to 100.",
        ),
        (
            release.min_cases == 0,
            "release.min_cases",
            "Give 1 or more.",
        ),
        (
            !is_a_ratio(release.max_time_ratio),
            "release.max_time_ratio",
            "Give more than 0.",
        ),
        (
            !is_a_ratio(release.max_cost_ratio),
            "release.max_cost_ratio",
            "Give more than 0.",
        ),
    ];
    let fault = faults.iter().find(|(is_fault, ..)| *is_fault);
    fault.map_or(Ok(()), |(_, key, remedy)| {
        Err(bad_key(&format!("gates.{key}"), "is out of range", remedy))
    })
}
