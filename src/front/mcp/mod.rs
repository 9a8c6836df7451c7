//! The MCP front: the catalogue's tools, on stdio or streamable HTTP.

mod handler;
mod http;
mod identity;
mod skills;
mod stdio;

use std::time::{Duration, Instant};

pub use handler::Server;
pub use http::HttpOptions;

use crate::base::types::{Problem, Result};
use crate::base::{process, sys};
use crate::engine::jobs;

/// How long the server lingers at shutdown for its jobs to store what they have.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(2);

/// Serves until stdin closes or a signal comes. Running jobs then end as `interrupted`.
pub fn serve(server: Server, http: Option<HttpOptions>) -> Result<()> {
    let runtime = runtime()?;
    let served = runtime.block_on(async {
        let serving = async {
            match http {
                Some(options) => http::serve(server, options).await,
                None => stdio::serve(server).await,
            }
        };
        tokio::select! {
            biased;
            signalled = sys::shutdown_signal() => signalled.map_err(Problem::internal),
            served = serving => served,
        }
    });
    process::interrupt_all_jobs();
    let give_up_at = Instant::now() + SHUTDOWN_TIMEOUT;
    while jobs::any_running_here() && Instant::now() < give_up_at {
        std::thread::sleep(Duration::from_millis(5));
    }
    // A read of stdin cannot be cancelled, and would hold up an ordinary shutdown.
    runtime.shutdown_background();
    served
}

/// One thread is enough: operations run on blocking threads of their own.
pub fn runtime() -> Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(Problem::internal)
}
