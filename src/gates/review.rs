//! What a change takes away from the gates that judge it.

use crate::workspace::config::{CheckConfig, Config, Layer, Risk};

/// `is_in_use` says whether a glob still matches any file.
pub fn losses(before: &Config, after: &Config, is_in_use: impl Fn(&String) -> bool) -> Vec<String> {
    let mut losses = Vec::new();
    for (name, old) in &before.checks {
        losses.extend(match after.checks.get(name) {
            None => Some(format!("the check {name} was removed")),
            Some(new) => loosened(old, new)
                .or(suite_changed(before, after, old))
                .map(|what| format!("the check {name} {what}")),
        });
    }
    for (name, old) in &before.surfaces {
        let Some(new) = after.surfaces.get(name) else {
            losses.push(format!("the surface {name} was removed"));
            continue;
        };
        let dropped = old.checks.iter().find(|check| !new.checks.contains(check));
        let dropped = dropped.or(old
            .any_of
            .iter()
            .find(|it| !new.any_of.contains(it) && !new.checks.contains(it)));
        let narrowed = old
            .paths
            .iter()
            .find(|path| !new.paths.contains(path) && is_in_use(path));
        let is_new = |it: &&String| !old.any_of.contains(it) && !old.checks.contains(it);
        let option = new
            .any_of
            .iter()
            .find(is_new)
            .filter(|_| !old.any_of.is_empty());
        let what = [
            option
                .filter(|_| new.risk != Risk::High)
                .map(|it| format!("now accepts `{it}`")),
            dropped.or(narrowed).map(|it| format!("lost `{it}`")),
            (new.risk < old.risk).then(|| "has a lower risk".to_owned()),
        ];
        losses.extend(
            what.into_iter()
                .flatten()
                .map(|what| format!("the surface {name} {what}")),
        );
    }
    let (old, new) = (&before.gates, &after.gates);
    let was_gated = !before.checks.is_empty();
    let ignored = new
        .ignore
        .iter()
        .filter(|glob| was_gated && !old.ignore.contains(glob));
    losses.extend(ignored.map(|glob| format!("`{glob}` is now ignored")));
    losses.extend(
        (was_gated && new.unmapped < old.unmapped)
            .then(|| format!("`unmapped` is now {}", new.unmapped)),
    );
    let (old, new) = (&old.release, &new.release);
    let is_laxer = is_raised(old.max_time_ratio, new.max_time_ratio)
        || is_raised(old.max_cost_ratio, new.max_cost_ratio)
        || new.min_cases < old.min_cases;
    losses.extend((was_gated && is_laxer).then(|| "the release limits were loosened".to_owned()));
    losses
}

fn is_raised<T: PartialOrd>(old: Option<T>, new: Option<T>) -> bool {
    old.is_some_and(|old| new.is_none_or(|new| new > old))
}

fn loosened(old: &CheckConfig, new: &CheckConfig) -> Option<&'static str> {
    let runs = |it: &CheckConfig| {
        (
            it.command.clone(),
            it.suite.clone(),
            it.glob.clone(),
            it.cwd.clone(),
            it.cases.clone(),
        )
    };
    let keeps = |old: &[String], new: &[String]| old.iter().all(|it| new.contains(it));
    let grows_more = new.growth_percent > old.growth_percent
        || new.growth_bytes > old.growth_bytes
        || !new.limits_growth();
    let changes = [
        (runs(old) != runs(new), "runs something else"),
        (
            old.layer != new.layer && new.layer != Layer::Unit,
            "is in another layer",
        ),
        (new.is_advisory() && !old.is_advisory(), "is now advisory"),
        (
            old.negative.is_some() && old.negative != new.negative,
            "lost its negative case",
        ),
        (
            is_raised(old.max_bytes, new.max_bytes)
                || is_raised(old.max_lines, new.max_lines)
                || old.limits_growth() && grows_more,
            "has a larger budget",
        ),
        (
            !keeps(&old.require_json, &new.require_json)
                || !keeps(&old.require_text, &new.require_text),
            "requires less",
        ),
        (
            new.min_pass_rate.unwrap_or(1.0) < old.min_pass_rate.unwrap_or(1.0),
            "has a lower pass rate",
        ),
    ];
    changes
        .into_iter()
        .find(|(is_so, _)| *is_so)
        .map(|(_, what)| what)
}

fn suite_changed(before: &Config, after: &Config, check: &CheckConfig) -> Option<&'static str> {
    let suite = |config: &Config| {
        config
            .suites
            .get(check.suite.as_ref()?)
            .map(|it| (it.command.clone(), it.cwd.clone()))
    };
    (suite(before).unwrap_or_default() != suite(after).unwrap_or_default())
        .then_some("runs its suite in another way")
}
