//! The gates' part of `testloop.toml`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Config, bad_key, check_command, check_range, check_seconds, glob};
use crate::base::types::{Result, word_enum};

const ABOVE_ZERO: f64 = f64::MIN_POSITIVE;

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
    /// Default: the first of origin/HEAD, origin/main, origin/master, main and master. In CI, the base of the event comes first.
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
    /// Globs of the only files that it depends on. Its pass is reused until one changes. Default: all.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub inputs: Vec<String>,
    /// False makes it run each time, as it must if it depends on a service or on the date.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reuse: Option<bool>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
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

    /// A model's answers vary, so such a check always runs.
    pub fn allows_reuse(&self) -> bool {
        self.reuse != Some(false) && self.layer != Layer::Model
    }

    /// Without the keys that only say when and how fast it runs.
    pub fn demands(&self) -> Self {
        Self {
            cost: None,
            tags: Vec::new(),
            serial: false,
            timeout_seconds: None,
            inputs: Vec::new(),
            reuse: None,
            ..self.clone()
        }
    }

    pub fn limits_growth(&self) -> bool {
        self.growth_percent.is_some() || self.growth_bytes.is_some()
    }

    fn validate(&self, name: &str) -> Result<()> {
        let table = format!("checks.{name}");
        if name.is_empty() || name.contains([':', '\n']) {
            return Err(bad_key(&table, "is not a valid name", "Leave out colons."));
        }
        self.check_combination(&table)?;
        self.check_values(&table)
    }

    /// Keys that need each other, or need a certain layer.
    fn check_combination(&self, table: &str) -> Result<()> {
        let has_budget = self.max_bytes.or(self.max_lines).is_some()
            || self.limits_growth()
            || !self.require_json.is_empty()
            || !self.require_text.is_empty();
        let has_model_keys =
            self.repeats.is_some() || self.min_pass_rate.is_some() || !self.needs_env.is_empty();
        let takes_a_suite = [Layer::Unit, Layer::Smoke, Layer::Release].contains(&self.layer);
        let names_a_file = self
            .command
            .iter()
            .flatten()
            .any(|word| word.contains("{file}"));
        let (cause, remedy) = if self.command.is_some() == self.suite.is_some() {
            ("needs `command` or `suite`", "Give one of the two.")
        } else if self.suite.is_some() && !takes_a_suite {
            return Err(bad_key(
                &format!("{table}.suite"),
                "does not go with this layer",
                "Give a `command`.",
            ));
        } else if self.suite.is_some() && !self.inputs.is_empty() {
            (
                "has `inputs`, and a suite depends on every file",
                "Remove `inputs`, or give a `command`.",
            )
        } else if self.glob.is_some() != names_a_file {
            (
                "needs both `glob` and `{file}` in its command, or neither",
                "Add the other.",
            )
        } else if has_budget != (self.layer == Layer::Budget) {
            (
                "needs both the budget layer and a limit, or neither",
                "Limits are max_bytes, max_lines, require_json, require_text and growth_percent.",
            )
        } else if self.cases.is_some() != (self.layer == Layer::Replay) {
            (
                "needs both the replay layer and `cases`, or neither",
                "Add the other.",
            )
        } else if has_model_keys && self.layer != Layer::Model {
            (
                "has keys of the model layer",
                "Remove needs_env, repeats and min_pass_rate.",
            )
        } else {
            return Ok(());
        };
        Err(bad_key(table, cause, remedy))
    }

    fn check_values(&self, table: &str) -> Result<()> {
        let key = |key: &str| format!("{table}.{key}");
        if self
            .require_json
            .iter()
            .any(|pointer| !pointer.starts_with('/'))
        {
            return Err(bad_key(
                &key("require_json"),
                "holds what is no JSON pointer",
                "Start each with `/`.",
            ));
        }
        check_range(&key("repeats"), self.repeats, 1..=100, "Give 1 to 100.")?;
        check_range(
            &key("min_pass_rate"),
            self.min_pass_rate,
            ABOVE_ZERO..=1.0,
            "Give more than 0, up to 1.",
        )?;
        check_range(&key("cost"), self.cost, 0.0..=1e9, "Give 0 or more.")?;
        check_range(
            &key("growth_percent"),
            self.growth_percent,
            0.0..=1e6,
            "Give 0 or more.",
        )?;
        if let Some(argv) = &self.command {
            check_command(&key("command"), argv)?;
        }
        if let Some(argv) = &self.negative {
            check_command(&key("negative"), argv)?;
        }
        check_globs(&key("glob"), self.glob.as_slice())?;
        check_globs(&key("files"), &self.files)?;
        check_globs(&key("inputs"), &self.inputs)?;
        check_seconds(&key("timeout_seconds"), self.timeout_seconds)
    }
}

pub(super) fn validate(config: &Config) -> Result<()> {
    for (name, check) in &config.checks {
        check.validate(name)?;
    }
    for (name, surface) in &config.surfaces {
        check_globs(&format!("surfaces.{name}.paths"), &surface.paths)?;
    }
    check_globs("gates.ignore", &config.gates.ignore)?;
    check_range("gates.jobs", config.gates.jobs, 1..=256, "Give 1 to 256.")?;
    let release = &config.gates.release;
    check_range(
        "gates.release.repeats",
        Some(release.repeats),
        2..=100,
        "Give 2 to 100.",
    )?;
    check_range(
        "gates.release.min_cases",
        Some(release.min_cases),
        1..,
        "Give 1 or more.",
    )?;
    check_range(
        "gates.release.max_time_ratio",
        release.max_time_ratio,
        ABOVE_ZERO..,
        "Give more than 0.",
    )?;
    check_range(
        "gates.release.max_cost_ratio",
        release.max_cost_ratio,
        ABOVE_ZERO..,
        "Give more than 0.",
    )
}

fn check_globs(key: &str, patterns: &[String]) -> Result<()> {
    for pattern in patterns {
        glob(key, pattern)?;
    }
    Ok(())
}
