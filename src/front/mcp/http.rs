//! The streamable HTTP transport, at `/mcp`.

use std::io::Write;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::net::TcpListener;

use super::Server;
use crate::base::store::create_state_dir;
use crate::base::types::{IoContext, Problem, ProblemCode, Result, random_hex};

const TOKEN_VARIABLE: &str = "TESTLOOP_TOKEN";
const LOOPBACK_HOSTS: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];
/// For a client that reconnects. A busy server would hold a minute of replies by default.
const REPLY_RETENTION: Duration = Duration::from_secs(5);

pub struct HttpOptions {
    pub address: SocketAddr,
    pub no_auth: bool,
    /// Names that clients may use for this server, beside loopback and its own address.
    pub allowed_hosts: Vec<String>,
}

pub async fn serve(server: Server, options: HttpOptions) -> Result<()> {
    if options.no_auth && !options.address.ip().is_loopback() {
        let remedy = "Listen on 127.0.0.1, or leave `--no-auth` out and send the bearer token.";
        return Err(Problem::bad_argument(
            "--no-auth",
            "is accepted on a loopback address only",
            remedy,
        ));
    }
    let listener = TcpListener::bind(options.address).await.map_err(|error| {
        Problem::new(
            ProblemCode::CannotListen,
            format!("cannot listen on {}: {error}", options.address),
            "Choose another address or port.",
        )
    })?;
    let address = listener.local_addr().map_err(Problem::internal)?;
    let token = if options.no_auth {
        None
    } else {
        Some(token(&server.workspace().state_dir())?)
    };

    let hosts = LOOPBACK_HOSTS
        .map(str::to_owned)
        .into_iter()
        .chain([address.to_string()]);
    let config = StreamableHttpServerConfig::default()
        .with_allowed_hosts(hosts.chain(options.allowed_hosts))
        .with_allowed_origins(LOOPBACK_HOSTS.map(|host| format!("http://{host}:*")));
    let mut sessions = LocalSessionManager::default();
    sessions.session_config.completed_cache_ttl = REPLY_RETENTION;
    let service =
        StreamableHttpService::new(move || Ok(server.clone()), Arc::new(sessions), config);
    let mut router = axum::Router::new().nest_service("/mcp", service);
    if let Some(token) = token {
        router = router.layer(middleware::from_fn_with_state(
            blake3::hash(token.as_bytes()),
            require_token,
        ));
    }
    eprintln!("testloop is listening on http://{address}/mcp");
    // Without this, each small reply waits some 40 ms for an acknowledgement.
    let listener = listener.tap_io(|stream| {
        let _ = stream.set_nodelay(true);
    });
    axum::serve(listener, router)
        .await
        .map_err(Problem::internal)
}

async fn require_token(
    State(expected): State<blake3::Hash>,
    request: Request,
    next: Next,
) -> Response {
    // Hashes are compared, since their comparison takes constant time.
    let given = bearer_token(&request).map(|token| blake3::hash(token.as_bytes()));
    if given == Some(expected) {
        return next.run(request).await;
    }
    let text = "unauthorized: send the header `Authorization: Bearer TOKEN`. The server said where its token is when it started.\n";
    (
        StatusCode::UNAUTHORIZED,
        [(header::WWW_AUTHENTICATE, "Bearer")],
        text,
    )
        .into_response()
}

fn bearer_token(request: &Request) -> Option<&str> {
    let credentials = request.headers().get(header::AUTHORIZATION)?;
    let (scheme, token) = credentials.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// The token from the environment, or else the project's own, made on first use.
fn token(state_dir: &Path) -> Result<String> {
    if let Ok(token) = std::env::var(TOKEN_VARIABLE)
        && !token.trim().is_empty()
    {
        eprintln!("The bearer token is the value of {TOKEN_VARIABLE}.");
        return Ok(token.trim().to_owned());
    }
    create_state_dir(state_dir)?;
    let path = state_dir.join("http-token");
    if !path.exists() {
        // A temporary file is private to its owner from the start. If another server won, its token serves.
        let mut file = tempfile::NamedTempFile::new_in(state_dir).doing("write", &path)?;
        file.write_all(random_hex(32).as_bytes())
            .doing("write", &path)?;
        let _ = file.persist_noclobber(&path);
    }
    let token = std::fs::read_to_string(&path)
        .doing("read", &path)?
        .trim()
        .to_owned();
    if token.is_empty() {
        return Err(Problem::new(
            ProblemCode::BadToken,
            format!("{} is empty", path.display()),
            "Delete it to have a new token made.",
        ));
    }
    eprintln!("The bearer token is in {}", path.display());
    Ok(token)
}
