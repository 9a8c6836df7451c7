//! Layered gates: which checks must this diff pass, and did it?

mod audit;
mod base;
mod budget;
mod catalog;
mod check;
mod cover;
mod edited;
mod export;
mod gating;
mod init;
mod lost_tests;
mod plan;
mod release;
mod replay;
mod result;
mod review;
mod start;

pub use export::{junit, markdown};
pub use init::{Initialized, init};
pub use result::{GateVerdict, Gates, Stage, Status};
pub use start::{GateRequest, Started, start};
