//! Chooses the checks of a stage, and says why each was chosen. It is a pure function.

use std::collections::BTreeMap;

use super::cover;
use super::result::Stage;
use crate::model::{Problem, text};
use crate::workspace::PathIndex;
use crate::workspace::config::{Config, FILE_NAME, Layer, Risk, Unmapped};

#[derive(Debug, Default)]
pub struct Plan<'a> {
    /// Each check's name, and why it runs.
    pub chosen: BTreeMap<&'a str, String>,
    pub unmapped: Vec<String>,
    pub problems: Vec<Problem>,
}

/// `changed` is read at the premerge stage only.
pub fn plan<'a>(config: &'a Config, stage: Stage, changed: &[String]) -> Plan<'a> {
    let mut plan = Plan::default();
    for (name, check) in &config.checks {
        if [Layer::Unit, Layer::Budget].contains(&check.layer) {
            plan.chosen
                .insert(name, format!("{} checks run at every stage", check.layer));
        } else if stage >= Stage::Full {
            plan.chosen
                .insert(name, format!("the {stage} stage runs every check"));
        }
    }
    if stage == Stage::Premerge {
        plan.follow_diff(config, changed);
    }
    plan
}

impl<'a> Plan<'a> {
    fn follow_diff(&mut self, config: &'a Config, changed: &[String]) {
        let (mut lists, mut askers) = (Vec::new(), Vec::new());
        let names: Vec<_> = config.checks.keys().map(String::as_str).collect();
        let touched = self.touched(config, changed);
        for ((name, surface), files) in config.surfaces.iter().zip(touched) {
            let Some((file, count)) = files else { continue };
            let more = if count > 1 {
                format!(" and {} more", count - 1)
            } else {
                String::new()
            };
            let (is_high, cause) = (surface.risk == Risk::High, format!("{name} ({file}{more})"));
            let (known, unknown): (Vec<_>, Vec<_>) = surface
                .checks
                .iter()
                .chain(&surface.any_of)
                .partition(|it| config.checks.contains_key(*it));
            let decides = |check: &&String| {
                config
                    .checks
                    .get(*check)
                    .is_some_and(|it| !it.is_advisory())
            };
            if let Some(unknown) = unknown.first() {
                self.problems.push(unknown_check(config, name, unknown));
            } else if !known.iter().any(decides) {
                let remedy = "Give it one, or list its paths under `ignore` in [gates].";
                self.problems.push(Problem::new(
                    "surface-unchecked",
                    format!("the surface {cause} has no check that can fail"),
                    remedy,
                ));
            }
            for check in known
                .into_iter()
                .filter(|it| is_high || surface.checks.contains(it))
            {
                let reason = format!(
                    "for the {}surface {cause}",
                    if is_high { "high-risk " } else { "" }
                );
                self.chosen.entry(check).or_insert(reason);
            }
            let has_deciding = surface.any_of.iter().any(|it| decides(&it));
            let options = surface
                .any_of
                .iter()
                .filter(|it| !has_deciding || decides(it));
            let options: Vec<_> = options
                .filter_map(|it| names.binary_search(&it.as_str()).ok())
                .collect();
            lists.push(options);
            askers.push(cause);
        }
        let is_open = |list: &&Vec<usize>| {
            !list.is_empty() && list.iter().all(|it| !self.chosen.contains_key(names[*it]))
        };
        let open: Vec<_> = lists.iter().filter(is_open).cloned().collect();
        let costs: Vec<_> = config
            .checks
            .values()
            .map(|check| check.cost.unwrap_or(1.0))
            .collect();
        let holders = cover::holders(&lists);
        for check in cover::cheapest(&open, &costs) {
            let served: Vec<_> = holders[&check].iter().map(|at| &askers[*at]).collect();
            self.chosen.insert(
                names[check],
                format!("the cheapest cover of {}", text::some_of(&served, 2)),
            );
        }
        if let Some(file) = self.unmapped.first() {
            match config.gates.unmapped {
                Unmapped::Warn => {}
                Unmapped::RunAll => names.iter().for_each(|name| {
                    _ = self
                        .chosen
                        .entry(name)
                        .or_insert(format!("no surface has {file}"))
                }),
                Unmapped::Incomplete => self.problems.push(Problem::new(
                    "unmapped-files",
                    format!("no surface has {}", text::some_of(&self.unmapped, 5)),
                    "Add them to a surface, or to `ignore` in [gates].",
                )),
            }
        }
    }

    /// For each surface: its first changed file, and how many it has.
    fn touched<'f>(
        &mut self,
        config: &Config,
        changed: &'f [String],
    ) -> Vec<Option<(&'f str, usize)>> {
        let surfaces = config.surfaces.values().enumerate();
        let index = PathIndex::new(
            surfaces.flat_map(|(at, it)| it.paths.iter().map(move |path| (at, path))),
        );
        let (ignored, mut touched) = (
            PathIndex::of(&config.gates.ignore),
            vec![None; config.surfaces.len()],
        );
        for file in changed {
            let mut owners: Vec<_> = index.owners(file).collect();
            owners.sort_unstable();
            owners.dedup();
            owners
                .iter()
                .for_each(|at| touched[*at].get_or_insert((file.as_str(), 0)).1 += 1);
            // A change to the gates themselves is reviewed, not mapped.
            if owners.is_empty()
                && file != FILE_NAME
                && !file.starts_with(".testloop/")
                && !ignored.matches(file)
            {
                self.unmapped.push(file.clone());
            }
        }
        touched
    }
}

pub fn unknown_check(config: &Config, surface: &str, check: &str) -> Problem {
    let suggestion = text::did_you_mean(check, config.checks.keys().map(String::as_str));
    Problem::new(
        "unknown-check",
        format!("the surface {surface} names `{check}`, which is no check"),
        format!("{suggestion}Correct it, or add the check."),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workspace::config::{CheckConfig, SurfaceConfig};

    fn catalogue(random: &mut fastrand::Rng) -> Config {
        let (mut config, checks) = (Config::default(), random.usize(1..=8));
        for check in 0..checks {
            let layer = if random.u8(..8) == 0 {
                Layer::Unit
            } else {
                Layer::Smoke
            };
            let cost = Some(f64::from(random.u8(..10)));
            config.checks.insert(
                format!("c{check}"),
                CheckConfig {
                    layer,
                    cost,
                    ..CheckConfig::default()
                },
            );
        }
        for surface in 0..random.usize(1..=9) {
            let mut some = |one_in| -> Vec<_> {
                config
                    .checks
                    .keys()
                    .filter(|_| random.u8(..one_in) == 0)
                    .cloned()
                    .collect()
            };
            let (checks, any_of) = (some(20), some(3));
            let risk = if random.u8(..8) == 0 {
                Risk::High
            } else {
                Risk::Normal
            };
            config.surfaces.insert(
                format!("s{surface}"),
                SurfaceConfig {
                    paths: vec![format!("s{surface}/**")],
                    checks,
                    any_of,
                    risk,
                },
            );
        }
        config
    }

    #[test]
    fn the_selection_covers_each_touched_surface_at_the_least_cost() {
        let mut random = fastrand::Rng::with_seed(8);
        for _ in 0..1500 {
            let config = catalogue(&mut random);
            let touched: Vec<_> = config
                .surfaces
                .iter()
                .filter(|_| random.u8(..4) > 0)
                .collect();
            let changed: Vec<_> = touched
                .iter()
                .map(|(name, _)| format!("{name}/file"))
                .collect();
            let is_enough = |has: &dyn Fn(&String) -> bool| {
                let is_covered = |(_, it): &(_, &SurfaceConfig)| {
                    it.checks.iter().all(has)
                        && (it.any_of.iter().all(has)
                            || it.risk != Risk::High && it.any_of.iter().any(has))
                };
                touched.iter().all(is_covered)
                    && config
                        .checks
                        .iter()
                        .all(|(name, it)| it.layer != Layer::Unit || has(name))
            };
            let cost = |has: &dyn Fn(&String) -> bool| -> u32 {
                config
                    .checks
                    .iter()
                    .filter(|(name, _)| has(name))
                    .map(|(_, it)| it.cost.unwrap() as u32)
                    .sum()
            };
            let subsets = (0..1_u32 << config.checks.len()).filter_map(|bits| {
                let has = |name: &String| bits >> (name.as_bytes()[1] - b'0') & 1 == 1;
                is_enough(&has).then(|| cost(&has))
            });
            let plan = plan(&config, Stage::Premerge, &changed);
            let is_chosen = |name: &String| plan.chosen.contains_key(name.as_str());
            assert!(is_enough(&is_chosen), "{config:?} {plan:?}");
            assert_eq!(Some(cost(&is_chosen)), subsets.min(), "{config:?} {plan:?}");
            let is_bare =
                |(_, it): &&(_, &SurfaceConfig)| it.checks.is_empty() && it.any_of.is_empty();
            assert_eq!(plan.problems.len(), touched.iter().filter(is_bare).count());
        }
    }
}
