//! What a change to testloop.toml takes away from the gates that judge it.

use crate::base::workspace::config::{
    CheckConfig, Config, GatesConfig, Layer, Risk, SurfaceConfig,
};

/// `is_in_use` says whether a glob still matches any file.
pub fn losses(before: &Config, after: &Config, is_in_use: impl Fn(&String) -> bool) -> Vec<String> {
    let mut losses = Vec::new();
    for (name, old) in &before.checks {
        let loss = match after.checks.get(name) {
            None => Some("was removed"),
            Some(new) => check_loss(old, new).or_else(|| suite_loss(before, after, old)),
        };
        if let Some(loss) = loss {
            losses.push(format!("the check {name} {loss}"));
        }
    }
    for (name, old) in &before.surfaces {
        let Some(new) = after.surfaces.get(name) else {
            losses.push(format!("the surface {name} was removed"));
            continue;
        };
        for loss in surface_losses(old, new, &is_in_use) {
            losses.push(format!("the surface {name} {loss}"));
        }
    }
    // The change that first sets up the gates loosens nothing.
    if !before.checks.is_empty() {
        losses.extend(setting_losses(&before.gates, &after.gates));
    }
    losses
}

/// The first way in which a check demands less than it did.
fn check_loss(old: &CheckConfig, new: &CheckConfig) -> Option<&'static str> {
    let runs_the_same = old.command == new.command
        && old.suite == new.suite
        && old.glob == new.glob
        && old.cwd == new.cwd
        && old.cases == new.cases;
    if !runs_the_same {
        Some("runs something else")
    } else if old.layer != new.layer && new.layer != Layer::Unit {
        Some("is in another layer")
    } else if new.is_advisory() && !old.is_advisory() {
        Some("is now advisory")
    } else if old.negative.is_some() && old.negative != new.negative {
        Some("lost its negative case")
    } else if has_larger_budget(old, new) {
        Some("has a larger budget")
    } else if drops_any(&old.require_json, &new.require_json)
        || drops_any(&old.require_text, &new.require_text)
    {
        Some("requires less")
    } else if new.min_pass_rate.unwrap_or(1.0) < old.min_pass_rate.unwrap_or(1.0) {
        Some("has a lower pass rate")
    } else if is_reused_more(old, new) {
        Some("is run again less often")
    } else {
        None
    }
}

fn is_reused_more(old: &CheckConfig, new: &CheckConfig) -> bool {
    let has_fewer_inputs =
        !new.inputs.is_empty() && (old.inputs.is_empty() || drops_any(&old.inputs, &new.inputs));
    new.allows_reuse() && (has_fewer_inputs || !old.allows_reuse())
}

fn has_larger_budget(old: &CheckConfig, new: &CheckConfig) -> bool {
    let may_grow_more = new.growth_percent > old.growth_percent
        || new.growth_bytes > old.growth_bytes
        || !new.limits_growth();
    is_raised(old.max_bytes, new.max_bytes)
        || is_raised(old.max_lines, new.max_lines)
        || (old.limits_growth() && may_grow_more)
}

fn suite_loss(before: &Config, after: &Config, check: &CheckConfig) -> Option<&'static str> {
    let name = check.suite.as_ref()?;
    let [old, new] = [before, after].map(|config| {
        let suite = config.suites.get(name);
        let launch =
            suite.map(|suite| (suite.command.clone(), suite.cwd.clone(), suite.env.clone()));
        launch.unwrap_or_default()
    });
    (old != new).then_some("runs its suite in another way")
}

fn surface_losses(
    old: &SurfaceConfig,
    new: &SurfaceConfig,
    is_in_use: impl Fn(&String) -> bool,
) -> Vec<String> {
    let mut losses = Vec::new();
    // One more alternative is one more way round the others, unless all of them run.
    let added_alternative = new.any_of.iter().find(|check| !names(old, check));
    if let Some(check) = added_alternative
        && !old.any_of.is_empty()
        && new.risk != Risk::High
    {
        losses.push(format!("now accepts `{check}`"));
    }
    let lost_check = old.checks.iter().find(|check| !new.checks.contains(check));
    let lost_alternative = old.any_of.iter().find(|check| !names(new, check));
    let lost_path = old
        .paths
        .iter()
        .find(|path| !new.paths.contains(path) && is_in_use(path));
    if let Some(lost) = lost_check.or(lost_alternative).or(lost_path) {
        losses.push(format!("lost `{lost}`"));
    }
    if new.risk < old.risk {
        losses.push("has a lower risk".to_owned());
    }
    losses
}

fn setting_losses(old: &GatesConfig, new: &GatesConfig) -> Vec<String> {
    let mut losses: Vec<_> = new
        .ignore
        .iter()
        .filter(|glob| !old.ignore.contains(glob))
        .map(|glob| format!("`{glob}` is now ignored"))
        .collect();
    if new.unmapped < old.unmapped {
        losses.push(format!("`unmapped` is now {}", new.unmapped));
    }
    if is_raised(old.release.max_time_ratio, new.release.max_time_ratio)
        || is_raised(old.release.max_cost_ratio, new.release.max_cost_ratio)
        || new.release.min_cases < old.release.min_cases
    {
        losses.push("the release limits were loosened".to_owned());
    }
    losses
}

fn names(surface: &SurfaceConfig, check: &String) -> bool {
    surface.checks.contains(check) || surface.any_of.contains(check)
}

fn drops_any(old: &[String], new: &[String]) -> bool {
    old.iter().any(|item| !new.contains(item))
}

/// Whether an upper limit went up, or away.
fn is_raised<T: PartialOrd>(old: Option<T>, new: Option<T>) -> bool {
    old.is_some_and(|old| new.is_none_or(|new| new > old))
}
