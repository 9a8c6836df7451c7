//! Gives a red case its class. It is a real defect until the evidence shows otherwise.
//!
//! The first rule that matches decides. A probe that saw this very failure comes first. Next, a case
//! that flipped (it failed, and passed on a rerun) is a flake only if it also passes in the original
//! order, and either has flipped in the same way before, here or in CI, or fails on a known source of
//! chance. A case that failed every time is checked for a cause outside the code: see `external_causes`.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Drift, RedCase, ReportedFlip, external_causes, signature};
use crate::base::types::{CaseId, Failure, FailureKind, Outcome, text, word_enum};

/// The kinds of probe, in the order in which evidence lists them.
const PROBES: &[&str] = &["order", "base", "stress"];

word_enum!(Class {
    RealDefect = "real_defect",
    Flake = "flake",
    TestBug = "test_bug",
    Infra = "infra",
    StaleDep = "stale_dep",
    ConfigDrift = "config_drift",
});

word_enum!(
    /// Where the work goes next.
    Route {
        FixCode = "fix_code",
        Quarantine = "quarantine",
        FixTest = "fix_test",
        FixEnvironment = "fix_environment",
        UpdateDependencies = "update_dependencies",
        FixConfig = "fix_config",
    }
);

impl Class {
    fn route(self) -> Route {
        match self {
            Self::RealDefect => Route::FixCode,
            Self::Flake => Route::Quarantine,
            Self::TestBug => Route::FixTest,
            Self::Infra => Route::FixEnvironment,
            Self::StaleDep => Route::UpdateDependencies,
            Self::ConfigDrift => Route::FixConfig,
        }
    }
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Classified {
    pub id: CaseId,
    pub class: Class,
    /// The rule that decided, such as `assertion`, `order_dependent` or `missing_module`.
    pub cause: &'static str,
    pub route: Route,
    pub evidence: Vec<String>,
    /// Where it failed, or else what was raised: the first line of evidence without its values.
    #[serde(skip)]
    pub origin: String,
}

/// What is known beyond the case's own trials.
pub struct Context<'a> {
    /// The same case in earlier runs, newest first, by run id.
    pub earlier: &'a [(String, RedCase)],
    /// The commits on which imported reports show it flipping.
    pub reported: &'a [&'a ReportedFlip],
    /// What has changed since it last passed.
    pub drift: Option<&'a Drift>,
    /// What probes of it have found, newest first.
    pub probes: &'a [&'a Probed],
    pub project: &'a dyn Project,
    /// It passed before the latest edits, and uses nothing that those changed.
    pub is_unreached: bool,
}

/// Questions about the project's files.
pub trait Project {
    /// Whether a module or package is the project's own, or a misspelling of one.
    fn owns(&self, package: &str) -> bool;
    fn mentions(&self, word: &str) -> bool;
    /// Whether the code reads this variable, and the run did not have it.
    fn reads_unset_variable(&self, name: &str) -> bool;
    /// Whether the code also has a name that this one could be a misspelling of.
    fn has_a_name_like(&self, name: &str) -> bool;
    /// A package in the wrong version that the file names; with `or_any`, that any source file does.
    fn mismatch_used_by(&self, file: &str, or_any: bool) -> Option<String>;
    fn lines_up_to(&self, file: &str, line: u32) -> Vec<String>;
}

/// A finding of diagnose_failure.
pub struct Probed {
    pub probe: &'static str,
    pub finding: String,
    /// Of the failure that the probe saw.
    pub signature: Option<String>,
    pub has_polluter: bool,
    /// It both passed and failed with no other test around.
    pub flips_alone: bool,
}

/// What a rule makes of a failure.
pub(super) struct RuleMatch {
    class: Class,
    /// The rule's name.
    cause: &'static str,
    /// Why, in words. Empty when the other evidence says it all.
    reason: String,
}

impl RuleMatch {
    pub(super) fn new(class: Class, cause: &'static str, reason: impl Into<String>) -> Self {
        Self {
            class,
            cause,
            reason: reason.into(),
        }
    }
}

pub fn classify(case: &RedCase, context: &Context) -> Classified {
    let failure = case.failure();
    let RuleMatch {
        class,
        cause,
        reason,
    } = first_matching_rule(case, &failure, context);
    tracing::debug!(case = %case.id(), %class, rule = cause, "classified a red case");

    let headline = failure.headline();
    let headline = text::clip(headline.lines().next().unwrap_or_default(), 300);
    let origin = match &failure.location {
        Some(location) => location.to_string(),
        None => headline.split(": ").next().unwrap_or_default().to_owned(),
    };
    let observed = match &failure.location {
        Some(location) => format!("{location}: {headline}"),
        None => headline,
    };
    let mut evidence = vec![observed, trials_in_words(case), reason];
    if context.is_unreached {
        evidence.push("it ran none of the changed code".to_owned());
    }
    if let Some(flip) = context.reported.first() {
        let commits = text::counted(context.reported.len(), "commit");
        evidence.push(format!(
            "unattested: imported reports show it passing and failing on {commits}, such as {:.10}",
            flip.commit
        ));
    }
    for probe in PROBES {
        if let Some(latest) = context.probes.iter().find(|probed| probed.probe == *probe) {
            evidence.push(format!("{probe} probe: {}", latest.finding));
        }
    }
    evidence.retain(|line| !line.is_empty());
    Classified {
        id: case.id().clone(),
        class,
        cause,
        route: class.route(),
        evidence,
        origin,
    }
}

fn first_matching_rule(case: &RedCase, failure: &Failure, context: &Context) -> RuleMatch {
    let own_signature = Some(signature(failure));
    let probes: Vec<_> = context
        .probes
        .iter()
        .filter(|probed| probed.signature == own_signature)
        .collect();
    if probes.iter().any(|probed| probed.has_polluter) {
        RuleMatch::new(Class::RealDefect, "order_dependent", "")
    } else if case.flipped() && probes.iter().any(|probed| probed.flips_alone) {
        RuleMatch::new(Class::Flake, "repeated_flip", "")
    } else if case.flipped() {
        after_a_flip(case, failure, context)
    } else {
        // A changed setting explains an unreachable service better than the service does.
        external_causes::from_drift(context)
            .or_else(|| external_causes::from_installed_versions(failure, context))
            .or_else(|| external_causes::from_error(failure, context))
            .unwrap_or_else(|| plain_defect(failure))
    }
}

fn plain_defect(failure: &Failure) -> RuleMatch {
    let cause = match failure.kind {
        FailureKind::Load => "load_error",
        FailureKind::Fixture => "fixture_error",
        kind => kind.as_str(),
    };
    RuleMatch::new(Class::RealDefect, cause, "")
}

fn after_a_flip(case: &RedCase, failure: &Failure, context: &Context) -> RuleMatch {
    match case.original_order {
        Some(Outcome::Pass) => {}
        Some(Outcome::Fail | Outcome::Error) => {
            let reason = "it passes apart from the other tests, so one that runs before it may leave state behind";
            return RuleMatch::new(Class::RealDefect, "order_dependent", reason);
        }
        Some(Outcome::Skip) | None => {
            let reason =
                "it was not run again in the original order, so order dependence is not ruled out";
            return RuleMatch::new(Class::RealDefect, "unconfirmed_flip", reason);
        }
    }
    let earlier_flips: Vec<_> = context
        .earlier
        .iter()
        .filter(|(_, earlier)| earlier.flipped())
        .collect();
    let same_failure = earlier_flips
        .iter()
        .find(|(_, earlier)| signature(&earlier.failure()) == signature(failure));
    if let Some((run, _)) = same_failure {
        let reason = format!("it also flipped, with the same failure, in {run}");
        RuleMatch::new(Class::Flake, "repeated_flip", reason)
    } else if context
        .reported
        .iter()
        .any(|flip| flip.has_failure_like(failure))
    {
        RuleMatch::new(Class::Flake, "reported_flip", "")
    } else if !earlier_flips.is_empty() {
        let reason = "it has flipped before, but never with this failure";
        RuleMatch::new(Class::RealDefect, "new_failure", reason)
    } else if let Some(source) = external_causes::source_of_chance(failure) {
        let reason = format!("the failure comes from {source}");
        RuleMatch::new(Class::Flake, "nondeterministic", reason)
    } else {
        let reason =
            "one flip, with no earlier one and no known source of chance, does not make a flake";
        RuleMatch::new(Class::RealDefect, "unexplained_flip", reason)
    }
}

fn trials_in_words(case: &RedCase) -> String {
    let outcomes: Vec<_> = case
        .outcomes()
        .iter()
        .map(|outcome| outcome.as_str())
        .collect();
    let mut words = format!("outcomes: {}", outcomes.join(", "));
    if let Some(outcome) = case.original_order {
        words += &format!("; in the original order: {outcome}");
    }
    if case.first.stale {
        words += " (stale: files changed during the run)";
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::types::{Location, Trial};
    use FailureKind::{Assertion, Exception, Fixture, Load, Timeout};
    use Outcome::{Fail, Pass};

    fn raised(kind: FailureKind, exception: &str, message: &str, file: &str) -> Failure {
        Failure {
            exception: Some(exception.to_owned()),
            location: Some(Location {
                file: file.into(),
                line: 1,
            }),
            ..Failure::new(kind, message)
        }
    }

    fn case(failure: &Failure, rerun: Outcome, original_order: Option<Outcome>) -> RedCase {
        RedCase {
            first: Trial::red("s::t", Fail, failure.clone()),
            reruns: vec![Trial::new("s::t", rerun); 2],
            original_order,
        }
    }

    struct Shipping;

    impl Project for Shipping {
        fn owns(&self, package: &str) -> bool {
            package == "shipping"
        }
        fn mentions(&self, _: &str) -> bool {
            false
        }
        fn reads_unset_variable(&self, _: &str) -> bool {
            false
        }
        fn has_a_name_like(&self, _: &str) -> bool {
            false
        }
        fn mismatch_used_by(&self, _: &str, _: bool) -> Option<String> {
            None
        }
        fn lines_up_to(&self, _: &str, _: u32) -> Vec<String> {
            Vec::new()
        }
    }

    fn verdict(case: &RedCase, earlier: &[RedCase]) -> String {
        let earlier: Vec<_> = earlier
            .iter()
            .map(|case| ("run-1".to_owned(), case.clone()))
            .collect();

        let classified = classify(
            case,
            &Context {
                is_unreached: false,
                earlier: &earlier,
                reported: &[],
                drift: None,
                probes: &[],
                project: &Shipping,
            },
        );
        format!("{} {}", classified.class, classified.cause)
    }

    #[test]
    fn a_flake_needs_a_flip_the_original_order_and_more() {
        let plain = raised(Assertion, "AssertionError", "assert 1 == 2", "tests/a.py");
        let other = raised(Exception, "KeyError", "'x'", "shipping.py");
        let reset = raised(Exception, "ConnectionResetError", "by peer", "shipping.py");
        let flip = |failure| case(failure, Pass, Some(Pass));
        assert_eq!(verdict(&flip(&plain), &[]), "real_defect unexplained_flip");
        assert_eq!(
            verdict(&flip(&plain), &[flip(&plain)]),
            "flake repeated_flip"
        );
        assert_eq!(verdict(&flip(&reset), &[]), "flake nondeterministic");
        assert_eq!(
            verdict(&flip(&other), &[flip(&plain)]),
            "real_defect new_failure"
        );
        assert_eq!(
            verdict(&case(&plain, Fail, None), &[flip(&plain)]),
            "real_defect assertion"
        );
        assert_eq!(
            verdict(&case(&reset, Pass, Some(Fail)), &[flip(&reset)]),
            "real_defect order_dependent"
        );
        assert_eq!(
            verdict(&case(&reset, Pass, None), &[flip(&reset)]),
            "real_defect unconfirmed_flip"
        );
    }

    #[test]
    fn a_steady_failure_leaves_real_defect_only_on_evidence() {
        let from_environ = |failure| Failure {
            raised_in: Some("os".to_owned()),
            ..failure
        };
        let test = "tests/a.py";
        let product = "shipping.py";
        for (failure, expected) in [
            (
                raised(Fixture, "ConnectionRefusedError", "[Errno 111]", test),
                "infra service_unreachable",
            ),
            (
                raised(
                    Exception,
                    "OSError",
                    "[Errno 28] No space left on device",
                    product,
                ),
                "infra resource_exhausted",
            ),
            (
                raised(
                    Load,
                    "ModuleNotFoundError",
                    "No module named 'yaml'",
                    product,
                ),
                "stale_dep missing_module",
            ),
            (
                from_environ(raised(Exception, "KeyError", "'DB_URL'", product)),
                "config_drift missing_variable",
            ),
            (
                raised(
                    Fixture,
                    "FixtureLookupError",
                    "fixture 'db' not found",
                    test,
                ),
                "test_bug missing_fixture",
            ),
            (
                raised(Exception, "NameError", "name 'x' is not defined", test),
                "test_bug broken_test_code",
            ),
            (
                raised(Exception, "NameError", "name 'x' is not defined", product),
                "real_defect exception",
            ),
            (
                raised(Exception, "KeyError", "'DB_URL'", product),
                "real_defect exception",
            ),
            (
                raised(Assertion, "AssertionError", "No space left on device", test),
                "real_defect assertion",
            ),
            (
                raised(Exception, "ValueError", "No space left on device", product),
                "real_defect exception",
            ),
            (
                raised(
                    Assertion,
                    "Failed",
                    "DID NOT RAISE ConnectionRefusedError",
                    test,
                ),
                "real_defect assertion",
            ),
            (
                raised(
                    Load,
                    "ModuleNotFoundError",
                    "No module named 'shipping.rates'",
                    test,
                ),
                "real_defect load_error",
            ),
            (
                raised(
                    Load,
                    "ImportError",
                    "cannot import name 'x' from 'shipping'",
                    test,
                ),
                "real_defect load_error",
            ),
            (
                Failure::new(Timeout, "still running"),
                "real_defect timeout",
            ),
        ] {
            assert_eq!(
                verdict(&case(&failure, Fail, None), &[]),
                expected,
                "{failure:?}"
            );
        }
    }
}
