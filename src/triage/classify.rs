//! Gives a red case its class. It is a real defect until the evidence shows otherwise.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Drift, RedCase, signature, signs};
use crate::model::{Failure, FailureKind, Outcome, text, word_enum};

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
    pub id: String,
    pub class: Class,
    /// The rule that decided, such as `assertion`, `order_dependent` or `missing_module`.
    pub cause: &'static str,
    pub route: Route,
    pub evidence: Vec<String>,
}

/// What is known beyond the case's own trials.
pub struct Context<'a> {
    /// The same case in earlier runs, newest first, by run id.
    pub earlier: &'a [(String, RedCase)],
    /// What has changed since it last passed.
    pub drift: Option<&'a Drift>,
    /// What probes of it have found, newest first.
    pub probes: &'a [&'a Probed],
    pub project: &'a dyn Project,
}

impl Context<'_> {
    /// Whether the lines that lead up to a failure hold some text.
    pub(super) fn is_near(&self, text: &str, failure: &Failure) -> bool {
        failure.location.as_ref().is_some_and(|at| {
            self.project
                .lines_up_to(&at.file, at.line)
                .iter()
                .rev()
                .take(8)
                .any(|line| line.contains(text))
        })
    }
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

/// A class, the rule that gave it, and why, in words.
pub(super) type Finding = (Class, &'static str, String);

pub fn classify(case: &RedCase, context: &Context) -> Classified {
    let failure = case.failure();
    let its_signature = Some(signature(&failure));
    let probes_of_it = || {
        context
            .probes
            .iter()
            .filter(|probed| probed.signature == its_signature)
    };
    let (class, cause, reason) = if probes_of_it().any(|probed| probed.has_polluter) {
        (Class::RealDefect, "order_dependent", String::new())
    } else if case.flipped() && probes_of_it().any(|probed| probed.flips_alone) {
        (Class::Flake, "repeated_flip", String::new())
    } else if case.flipped() {
        after_a_flip(case, &failure, context)
    } else {
        // A changed setting explains an unreachable service better than the service does.
        signs::drift(context)
            .or_else(|| signs::wrong_version(&failure, context))
            .or_else(|| signs::outside_the_code(&failure, context))
            .unwrap_or_else(|| plain_defect(&failure))
    };
    let headline = failure.headline();
    let headline = text::clip(headline.lines().next().unwrap_or_default(), 300);
    let observed = match &failure.location {
        Some(location) => format!("{location}: {headline}"),
        None => headline,
    };
    let latest_of = |probe| {
        context
            .probes
            .iter()
            .find(|probed| probed.probe == probe)
            .map(|probed| format!("{probe} probe: {}", probed.finding))
    };
    let evidence = [observed, trials_in_words(case), reason].into_iter().chain(
        ["order", "base", "stress"]
            .into_iter()
            .filter_map(latest_of),
    );
    Classified {
        id: case.id().to_owned(),
        class,
        cause,
        route: class.route(),
        evidence: evidence.filter(|line| !line.is_empty()).collect(),
    }
}

fn plain_defect(failure: &Failure) -> Finding {
    let cause = match failure.kind {
        FailureKind::Load => "load_error",
        FailureKind::Fixture => "fixture_error",
        kind => kind.as_str(),
    };
    (Class::RealDefect, cause, String::new())
}

fn after_a_flip(case: &RedCase, failure: &Failure, context: &Context) -> Finding {
    let defect = |cause, reason: &str| (Class::RealDefect, cause, reason.to_owned());
    match case.original_order {
        Some(Outcome::Pass) => {}
        Some(Outcome::Fail | Outcome::Error) => {
            return defect(
                "order_dependent",
                "it passes apart from the other tests, so one that runs before it may leave state behind",
            );
        }
        _ => {
            return defect(
                "unconfirmed_flip",
                "it was not run again in the original order, so order dependence is not ruled out",
            );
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
        (
            Class::Flake,
            "repeated_flip",
            format!("it also flipped, with the same failure, in {run}"),
        )
    } else if !earlier_flips.is_empty() {
        defect(
            "new_failure",
            "it has flipped before, but never with this failure",
        )
    } else if let Some(source) = signs::source_of_chance(failure) {
        (
            Class::Flake,
            "nondeterministic",
            format!("the failure comes from {source}"),
        )
    } else {
        defect(
            "unexplained_flip",
            "one flip, with no earlier one and no known source of chance, does not make a flake",
        )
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
    use crate::model::{Location, Trial};
    use FailureKind::{Assertion, Exception, Fixture, Load, Timeout};
    use Outcome::{Fail, Pass};

    fn raised(kind: FailureKind, exception: &str, message: &str, file: &str) -> Failure {
        Failure {
            exception: Some(exception.to_owned()),
            location: Some(Location {
                file: file.to_owned(),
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
                earlier: &earlier,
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
        let (test, product) = ("tests/a.py", "shipping.py");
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
