//! What is remembered of one conversation of a client, in each worktree where it works.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::base::store::{Document, Store};
use crate::base::types::Result;
use crate::loops::change::turn::Moment;

/// A conversation that has been silent for so long is forgotten.
const MEMORY_SECONDS: i64 = 30 * 86_400;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Conversation {
    id: String,
    /// The cycle or the step of an optimization that it was last sent back to, and how often.
    #[serde(rename = "nudged")]
    pub reminders: (String, u32),
    /// When it asked for a testing session, until the answer names one.
    pub asked_at: Option<i64>,
    pub sessions: Vec<String>,
    /// When its first turn began.
    pub since: Option<i64>,
    /// The cycle that it last started or resumed.
    pub cycle: Option<String>,
    /// The commands that were still running when its turn before this one ended.
    pub lasting_tasks: BTreeSet<String>,
    pub turn: Option<OwnTurn>,
}

/// Since the user's last prompt.
#[derive(Serialize, Deserialize)]
pub struct OwnTurn {
    pub start: Moment,
    pub started_ms: i64,
    /// When it last used a tool that can edit.
    pub acted_ms: Option<i64>,
    /// The key of the files as they were last searched for weakened tests.
    pub searched: Option<String>,
    /// What it has been told, by keys.
    pub told: BTreeSet<String>,
    pub send_backs: Vec<String>,
    pub running_tasks: BTreeSet<String>,
}

impl Document for Conversation {
    const KIND: &'static str = "hook-client";
}

impl Conversation {
    pub fn load(store: &Store, id: &str) -> Result<Self> {
        Ok(store.document(id)?.unwrap_or_default())
    }

    /// Returns what `change` does.
    pub fn update<T>(store: &Store, id: &str, change: impl FnOnce(&mut Self) -> T) -> Result<T> {
        store.atomically(|| {
            let mut conversation = Self::load(store, id)?;
            id.clone_into(&mut conversation.id);
            let result = change(&mut conversation);
            store.save_document(id, &conversation)?;
            Ok(result)
        })
    }

    pub fn others(store: &Store, id: &str) -> Result<Vec<Self>> {
        let mut all = store.documents::<Self>()?;
        all.retain(|other| other.id != id);
        Ok(all)
    }

    pub fn begin_turn(store: &Store, id: &str, start: Moment) -> Result<()> {
        let now = Timestamp::now();
        let is_new = Self::update(store, id, |conversation| {
            let is_new = conversation.since.is_none();
            conversation.since.get_or_insert(now.as_second());
            let earlier = conversation.turn.replace(OwnTurn {
                start,
                started_ms: now.as_millisecond(),
                acted_ms: None,
                searched: None,
                told: BTreeSet::new(),
                send_backs: Vec::new(),
                running_tasks: BTreeSet::new(),
            });
            conversation.lasting_tasks = earlier.map(|turn| turn.running_tasks).unwrap_or_default();
            is_new
        })?;
        if is_new {
            Self::forget_those_before(store, now.as_second() - MEMORY_SECONDS)?;
        }
        Ok(())
    }

    fn forget_those_before(store: &Store, second: i64) -> Result<()> {
        let all = store.documents::<Self>()?.into_iter();
        all.filter(|old| {
            old.turn
                .as_ref()
                .is_some_and(|turn| turn.started_ms < second * 1000)
        })
        .try_for_each(|old| store.delete_document::<Self>(&old.id))
    }
}
