//! What every layer shares: cases, trials, runs and problems, and helpers for outside text.

mod case_id;
pub mod json;
mod problem;
mod problem_code;
mod project_path;
mod run;
mod secrets;
mod streams;
pub mod text;
mod text_newtype;
mod trial;

pub use case_id::{CaseId, RunnerId, is_short_for, is_within};
pub use problem::{IoContext, Problem, Result};
pub use problem_code::ProblemCode;
pub use project_path::{ProjectPath, name_of};
pub use run::{Counts, Progress, Run, RunKind, RunStatus, Verdict};
pub use secrets::Secrets;
pub use streams::{BothEnds, Lines, Tail};
pub use trial::{Failure, FailureKind, Location, Outcome, Purpose, RunnerTrial, Trial};

/// A short content hash of some strings, in which the boundaries between them count.
pub fn digest<S: AsRef<[u8]>>(parts: impl IntoIterator<Item = S>) -> String {
    // Many small updates cost far more than one large one.
    let mut bytes = Vec::new();
    for part in parts {
        bytes.extend_from_slice(&(part.as_ref().len() as u64).to_le_bytes());
        bytes.extend_from_slice(part.as_ref());
    }
    blake3::hash(&bytes).to_hex()[..32].to_owned()
}

/// Unpredictable hex digits, two for each byte.
pub fn random_hex(bytes: usize) -> String {
    let mut random = vec![0; bytes];
    getrandom::fill(&mut random).expect("the system has a source of randomness");
    random.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Gives a field-less enum one spelling, used in JSON, in the store and in text.
macro_rules! word_enum {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $word:literal),+ $(,)? }) => {
        $(#[$meta])*
        #[derive(
            Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash,
            serde::Serialize, serde::Deserialize, schemars::JsonSchema,
        )]
        pub enum $name {
            $($(#[$doc])* #[serde(rename = $word)] $variant),+
        }

        impl $name {
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word),+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.as_str())
            }
        }
    };
}
pub(crate) use word_enum;
