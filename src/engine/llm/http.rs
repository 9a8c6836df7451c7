//! HTTP requests for threads that are not async: to agents under test, and to models.

use std::sync::LazyLock;
use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{StatusCode, Url};
use tokio::runtime::Runtime;

use crate::base::process::{MAX_ANSWER_BYTES, Stop};
use crate::base::types::text;

const STOP_POLL: Duration = Duration::from_millis(50);

static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()
});

/// One address that takes JSON, and the headers to send it. Errors are the ends of sentences about
/// the server, such as "did not answer within 5 s".
pub struct JsonClient {
    client: reqwest::Client,
    url: Url,
    headers: HeaderMap,
}

pub struct Response {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: String,
}

impl JsonClient {
    /// A proxy is never asked for this machine. No redirect is followed, since it would take a key
    /// along.
    pub fn new(url: &str, headers: HeaderMap) -> Result<Self, String> {
        let url = Url::parse(url).map_err(|error| format!("it is not a URL: {error}"))?;
        if !["http", "https"].contains(&url.scheme()) {
            return Err("it does not start with http:// or https://".to_owned());
        }
        // Post-quantum key exchange needs aws-lc, which would add minutes to each build.
        // Installing fails only when an earlier client has done so.
        #[expect(deprecated)]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut builder = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
        if url.host_str().is_some_and(is_loopback) {
            builder = builder.no_proxy();
        }
        if url.scheme() == "http" {
            // A machine with no certificates can still speak plain HTTP.
            builder = builder.tls_certs_only([]);
        }
        let client = builder.build().map_err(|error| root_cause(&error))?;
        Ok(Self {
            client,
            url,
            headers,
        })
    }

    /// Sends the request once. A response with an error status is still a response.
    pub fn post(&self, body: Vec<u8>, stop: &Stop, timeout: Duration) -> Result<Response, String> {
        let request = self
            .client
            .post(self.url.clone())
            .header(CONTENT_TYPE, "application/json")
            .headers(self.headers.clone())
            .body(body);
        block_on(stop, async {
            tokio::time::timeout(timeout, read_response(request))
                .await
                .map_err(|_| format!("did not answer within {} s", timeout.as_secs()))?
        })?
    }
}

impl Response {
    /// The body, if the status says that the request succeeded.
    pub fn success(&self) -> Result<&str, String> {
        if self.status.is_success() {
            Ok(&self.body)
        } else {
            Err(format!("answered {}: {}", self.status, self.body.trim()))
        }
    }
}

/// Waits, unless the job is stopped first.
pub fn sleep(duration: Duration, stop: &Stop) -> Result<(), String> {
    block_on(stop, async { tokio::time::sleep(duration).await })
}

fn is_loopback(host: &str) -> bool {
    ["localhost", "[::1]"].contains(&host) || host.starts_with("127.")
}

async fn read_response(request: reqwest::RequestBuilder) -> Result<Response, String> {
    let mut response = request.send().await.map_err(unreachable_server)?;
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(unreachable_server)? {
        bytes.extend(chunk);
        if bytes.len() > MAX_ANSWER_BYTES {
            return Err(format!("sent more than {} MiB", MAX_ANSWER_BYTES >> 20));
        }
        // A server may keep a stream open after its last event.
        if bytes.trim_ascii_end().ends_with(b"\ndata: [DONE]") {
            break;
        }
    }
    Ok(Response {
        status: response.status(),
        headers: response.headers().clone(),
        body: text::decode(&bytes).into_owned(),
    })
}

fn block_on<T>(stop: &Stop, work: impl Future<Output = T>) -> Result<T, String> {
    let stopped = async {
        while stop.reason().is_none() {
            tokio::time::sleep(STOP_POLL).await;
        }
    };
    let runtime = RUNTIME.as_ref().map_err(ToString::to_string)?;
    runtime.block_on(async {
        tokio::select! {
            () = stopped => Err("was stopped".to_owned()),
            done = work => Ok(done),
        }
    })
}

fn unreachable_server(error: reqwest::Error) -> String {
    // A URL may hold a key.
    format!("could not be reached: {}", root_cause(&error.without_url()))
}

/// The innermost cause, which is the one that says what happened.
fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
