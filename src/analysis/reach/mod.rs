//! Which tests an edit can reach. In doubt it reaches more: a selection may be too wide, and the
//! answer to what cannot be explained is to run everything.

mod caches;
mod graph;
mod javascript;
mod names;
mod python;
mod trace;

pub use graph::ImportGraph;
pub use javascript::graph_of_modules;
pub use python::{Edit, PythonProject};
pub use trace::Trace;
