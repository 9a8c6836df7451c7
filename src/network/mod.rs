//! Calls over HTTP, for threads that are not async: to agents under test, and to models.

mod chat;

use std::sync::LazyLock;
use std::time::Duration;

pub use chat::Model;
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use tokio::runtime::Runtime;

use crate::process::{LONGEST_ANSWER, Stop};

static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()
});

/// A client for one address. A proxy is never asked for this machine, and no redirect is
/// followed, since it would take a key along.
pub fn client(url: &str) -> Result<reqwest::Client, String> {
    let url = reqwest::Url::parse(url).map_err(|error| format!("it is not a URL: {error}"))?;
    if !["http", "https"].contains(&url.scheme()) {
        return Err("it does not start with http:// or https://".to_owned());
    }
    let mut builder = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
    if url
        .host_str()
        .is_some_and(|host| ["localhost", "[::1]"].contains(&host) || host.starts_with("127."))
    {
        builder = builder.no_proxy();
    }
    if url.scheme() == "http" {
        // A machine with no certificates can still speak plain HTTP.
        builder = builder.tls_certs_only([]);
    }
    builder.build().map_err(|error| causes(&error))
}

/// Waits for `work`, until the deadline or the job's stop.
fn finish<T>(stop: &Stop, timeout: Duration, work: impl Future<Output = T>) -> Result<T, String> {
    let stopped = async {
        while stop.reason().is_none() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    RUNTIME
        .as_ref()
        .map_err(ToString::to_string)?
        .block_on(async {
            tokio::select! {
                () = stopped => Err("was stopped".to_owned()),
                done = tokio::time::timeout(timeout, work) => {
                    done.map_err(|_| format!("did not answer within {} s", timeout.as_secs()))
                }
            }
        })
}

/// Posts JSON, and returns the body of a successful answer. It is never tried twice.
pub fn post(
    client: &reqwest::Client,
    (url, headers): (&str, &HeaderMap),
    body: Vec<u8>,
    (stop, timeout): (&Stop, Duration),
) -> Result<String, String> {
    let request = client
        .post(url)
        .header(CONTENT_TYPE, "application/json")
        .headers(headers.clone());
    let broke =
        |error: reqwest::Error| format!("could not be reached: {}", causes(&error.without_url()));
    finish(stop, timeout, async {
        let (mut response, mut bytes) =
            (request.body(body).send().await.map_err(broke)?, Vec::new());
        if response
            .headers()
            .get(CONTENT_TYPE)
            .is_some_and(|it| it.as_bytes().starts_with(b"text/event-stream"))
        {
            return Err("answered with an event stream, and not with one reply".to_owned());
        }
        while let Some(chunk) = response.chunk().await.map_err(broke)? {
            bytes.extend(chunk);
            if bytes.len() > LONGEST_ANSWER {
                return Err(format!("sent more than {} MiB", LONGEST_ANSWER >> 20));
            }
        }
        let (status, text) = (
            response.status(),
            String::from_utf8_lossy(&bytes).into_owned(),
        );
        if status.is_success() {
            Ok(text)
        } else {
            Err(format!("answered {status}: {}", text.trim()))
        }
    })?
}

/// The innermost cause, which is the one that says what happened.
fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source())
        .last()
        .map(ToString::to_string)
        .unwrap_or_default()
}
