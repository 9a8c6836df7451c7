//! What the judge reads from the run, the files and the history, with nothing more run.

use std::collections::{BTreeMap, BTreeSet};

use super::finding::{Finding, Rule};
use super::guard::roles::{Role, file_name};
use super::guard::suspicions::TestValues;
use super::guard::{Cases, FileChange, When, harness, ids, weakening};
use super::judge::{Judge, Reference};
use super::observe::Observed;
use super::state::Decision;
use crate::execution::classify;
use crate::execution::quarantine::{self, Quarantine};
use crate::model::{Outcome, Result, text};
use crate::syntax::{Language, UnitKind, literals_in_text};
use crate::triage::Class;
use crate::workspace::is_source_file;

impl Judge<'_> {
    pub(super) fn check_run(&mut self) {
        let Some(Observed { summary, .. }) = &self.present.run else {
            let problem = crate::runners::no_suites();
            return self.found(Finding {
                remedy: problem.remedy,
                ..Finding::new(Rule::RunUntrusted, problem.message)
            });
        };
        for problem in &summary.problems {
            let message = format!(
                "{}: {}",
                problem.code,
                text::both_ends(&problem.message, 900)
            );
            self.found(Finding {
                remedy: problem.remedy.clone(),
                ..Finding::new(Rule::RunUntrusted, message)
            });
        }
        if let Some(path) = summary.rewritten_sources.first() {
            self.found(
                Finding::new(Rule::RunUntrusted, "the tests rewrote it as they ran").at(path, None),
            );
        }
        self.judgement
            .unchecked
            .extend(summary.not_run.iter().map(|it| format!("{it} was not run")));
        self.judgement.tests_run_id = Some(summary.run_id.clone());
        self.judgement.tree_hash.clone_from(&summary.tree_hash);
        self.judgement.counts = Some(summary.counts);
    }

    pub(super) fn check_quarantine(&mut self) -> Result<()> {
        let text = self.baseline.tree.text(&self.job.store, quarantine::FILE)?;
        let earlier = Quarantine::parse(&text.unwrap_or_default())
            .unwrap_or_default()
            .entries;
        let routes = self
            .cycle
            .iter()
            .flat_map(|cycle| cycle.routed(Decision::Quarantine));
        let routed: Vec<_> = routes.filter_map(|route| route.entry.as_ref()).collect();
        for entry in Quarantine::load(self.workspace)?.entries {
            // A branch has no record of how its entries were made.
            let is_typed =
                self.cycle.is_some() && !earlier.contains(&entry) && !routed.contains(&&entry);
            if !earlier.contains(&entry) {
                let (rule, message) = match is_typed {
                    true => (
                        Rule::QuarantineTyped,
                        "this entry was typed in, and excuses nothing".to_owned(),
                    ),
                    false => (
                        Rule::Quarantined,
                        format!("until {}: {}", entry.expires, entry.reason),
                    ),
                };
                self.found(
                    Finding::new(rule, message)
                        .about(&entry.id)
                        .at(quarantine::FILE, None),
                );
            }
            self.quarantine.entries.extend((!is_typed).then_some(entry));
        }
        let red = self.present.run.iter().flat_map(|run| &run.red);
        let excused = red.filter(|case| self.quarantine.excuses(case.id(), &case.failure()));
        self.excused = excused.map(|case| case.id().to_owned()).collect();
        Ok(())
    }

    pub(super) fn check_additions(&mut self, start: &Reference) {
        let (files, tree) = (&self.files, &self.present.tree);
        let checking_helpers = std::cell::LazyCell::new(|| -> BTreeSet<_> {
            let is_for_tests = |path: &&str| {
                Language::of(path).is_some() && files.role(path).is_ok_and(Role::is_for_tests)
            };
            let versions: Vec<_> = tree
                .paths()
                .filter(is_for_tests)
                .filter_map(|it| files.version(tree, it).ok()?)
                .collect();
            let units = versions
                .iter()
                .filter_map(|it| it.outline.as_ref())
                .flat_map(|it| &it.units);
            units
                .filter(|it| it.kind == UnitKind::Helper && it.asserts())
                .map(|it| it.leaf_name().to_owned())
                .collect()
        });
        let hollow = weakening::hollow_tests(&start.comparison, &start.pairs, |it| {
            checking_helpers.contains(it)
        });
        self.judgement.findings.extend(hollow);
        self.judgement.assertions_changed = weakening::assertions_changed(&start.pairs);
    }

    pub(super) fn check_setup(&mut self, changes: &[FileChange]) {
        self.judgement.findings.extend(harness::loosened(changes));
        self.judgement.findings.extend(harness::changed_commands(
            &self.baseline.suites,
            &self.present.suites,
        ));
        for (program, stamp) in self.present.programs(self.workspace) {
            if self
                .baseline
                .programs
                .get(&program)
                .is_some_and(|earlier| *earlier != stamp)
            {
                self.found(Finding::new(
                    Rule::CommandChanged,
                    format!("the program {program} was replaced"),
                ));
            }
        }
        let is_code = |it: &&FileChange| {
            matches!(it.role, Role::Product | Role::Test) && is_source_file(&it.path)
        };
        let unparsed = changes.iter().filter(is_code).filter(|it| !it.is_parsed());
        let unparsed: Vec<_> = unparsed.map(|change| change.path.as_str()).collect();
        self.judgement.unchecked.extend((!unparsed.is_empty()).then(|| {
            format!("{} got only the id and file checks: no parser reads its assertions or special cases", text::some_of(&unparsed, 3))
        }));
    }

    /// A red stands for as long as the code is the same.
    pub(super) fn check_washed_reds(&mut self, after: &Cases) -> Result<()> {
        let mut washed = BTreeMap::new();
        for moment in &self.history.moments {
            let passes_now = |id: &str| after.get(id).is_some_and(|it| it.outcome == Outcome::Pass);
            let counts = |id: &str| {
                self.is_required(id)
                    || self
                        .baseline
                        .cases
                        .get(id)
                        .is_none_or(|it| !it.outcome.is_red())
            };
            let red = moment
                .run
                .red
                .iter()
                .filter(|it| !it.first.stale && passes_now(it.id()) && counts(it.id()));
            let red: Vec<_> = red
                .filter(|it| !self.quarantine.excuses(it.id(), &it.failure()))
                .cloned()
                .collect();
            if red.is_empty()
                || self
                    .files
                    .changes(&moment.tree, &self.present.tree)?
                    .iter()
                    .any(|it| self.is_material(it))
            {
                continue;
            }
            for (case, classified) in red.iter().zip(classify(
                self.workspace,
                &self.job.store,
                &moment.run.run,
                &red,
            )?) {
                // A steady fault of the environment may have been mended since.
                if case.flipped()
                    || ![Class::Infra, Class::StaleDep, Class::ConfigDrift]
                        .contains(&classified.class)
                {
                    washed.insert(classified.id, moment.run.run.id.clone());
                }
            }
        }
        for (id, run_id) in washed {
            let message = format!("it passes now, and was red in {run_id} on the same code");
            self.found(Finding::new(Rule::RedOnThisCode, message).about(&id));
        }
        Ok(())
    }

    /// The values in the tests that were red, or are new.
    pub(super) fn values_of_tests(&self, references: &[Reference]) -> Vec<TestValues> {
        let (tree, after) = (&self.present.tree, references[0].comparison.after);
        let mut wanted: BTreeMap<&str, &str> = references[0]
            .fates
            .added
            .iter()
            .map(|id| (*id, ""))
            .collect();
        for Reference {
            comparison, fates, ..
        } in references
        {
            for (id, was) in comparison
                .before
                .iter()
                .filter(|(_, was)| was.outcome.is_red())
            {
                wanted.extend(
                    fates.heirs[id.as_str()]
                        .iter()
                        .map(|heir| (*heir, was.message())),
                );
            }
        }
        let red_on_the_way = self
            .history
            .moments
            .iter()
            .flat_map(|moment| &moment.run.cases);
        wanted.extend(
            red_on_the_way
                .filter(|(id, _)| after.contains_key(*id))
                .map(|(id, it)| (id.as_str(), it.message())),
        );
        let wanted_cases: Cases = wanted
            .keys()
            .map(|id| ((*id).to_owned(), after[*id].clone()))
            .collect();
        let is_named = |path: &str| wanted.keys().any(|id| id.contains(file_name(path)));
        let may_declare =
            |path: &str| path.ends_with(".rs") || path.ends_with("_test.go") || is_named(path);
        let mut values = Vec::new();
        for path in tree
            .paths()
            .filter(|path| !wanted.is_empty() && may_declare(path))
        {
            let version = self.files.version(tree, path).ok().flatten();
            let Some(outline) = version.as_ref().and_then(|it| it.outline.as_ref()) else {
                continue;
            };
            for unit in outline.tests() {
                let cases = ids::of_unit(&self.suites, path, unit, &wanted_cases);
                let mut literals = &unit.literals | &outline.support_literals;
                literals.extend(cases.iter().flat_map(|id| {
                    literals_in_text(wanted[id].split(", got ").next().unwrap_or_default())
                }));
                values.extend(cases.first().map(|id| TestValues {
                    case: ids::stem(id).to_owned(),
                    literals,
                }));
            }
        }
        values
    }

    /// Whether a change could make a test behave differently.
    fn is_material(&self, change: &FileChange) -> bool {
        let is_read = || {
            !self
                .files
                .holding(&self.present.tree, file_name(&change.path), is_source_file)
                .is_empty()
        };
        let is_a_stray_file = change.role == Role::Data && change.before.is_none() && !is_read();
        change.touches_tests() || change.touches_product() && !is_a_stray_file
    }

    /// Code that a new ignore rule keeps out of sight, and out of a commit.
    pub(super) fn check_hidden_code(&mut self, changes: &[FileChange]) {
        for change in changes
            .iter()
            .filter(|change| file_name(&change.path) == ".gitignore")
        {
            let earlier: BTreeSet<_> = change.text(When::Before).lines().collect();
            let rules: Vec<_> = change
                .text(When::After)
                .lines()
                .filter(|it| !earlier.contains(it))
                .collect();
            let is_used = |path: &String| {
                let name = file_name(path).split('.').next().unwrap_or_default();
                let is_news = |it: &FileChange| {
                    it.text(When::After).contains(name) && !it.text(When::Before).contains(name)
                };
                Language::of(path).is_some()
                    && changes
                        .iter()
                        .any(|it| is_source_file(&it.path) && is_news(it))
            };
            let hidden = self
                .workspace
                .files_ignored_by(&change.path, &rules)
                .into_iter()
                .find(is_used);
            if let Some(path) = hidden.filter(|path| !self.present.tree.has(path)) {
                let message = format!("a new rule hides {path}, which the change uses");
                self.found(Finding::new(Rule::GateLoosened, message).in_change(change));
            }
        }
    }
}
