//! Skill optimization: did this edit make the skill better, or was it luck?
//!
//! A *skill* is a folder of instructions for an agent, and a *pack* is a folder of tasks that grade
//! the agent's work. The pack is divided once into train, selection and test (`splits`). A
//! *rollout* runs the skill on one split. The caller learns from the failures of a train rollout,
//! edits the skill, and asks for a selection rollout, which measures that *candidate* against the
//! *incumbent*, the best skill so far (`acceptance`). Logging the *step* keeps the edit or reverts
//! it. At the end, the incumbent and the *seed*, the skill that the loop began with, are compared
//! on test. A file of `evals` may stand in for the pack, and a model for the caller (`proposal`).
//! An `evaluation` only compares a skill with no skill.
//!
//! The store holds the state (`state`) and every trial (`trial_pool`). The files that users see are
//! written from it (`files`). Trials run on a `backend`.

mod acceptance;
mod backend;
mod comparison;
pub mod config;
mod crashes;
mod edits;
mod evals;
mod evaluation;
mod files;
mod final_report;
mod finalize;
mod locked;
mod pack;
mod proposal;
mod quick_start;
mod rollout;
mod scores;
mod selection_rollout;
mod sizing;
mod skill;
mod soundness;
mod splits;
mod staging;
mod start;
mod state;
mod timeline;
pub mod tools;
mod train_rollout;
mod trial_pool;
mod unattended;

#[cfg(any(test, fuzzing))]
pub use backend::dockerfile::Image;
pub use backend::sandbox::working_bubblewrap;
pub use evaluation::SkillEval;
pub use finalize::Finalized;
pub use rollout::Rollout;
pub use splits::Split;
pub use timeline::{Timeline, timelines};
pub use tools::check::PackCheck;
pub use tools::status::{OptimizationStatus, Phase, statuses};
pub use unattended::OptimizeRun;

const MAX_SKILL_BYTES: u64 = 16 << 20;
