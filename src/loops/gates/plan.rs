//! Chooses the checks of a stage, and says why each was chosen. It reads no file.
//!
//! Unit and budget checks run at every stage, and all checks from the full stage on. The premerge
//! stage follows the diff. Each surface that has a changed file gets all of its `checks`, and one
//! of its `any_of`, or all of those when its risk is high. The `any_of` lists that no chosen check
//! serves yet are covered together, at the least cost.

use std::collections::{BTreeMap, BTreeSet};

use super::result::Stage;
use super::set_cover;
use crate::base::types::{Problem, ProblemCode, ProjectPath, text};
use crate::base::workspace::PathIndex;
use crate::base::workspace::config::{Config, FILE_NAME, Layer, Risk, SurfaceConfig, Unmapped};

const DEFAULT_COST: f64 = 1.0;

#[derive(Debug, Default)]
pub struct Plan<'a> {
    /// Each check's name, and why it runs.
    pub chosen: BTreeMap<&'a str, String>,
    pub unmapped: Vec<ProjectPath>,
    pub problems: Vec<Problem>,
}

/// A surface that has changed files.
struct TouchedSurface<'a> {
    name: &'a str,
    config: &'a SurfaceConfig,
    /// Its name and its changed files, for a reason.
    label: String,
}

/// `changed` is read at the premerge stage only.
pub fn plan<'a>(config: &'a Config, stage: Stage, changed: &[ProjectPath]) -> Plan<'a> {
    let mut plan = Plan::default();
    for (name, check) in &config.checks {
        if runs_at_every_stage(check.layer) {
            plan.choose(name, format!("{} checks run at every stage", check.layer));
        } else if stage >= Stage::Full {
            plan.choose(name, format!("the {stage} stage runs every check"));
        }
    }
    if stage == Stage::Premerge {
        let touched = plan.map_to_surfaces(config, changed);
        for surface in &touched {
            plan.choose_required(config, surface);
        }
        plan.choose_cheapest_cover(config, &touched);
        plan.apply_unmapped_policy(config);
    }
    plan
}

impl<'a> Plan<'a> {
    /// A check keeps its first reason.
    fn choose(&mut self, check: &'a str, reason: String) {
        self.chosen.entry(check).or_insert(reason);
    }

    /// Returns the surfaces that have a changed file, and notes the files that none has.
    fn map_to_surfaces(
        &mut self,
        config: &'a Config,
        changed: &[ProjectPath],
    ) -> Vec<TouchedSurface<'a>> {
        let surfaces = config.surfaces.values().enumerate();
        let index =
            PathIndex::new(surfaces.flat_map(|(number, surface)| {
                surface.paths.iter().map(move |glob| (number, glob))
            }));
        let ignored = PathIndex::of(&config.gates.ignore);
        let mut files_by_surface = vec![Vec::new(); config.surfaces.len()];
        for file in changed {
            let owners: BTreeSet<_> = index.owners(file).collect();
            // A change to the gates themselves is reviewed, not mapped.
            let is_testloop_file = *file == FILE_NAME || file.below(".testloop").is_some();
            if owners.is_empty() && !is_testloop_file && !ignored.matches(file) {
                self.unmapped.push(file.clone());
            }
            for owner in owners {
                files_by_surface[owner].push(file);
            }
        }
        let mut touched = Vec::new();
        for ((name, config), files) in config.surfaces.iter().zip(files_by_surface) {
            let label = match files[..] {
                [] => continue,
                [file] => format!("{name} ({file})"),
                [file, ..] => format!("{name} ({file} and {} more)", files.len() - 1),
            };
            touched.push(TouchedSurface {
                name,
                config,
                label,
            });
        }
        touched
    }

    fn choose_required(&mut self, config: &Config, surface: &TouchedSurface<'a>) {
        let label = &surface.label;
        let named = surface.config.checks.iter().chain(&surface.config.any_of);
        let (known, unknown): (Vec<_>, Vec<_>) =
            named.partition(|check| config.checks.contains_key(*check));
        if let Some(check) = unknown.first() {
            let problem = unknown_check(config, surface.name, check);
            self.problems.push(problem);
        } else if !known.iter().any(|check| can_fail(config, check)) {
            self.problems.push(Problem::new(
                ProblemCode::SurfaceUnchecked,
                format!("the surface {label} has no check that can fail"),
                "Give it one, or list its paths under `ignore` in [gates].",
            ));
        }
        let risk = risk_in_words(surface.config);
        for check in known {
            if surface.config.risk == Risk::High || surface.config.checks.contains(check) {
                self.choose(check, format!("for the {risk}surface {label}"));
            }
        }
    }

    fn choose_cheapest_cover(&mut self, config: &'a Config, touched: &[TouchedSurface]) {
        let names: Vec<_> = config.checks.keys().map(String::as_str).collect();
        let costs: Vec<_> = config
            .checks
            .values()
            .map(|check| check.cost.unwrap_or(DEFAULT_COST))
            .collect();
        let lists: Vec<_> = touched
            .iter()
            .map(|surface| alternatives(config, surface.config, &names))
            .collect();
        let open_lists: Vec<_> = lists
            .iter()
            .filter(|list| !list.is_empty())
            .filter(|list| {
                !list
                    .iter()
                    .any(|&check| self.chosen.contains_key(names[check]))
            })
            .cloned()
            .collect();
        let lists_by_check = set_cover::lists_by_check(&lists);
        for check in set_cover::cheapest(&open_lists, &costs) {
            let served: Vec<_> = lists_by_check[&check]
                .iter()
                .map(|&list| &touched[list].label)
                .collect();
            let reason = format!("the cheapest cover of {}", text::some_of(&served, 2));
            self.choose(names[check], reason);
        }
    }

    fn apply_unmapped_policy(&mut self, config: &'a Config) {
        let Some(file) = self.unmapped.first().cloned() else {
            return;
        };
        match config.gates.unmapped {
            Unmapped::Warn => {}
            Unmapped::RunAll => {
                for name in config.checks.keys() {
                    self.choose(name, format!("no surface has {file}"));
                }
            }
            Unmapped::Incomplete => self.problems.push(Problem::new(
                ProblemCode::UnmappedFiles,
                format!("no surface has {}", text::some_of(&self.unmapped, 5)),
                "Add them to a surface, or to `ignore` in [gates].",
            )),
        }
    }
}

/// A surface's `any_of`, as indexes into the sorted `names`. An advisory check counts only where
/// the list has no other kind.
fn alternatives(config: &Config, surface: &SurfaceConfig, names: &[&str]) -> Vec<usize> {
    let any_can_fail = surface.any_of.iter().any(|check| can_fail(config, check));
    surface
        .any_of
        .iter()
        .filter(|check| !any_can_fail || can_fail(config, check))
        .filter_map(|check| names.binary_search(&check.as_str()).ok())
        .collect()
}

pub fn runs_at_every_stage(layer: Layer) -> bool {
    matches!(layer, Layer::Unit | Layer::Budget)
}

/// Whether `name` is a check that can fail the gates.
pub fn can_fail(config: &Config, name: &str) -> bool {
    config
        .checks
        .get(name)
        .is_some_and(|check| !check.is_advisory())
}

/// What goes before the word "surface".
pub fn risk_in_words(surface: &SurfaceConfig) -> &'static str {
    match surface.risk {
        Risk::High => "high-risk ",
        Risk::Low | Risk::Normal => "",
    }
}

pub fn unknown_check(config: &Config, surface: &str, check: &str) -> Problem {
    let suggestion = text::did_you_mean(check, config.checks.keys().map(String::as_str));
    Problem::new(
        ProblemCode::UnknownCheck,
        format!("the surface {surface} names `{check}`, which is no check"),
        format!("{suggestion}Correct it, or add the check."),
    )
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::base::workspace::config::CheckConfig;

    fn random_config(random: &mut Rng) -> Config {
        let mut config = Config::default();
        for number in 0..random.usize(1..=8) {
            let layer = if random.u8(..8) == 0 {
                Layer::Unit
            } else {
                Layer::Smoke
            };
            let check = CheckConfig {
                layer,
                cost: Some(f64::from(random.u8(..10))),
                ..CheckConfig::default()
            };
            config.checks.insert(format!("c{number}"), check);
        }
        for number in 0..random.usize(1..=9) {
            let surface = SurfaceConfig {
                paths: vec![format!("s{number}/**")],
                checks: random_checks(&config, random, 20),
                any_of: random_checks(&config, random, 3),
                risk: if random.u8(..8) == 0 {
                    Risk::High
                } else {
                    Risk::Normal
                },
            };
            config.surfaces.insert(format!("s{number}"), surface);
        }
        config
    }

    fn random_checks(config: &Config, random: &mut Rng, one_in: u8) -> Vec<String> {
        let names = config.checks.keys().cloned();
        names.filter(|_| random.u8(..one_in) == 0).collect()
    }

    fn every_subset(config: &Config) -> Vec<Vec<&str>> {
        let mut subsets = vec![Vec::new()];
        for name in config.checks.keys() {
            for mut subset in subsets.clone() {
                subset.push(name.as_str());
                subsets.push(subset);
            }
        }
        subsets
    }

    fn is_enough(config: &Config, touched: &[&SurfaceConfig], chosen: &[&str]) -> bool {
        let has = |name: &String| chosen.contains(&name.as_str());
        let covers_surfaces = touched.iter().all(|surface| {
            let has_all = surface.any_of.iter().all(has);
            let one_will_do = surface.risk != Risk::High && surface.any_of.iter().any(has);
            surface.checks.iter().all(has) && (has_all || one_will_do)
        });
        let mut checks = config.checks.iter();
        covers_surfaces && checks.all(|(name, check)| check.layer != Layer::Unit || has(name))
    }

    fn cost(config: &Config, chosen: &[&str]) -> u32 {
        let costs = chosen.iter().map(|name| config.checks[*name].cost.unwrap());
        costs.sum::<f64>() as u32
    }

    #[test]
    fn the_selection_covers_each_touched_surface_at_the_least_cost() {
        let mut random = Rng::with_seed(8);
        for _ in 0..1500 {
            let config = random_config(&mut random);
            let mut touched = Vec::new();
            let mut changed = Vec::new();
            for (name, surface) in &config.surfaces {
                if random.u8(..4) > 0 {
                    touched.push(surface);
                    changed.push(format!("{name}/file").into());
                }
            }
            let least_cost = every_subset(&config)
                .iter()
                .filter(|subset| is_enough(&config, &touched, subset))
                .map(|subset| cost(&config, subset))
                .min();
            let without_checks = touched
                .iter()
                .filter(|surface| surface.checks.is_empty() && surface.any_of.is_empty());

            let plan = plan(&config, Stage::Premerge, &changed);
            let chosen: Vec<_> = plan.chosen.keys().copied().collect();
            assert!(is_enough(&config, &touched, &chosen), "{config:?} {plan:?}");
            assert_eq!(
                Some(cost(&config, &chosen)),
                least_cost,
                "{config:?} {plan:?}"
            );
            assert_eq!(plan.problems.len(), without_checks.count());
        }
    }
}
