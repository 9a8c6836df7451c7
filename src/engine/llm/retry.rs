//! Whether a failed request is worth sending again, and after how long.

use std::time::Duration;

use reqwest::header::HeaderMap;

pub const DEFAULT_RETRIES: u32 = 3;
/// A server that asks for a longer wait is given up on.
const MAX_WAIT: Duration = Duration::from_secs(120);

/// `None` when another try is of no use. With no status, there was no answer.
pub fn wait_before_retry(
    status: Option<u16>,
    headers: &HeaderMap,
    retries: u32,
) -> Option<Duration> {
    let is_transient = status.is_none_or(|status| matches!(status, 408 | 409 | 429 | 500..));
    let may_retry = header(headers, "x-should-retry").map_or(is_transient, |word| word == "true");
    let wait = requested_wait(headers).unwrap_or_else(|| backoff(retries));
    (may_retry && wait <= MAX_WAIT).then_some(wait)
}

fn requested_wait(headers: &HeaderMap) -> Option<Duration> {
    if let Some(wait) = header(headers, "retry-after-ms").and_then(parse_seconds) {
        return Some(wait / 1000);
    }
    let retry_after = header(headers, "retry-after")?;
    parse_seconds(retry_after).or_else(|| time_until(retry_after))
}

fn backoff(retries: u32) -> Duration {
    // Calls that failed together should not come back together.
    let jitter = 1.0 - f64::from(getrandom::u32().unwrap_or(0) % 250) / 1000.0;
    Duration::from_millis(500 << retries.min(4)).mul_f64(jitter)
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn parse_seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.parse().ok()?).ok()
}

fn time_until(date: &str) -> Option<Duration> {
    let time = jiff::fmt::rfc2822::parse(date).ok()?.timestamp();
    let remaining = time.duration_since(jiff::Timestamp::now());
    Some(remaining.try_into().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_retry_waits_as_the_server_asks() {
        let wait = |status, name: &'static str, value: &str| {
            let headers = HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]);
            wait_before_retry(Some(status), &headers, 0).map(|wait| wait.as_millis())
        };
        assert_eq!(wait(429, "retry-after", "2"), Some(2000));
        assert_eq!(wait(529, "retry-after-ms", "30"), Some(30));
        assert_eq!(
            wait(503, "retry-after", "Wed, 21 Oct 2015 07:28:00 GMT"),
            Some(0)
        );
        assert_eq!(wait(429, "retry-after", "3600"), None);
        assert_eq!(wait(400, "retry-after", "1"), None);
        assert_eq!(wait(500, "x-should-retry", "false"), None);
        assert!((375..=500).contains(&wait(500, "retry-after", "soon").unwrap()));
    }
}
