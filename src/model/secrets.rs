//! Masks the values of this process's secret variables in what is stored or shown.

use std::borrow::Cow;
use std::sync::LazyLock;

use memchr::memmem;
use serde_json::Value;

const MASK: &str = "[masked]";
/// A variable is secret when its name has one of these, or ends in `_KEY` or `_PASS`.
const NAME_PARTS: &[&str] = &["APIKEY", "CREDENTIAL", "PASSWD", "PASSWORD", "SECRET", "TOKEN"];
const PUBLIC_PARTS: &[&str] = &["CACHE_KEY", "PUBLIC"];

static OF_THIS_PROCESS: LazyLock<Secrets> = LazyLock::new(|| {
    Secrets::among(
        std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok())),
    )
});

/// The longest first, since one may hold another.
pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn own() -> &'static Self {
        &OF_THIS_PROCESS
    }

    fn among(variables: impl Iterator<Item = (String, String)>) -> Self {
        let mut values = Vec::new();
        for (name, value) in variables {
            let name = name.to_uppercase();
            let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
            let is_secret = has(NAME_PARTS) || name.ends_with("_KEY") || name.ends_with("_PASS");
            let whole = Some(value.trim()).filter(|_| is_secret && !has(PUBLIC_PARTS));
            let lines = whole.into_iter().flat_map(str::lines).map(str::trim);
            for secret in lines.chain(password_in_url(&value)).filter(|it| is_distinctive(it)) {
                let quoted = Value::from(secret).to_string();
                values.extend([secret.to_owned(), quoted[1..quoted.len() - 1].to_owned()]);
            }
        }
        values.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
        values.dedup();
        Self(values)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.0.iter().fold(text.into(), |text: Cow<str>, secret| match text.contains(secret) {
            true => text.replace(secret, MASK).into(),
            false => text,
        })
    }

    pub fn mask_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.mask(text).into_owned(),
            Value::Array(items) => items.iter_mut().for_each(|it| self.mask_json(it)),
            Value::Object(fields) => fields.values_mut().for_each(|it| self.mask_json(it)),
            _ => {}
        }
    }

    pub fn mask_bytes<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        self.0.iter().fold(bytes.into(), |bytes: Cow<[u8]>, secret| {
            let (mut masked, mut done) = (Vec::new(), 0);
            for at in memmem::find_iter(&bytes, secret) {
                masked.extend([&bytes[done..at], MASK.as_bytes()].concat());
                done = at + secret.len();
            }
            if done == 0 { bytes } else { [&masked, &bytes[done..]].concat().into() }
        })
    }

    /// The next part of a stream. An end that could be a secret's start stays in `held`.
    pub fn mask_stream(&self, held: &mut Vec<u8>, more: &[u8]) -> Vec<u8> {
        held.extend(more);
        let mut masked = self.mask_bytes(held).into_owned();
        let earliest = masked.len().saturating_sub(self.0.first().map_or(0, String::len));
        let is_a_start =
            |at: &usize| self.0.iter().any(|it| it.as_bytes().starts_with(&masked[*at..]));
        *held = masked.split_off((earliest..masked.len()).find(is_a_start).unwrap_or(masked.len()));
        masked
    }
}

fn password_in_url(value: &str) -> Option<&str> {
    let authority = value.split_once("://")?.1.split('/').next()?;
    Some(authority.rsplit_once('@')?.0.split_once(':')?.1)
}

/// Masking `true`, `postgres`, a number or a path would garble ordinary output.
fn is_distinctive(value: &str) -> bool {
    let has = |kind: fn(&char) -> bool| value.chars().any(|it| kind(&it));
    let is_long = value.len() >= 16 || value.len() >= 8 && has(char::is_ascii_digit);
    is_long && has(char::is_ascii_alphabetic) && !std::path::Path::new(value).exists()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secrets() -> Secrets {
        let variables = [
            ("NPM_TOKEN", "np\"m-12345"),
            ("DATABASE_URL", "postgres://app:s3cr3t-pw@db/app"),
            ("DB_PASSWORD", "postgres"),
            ("MAX_TOKENS", "123456789"),
            ("EDITOR", "editor-2000"),
        ];
        Secrets::among(variables.into_iter().map(|(name, value)| (name.into(), value.into())))
    }

    #[test]
    fn only_distinctive_values_of_secret_variables_are_masked() {
        assert_eq!(
            secrets()
                .mask("np\"m-12345 \"np\\\"m-12345\" s3cr3t-pw postgres 123456789 editor-2000"),
            "[masked] \"[masked]\" [masked] postgres 123456789 editor-2000"
        );
    }

    #[test]
    fn a_stream_is_masked_wherever_it_is_cut() {
        let stream = b"s3 s3cr3t-pws3cr3t-pw s3cr";
        for size in 1..stream.len() {
            let mut held = Vec::new();
            let parts: Vec<_> =
                stream.chunks(size).map(|it| secrets().mask_stream(&mut held, it)).collect();
            assert_eq!([parts.concat(), held].concat(), b"s3 [masked][masked] s3cr", "{size}");
        }
    }
}
