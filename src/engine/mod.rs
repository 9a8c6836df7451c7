//! The work that loops share.

pub mod checkout;
pub mod ci;
pub mod contracts;
pub mod inputs;
pub mod jobs;
pub mod junit;
pub mod llm;
pub mod markdown;
pub mod runners;
pub mod testing;
pub mod tool;
pub mod versions;
