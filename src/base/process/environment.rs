//! Which of the server's variables a child does not get.

use std::collections::BTreeMap;
use std::ffi::OsString;

/// Model keys of the clients that start us, and our own token. A client hands its whole
/// environment to its servers, and the project's tests have no claim on those.
const WITHHELD: &[&str] = &[
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_CUSTOM_HEADERS",
    "ANTHROPIC_FOUNDRY_API_KEY",
    "AWS_BEARER_TOKEN_BEDROCK",
    "AZURE_OPENAI_API_KEY",
    "CLAUDE_CODE_OAUTH_REFRESH_TOKEN",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CODEX_API_KEY",
    "COPILOT_GITHUB_TOKEN",
    "CURSOR_API_KEY",
    "DEEPSEEK_API_KEY",
    "GEMINI_API_KEY",
    "GOOGLE_API_KEY",
    "GROQ_API_KEY",
    "MISTRAL_API_KEY",
    "OPENAI_API_KEY",
    "OPENROUTER_API_KEY",
    "TESTLOOP_TOKEN",
    "XAI_API_KEY",
];

/// The server's variables that a child gets, in order.
pub fn passed_variables(passed: &[String]) -> BTreeMap<OsString, OsString> {
    let is_withheld = |name: &str| WITHHELD.contains(&name) && passed.iter().all(|own| own != name);
    std::env::vars_os()
        .filter(|(name, _)| !name.to_str().is_some_and(is_withheld))
        .collect()
}

pub fn withhold_keys(command: &mut std::process::Command, passed: &[String]) {
    for name in WITHHELD {
        if !passed.iter().any(|passed| passed == name) {
            command.env_remove(name);
        }
    }
}

/// What programs need to be found, to read text, and to reach a network through a proxy.
const BASICS: &[&str] = &[
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "LANG",
    "LC_ALL",
    "NODE_EXTRA_CA_CERTS",
    "NO_PROXY",
    "PATH",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "TZ",
    "USER",
    "http_proxy",
    "https_proxy",
    "no_proxy",
];

pub fn keep_basics(command: &mut std::process::Command, passed: &[String]) {
    let names = BASICS
        .iter()
        .copied()
        .chain(passed.iter().map(String::as_str));
    command
        .env_clear()
        .envs(names.filter_map(|name| Some((name, std::env::var_os(name)?))));
}
