//! History from CI: reports that were made elsewhere, by the commit that they tested.
//!
//! Only flips matter, and the attempts of one commit may be imported at different times. So each report
//! leaves its failures, and the hashes of the names that passed. Those are a blob, which the many
//! reports with the same passes share.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::analysis::formats::{Places, ReportReader};
use crate::analysis::triage::{ReportedFlip, platform_of};
use crate::base::store::{Document, Store};
use crate::base::types::{
    Failure, IoContext, Outcome, Problem, ProblemCode, Result, RunnerTrial, Secrets, digest, text,
};
use crate::base::workspace::Workspace;

const REPORT_EXTENSIONS: &[&str] = &["json", "jsonl", "tap", "trx", "xml"];
/// Of more commits, those that were imported first are dropped.
const MAX_COMMITS: usize = 500;
/// A report with more failures shows a broken build, and no flakes.
const MAX_FAILURES: usize = 500;
const MAX_MESSAGE_BYTES: usize = 300;
const BLOB_PREFIX: &str = "ci-passes-";

static COMMIT_LIKE: LazyLock<Regex> = LazyLock::new(|| text::pattern("^[0-9a-fA-F]{7,64}$"));

type NameHash = [u8; 8];

/// Stored under its commit.
#[derive(Default, Serialize, Deserialize)]
struct CommitReports {
    commit: String,
    imported_ms: i64,
    /// By a hash of the file, so that importing it again adds nothing.
    reports: BTreeMap<String, StoredReport>,
}

impl Document for CommitReports {
    const KIND: &'static str = "ci_reports";
}

#[derive(Serialize, Deserialize)]
struct StoredReport {
    platform: String,
    /// The blob of the names that passed.
    passes: String,
    failures: Vec<(String, Failure)>,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct ImportedHistory {
    /// How many were read, those that were known already included.
    pub reports: usize,
    /// How many of those had been imported before.
    pub known: usize,
    pub commits: usize,
    /// Each file that was left out, and why.
    pub problems: Vec<Problem>,
}

/// Reads the reports at and below `path`. Each is of `commit`, or else of the commit in its path.
pub fn import_history(
    workspace: &Workspace,
    path: &Path,
    commit: Option<&str>,
) -> Result<ImportedHistory> {
    let given = commit
        .map(|name| commit_named(workspace, name))
        .transpose()?;
    let mut imported = ImportedHistory::default();
    let mut files_by_commit: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for file in report_files(path)? {
        match given.clone().or_else(|| commit_in_path(workspace, &file)) {
            Some(commit) => files_by_commit.entry(commit).or_default().push(file),
            None => imported.problems.push(Problem::new(
                ProblemCode::UnknownRevision,
                format!("the path of {} names no commit", file.display()),
                "Put each report in a folder that has its commit's id in its name, or pass `--commit`.",
            )),
        }
    }
    let store = Store::open(&workspace.state_dir())?;
    for (commit, files) in files_by_commit {
        let before = imported.reports;
        store.atomically(|| {
            let known: Option<CommitReports> = store.document(&commit)?;
            let mut stored = known.unwrap_or_default();
            let mut copies = BTreeMap::new();
            for file in &files {
                let platform =
                    platform_of(&file.strip_prefix(path).unwrap_or(file).to_string_lossy());
                match read_report(workspace, &store, file, platform) {
                    Ok((hash, report)) => {
                        // Two attempts may give the same bytes.
                        let copy = copies.entry(hash.clone()).or_insert(0);
                        *copy += 1;
                        let earlier = stored.reports.insert(format!("{hash}-{copy}"), report);
                        imported.known += usize::from(earlier.is_some());
                        imported.reports += 1;
                    }
                    Err(problem) => imported.problems.push(problem),
                }
            }
            if imported.reports == before {
                return Ok(());
            }
            imported.commits += 1;
            stored.commit.clone_from(&commit);
            stored.imported_ms = jiff::Timestamp::now().as_millisecond();
            store.save_document(&commit, &stored)
        })?;
    }
    store.atomically(|| prune(&store))?;
    Ok(imported)
}

fn report_files(path: &Path) -> Result<Vec<std::path::PathBuf>> {
    path.metadata().doing("read", path)?;
    let walk = ignore::WalkBuilder::new(path)
        .standard_filters(false)
        .sort_by_file_name(Ord::cmp)
        .build();
    let files = walk.flatten().map(ignore::DirEntry::into_path);
    let is_a_report = |file: &Path| {
        let extension = file.extension().unwrap_or_default().to_string_lossy();
        file.is_file() && REPORT_EXTENSIONS.contains(&extension.to_lowercase().as_str())
    };
    Ok(files.filter(|file| is_a_report(file)).collect())
}

/// A whole id is taken as it is, since the merge commit of a pull request is in no clone.
fn commit_named(workspace: &Workspace, name: &str) -> Result<String> {
    if COMMIT_LIKE.is_match(name) && [40, 64].contains(&name.len()) {
        return Ok(name.to_lowercase());
    }
    workspace.git().resolve(name)
}

/// The innermost. A short id must be one that git knows, since a run's number looks the same.
fn commit_in_path(workspace: &Workspace, file: &Path) -> Option<String> {
    let path = file.to_string_lossy();
    let words = path.rsplit(|c: char| !c.is_ascii_alphanumeric());
    words
        .filter(|word| COMMIT_LIKE.is_match(word))
        .find_map(|word| commit_named(workspace, word).ok())
}

fn read_report(
    workspace: &Workspace,
    store: &Store,
    file: &Path,
    platform: String,
) -> Result<(String, StoredReport)> {
    let mut passes = BTreeSet::new();
    let mut failures = Vec::new();
    let mut take = |trial: RunnerTrial| {
        if trial.outcome == Outcome::Pass {
            passes.insert(name_hash(&trial.case));
        } else if trial.outcome.is_red() && failures.len() < MAX_FAILURES {
            let failure = trial.failure.unwrap_or_default();
            let brief = Failure {
                exception: failure.exception,
                ..Failure::new(
                    failure.kind,
                    text::clip(&failure.message, MAX_MESSAGE_BYTES),
                )
            };
            failures.push((Secrets::own().mask(&trial.case).into_owned(), brief));
        }
        Ok(())
    };
    let mut reader = ReportReader::new(Places::new(workspace, workspace.root()), &mut take);
    if let Some(problem) = reader.read(file)? {
        return Err(problem);
    }
    let blob: Vec<u8> = passes.into_iter().flatten().collect();
    let passes = format!("{BLOB_PREFIX}{}", digest([&blob]));
    store.save_blob_as(&passes, &blob)?;
    let content = std::fs::File::open(file).and_then(|file| {
        let mut hasher = blake3::Hasher::new();
        Ok(hasher.update_reader(file)?.finalize())
    });
    let hash = digest([content.doing("read", file)?.as_bytes(), platform.as_bytes()]);
    let report = StoredReport {
        platform,
        passes,
        failures,
    };
    Ok((hash, report))
}

fn name_hash(name: &str) -> NameHash {
    let mut hash = NameHash::default();
    hash.copy_from_slice(&blake3::hash(name.as_bytes()).as_bytes()[..size_of::<NameHash>()]);
    hash
}

fn prune(store: &Store) -> Result<()> {
    let mut all: Vec<CommitReports> = store.documents()?;
    all.sort_by_key(|stored| std::cmp::Reverse(stored.imported_ms));
    for dropped in all.drain(all.len().min(MAX_COMMITS)..) {
        store.delete_document::<CommitReports>(&dropped.commit)?;
    }
    let reports = all.iter().flat_map(|stored| stored.reports.values());
    let kept: Vec<_> = reports.map(|report| report.passes.clone()).collect();
    store.delete_blobs(BLOB_PREFIX, &kept)
}

/// One for each case and commit.
pub fn reported_flips(store: &Store) -> Result<Vec<ReportedFlip>> {
    let mut flips = Vec::new();
    for stored in store.documents::<CommitReports>()? {
        let mut by_platform: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for report in stored.reports.values() {
            by_platform
                .entry(&report.platform)
                .or_default()
                .push(report);
        }
        let mut by_case = BTreeMap::new();
        for reports in by_platform.values() {
            add_flips(store, &stored.commit, reports, &mut by_case)?;
        }
        flips.extend(by_case.into_values());
    }
    Ok(flips)
}

/// `reports` are those of one commit and platform.
fn add_flips<'a>(
    store: &Store,
    commit: &str,
    reports: &[&'a StoredReport],
    by_case: &mut BTreeMap<&'a str, ReportedFlip>,
) -> Result<()> {
    let mut failures: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (name, failure) in reports.iter().flat_map(|report| &report.failures) {
        failures.entry(name).or_default().push(failure.clone());
    }
    if failures.is_empty() {
        return Ok(());
    }
    let blobs = reports.iter().map(|report| store.blob(&report.passes));
    let blobs = blobs.collect::<Result<Vec<_>>>()?;
    for (name, mut failures) in failures {
        let hash = name_hash(name);
        let has_it = |blob: &&Vec<u8>| blob.as_chunks().0.binary_search(&hash).is_ok();
        let passes = blobs.iter().filter(has_it).count() as u32;
        if passes == 0 {
            continue;
        }
        let flip = by_case.entry(name).or_insert_with(|| ReportedFlip {
            id: name.clone(),
            commit: commit.to_owned(),
            passes: 0,
            failures: Vec::new(),
        });
        flip.passes += passes;
        flip.failures.append(&mut failures);
    }
    Ok(())
}
