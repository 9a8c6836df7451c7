//! Plain types that every layer shares: cases, trials, runs and problems.

pub mod json;
mod problem;
mod run;
mod secrets;
pub mod text;
mod trial;

pub use problem::{IoContext, Problem, Result};
pub use run::{Counts, Progress, Run, RunKind, RunStatus, Verdict};
pub use secrets::Secrets;
pub use trial::{Failure, FailureKind, Location, Outcome, Purpose, Trial};

/// Separates a suite's name from the runner's own id in a case id.
const ID_SEPARATOR: &str = "::";

pub fn case_id(suite: &str, runner_id: &str) -> String {
    format!("{suite}{ID_SEPARATOR}{runner_id}")
}

/// The suite's name and the runner's id. Suite names hold no colon, so the first split is right.
pub fn split_case_id(id: &str) -> (&str, &str) {
    id.split_once(ID_SEPARATOR).unwrap_or(("", id))
}

/// Whether `id` is a member of `parent`: a test of a file, class, module or suite, a subtest, or a parameter row.
pub fn is_within(id: &str, parent: &str) -> bool {
    id.strip_prefix(parent).is_some_and(|rest| {
        [ID_SEPARATOR, "[", "/", " > "]
            .iter()
            .any(|separator| rest.starts_with(separator))
    })
}

/// Whether `short` names `id` with leading parts left out.
pub fn is_short_for(id: &str, short: &str) -> bool {
    id.strip_suffix(short)
        .is_some_and(|rest| rest.ends_with(ID_SEPARATOR) || rest.ends_with(" > "))
}

/// A short content hash of some strings, in which the boundaries between them count.
pub fn digest<S: AsRef<[u8]>>(parts: impl IntoIterator<Item = S>) -> String {
    let mut hasher = blake3::Hasher::new();
    for part in parts {
        hasher.update(&(part.as_ref().len() as u64).to_le_bytes());
        hasher.update(part.as_ref());
    }
    hasher.finalize().to_hex()[..32].to_owned()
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
