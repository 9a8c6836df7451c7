//! What the runs in a checkout showed, kept for as long as the present's own run is reused.
//!
//! That run is reused only while the files and the environment stay as they are. So until then, a
//! version that is described by its differences from the present gives the same results again.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::observe::CurrentState;
use crate::base::store::Document;
use crate::base::types::{Problem, Result, Secrets, digest};
use crate::engine::jobs::Job;
use crate::engine::versions::Tree;

const NAME: &str = "latest";

#[derive(Default, Serialize, Deserialize)]
struct CheckoutResults {
    /// The runs in which the present's suites really ran.
    origins: Vec<String>,
    by_key: BTreeMap<String, serde_json::Value>,
}

impl Document for CheckoutResults {
    const KIND: &'static str = "checkout_results";
}

/// The place of one result.
pub struct KeptResult<'a> {
    job: &'a Job,
    current: &'a CurrentState,
    all: CheckoutResults,
    key: String,
}

impl<'a> KeptResult<'a> {
    /// `request` tells apart all that may be asked of one tree.
    pub fn of(
        job: &'a Job,
        current: &'a CurrentState,
        tree: &Tree,
        request: impl std::fmt::Debug,
    ) -> Result<Self> {
        let mut origins = Vec::new();
        let mut differences = tree.differences(&current.tree);
        if let Some(run) = &current.run {
            origins.extend(
                current
                    .suites
                    .iter()
                    .map(|suite| run.origin_of(&suite.name).to_owned()),
            );
            differences.retain(|path| !run.record.watch.outputs.contains(*path));
        }
        let files = differences
            .iter()
            .map(|path| format!("{path} {:?}", tree.hash_of(path)));
        let key = digest(files.chain([format!("{request:?}")]));
        let stored = job.store.document::<CheckoutResults>(NAME)?;
        let still_true = stored.filter(|stored| stored.origins == origins && !origins.is_empty());
        let all = still_true.unwrap_or(CheckoutResults {
            origins,
            by_key: BTreeMap::new(),
        });
        Ok(Self {
            job,
            current,
            all,
            key,
        })
    }

    pub fn get<T: DeserializeOwned>(&self) -> Option<T> {
        T::deserialize(self.all.by_key.get(&self.key)?).ok()
    }

    pub fn set(mut self, result: &impl Serialize) -> Result<()> {
        if self.job.is_stopped() || self.current.working.has_seen_an_edit() {
            return Ok(());
        }
        let json = serde_json::to_string(result).map_err(Problem::internal)?;
        let masked =
            serde_json::from_str(&Secrets::own().mask(&json)).map_err(Problem::internal)?;
        self.all.by_key.insert(self.key, masked);
        self.job.store.save_document(NAME, &self.all)
    }
}
