//! Keys, tokens and passwords.

use super::{Hit, Rule, has_digit, has_letter};

/// Formats that their vendors made recognisable.
const VENDOR_KEY: &str = r"(?: \b | _ ) (?:
      (?: gh[pousr] | github_pat | hf | npm | gsk | r8 | dop_v1 | doo_v1 | shp(?:at|ss|ca|pa) | lin_api | ntn | secret | sbp
        | whsec | glsa | glc | dckr_pat | sntry[su] | pul | figd | phx | rubygems | nfp | lsv2_(?:pt|sk) | pcsk | sb_secret
        | pscale_(?:pw|tkn) | [sr]k_(?:live|test) | sk ) _ [A-Za-z0-9_]{16,}
    | (?: sk | glpat | glrt | gldt | glptt | xox[a-z] | xapp | pypi | xai | pplx | GOCSPX | PMAK | tskey | nvapi | sq0(?:atp|csp)
        | xkeysib | NRAK | key | pul ) - [A-Za-z0-9_-]{16,}
    | (?: AKIA | ASIA ) [A-Z0-9]{16} \b
    | AIza [A-Za-z0-9_-]{30,}
    | (?: ya29 | SG | hv[sb] | dp\.(?:st|pt) ) \. [A-Za-z0-9_.-]{20,}
    | (?: dapi | SK | cio | ATATT | AKCp | AGE-SECRET-KEY-1 ) [A-Za-z0-9]{30,}
    | [0-9]{8,10} : AA [A-Za-z0-9_-]{30,}
    | [0-9a-f]{32} -us [0-9]{1,2} \b
    )";
const SECRET_NAME: &str = r"(?: pass(?:word|wd|phrase|code)? | pwd | secret | token | credentials? | auth | cookie | session[_-]?id | sid
    | (?: api | access | secret | private | signing | encryption | license | licence | account | master | app | client | auth | service | subscription | admin ) [\ _-]? key (?:_base|_id)? )";
/// Values that stand for a secret, or say something about one.
const STAND_INS: &[&str] = &[
    "changeme",
    "dummy",
    "example",
    "fake",
    "hidden",
    "masked",
    "missing",
    "placeholder",
    "redacted",
    "removed",
    "replace",
    "required",
    "sample",
    "unset",
    "withheld",
    "xxx",
    "your",
    "***",
    "...",
    "…",
];
const NOT_VALUES: &[&str] = &[
    "any",
    "bearer",
    "bool",
    "bytes",
    "empty",
    "false",
    "nil",
    "none",
    "null",
    "optional",
    "pass",
    "password",
    "secret",
    "str",
    "string",
    "test",
    "text",
    "token",
    "true",
    "undefined",
];

pub fn rules() -> Vec<Rule> {
    let quoted_or_bare =
        r#"(?: (?<quote> \\? ["'`]) (?<quoted> [^"'`\n]+ ) | (?<bare> [^\s"'`,;&]+ ) )"#;
    vec![
        Rule::new("vendor-key", VENDOR_KEY, |hit| {
            is_random(hit.whole().trim_start_matches('_').get(2..).unwrap_or_default())
        }),
        Rule::always(
            "private-key",
            r"BEGIN \s [A-Z0-9\ ]* PRIVATE \s KEY | PuTTY-User-Key-File-[0-9]",
        ),
        Rule::always("jwt", r"\b eyJ [A-Za-z0-9_-]{8,} \. [A-Za-z0-9_-]{8,} \."),
        Rule::new("password-in-url", r"[a-zA-Z0-9] :// [^\s/:@]* : (?<value> [^\s/]+ ) @", |hit| {
            is_a_value(hit.part("value"))
        }),
        Rule::new(
            "secret-url",
            r"(?: hooks\.slack\.com/[a-z]+/ | /api/webhooks/ | [?&](?i: sig | signature | x-amz-signature | key )= ) (?<value> [A-Za-z0-9%/_+=-]{20,} )
              | :// (?<user> [A-Za-z0-9]{24,} ) @",
            |hit| is_random(hit.part("value")) || is_random(hit.part("user")),
        ),
        Rule::new(
            "authorization-header",
            r"(?i) \b (?: bearer | basic ) \s+ (?<value> [a-z0-9._~+/=-]{12,} )",
            |hit| is_random(hit.part("value")),
        ),
        Rule::new(
            "secret-assignment",
            &format!(
                r#"(?i) (?<name> {SECRET_NAME} ) \\? ["'\]]* (?<sign> \s* (?: := | => | [:=>] ) \s* ) {quoted_or_bare}"#
            ),
            is_assignment,
        ),
        Rule::new(
            "secret-option",
            &format!(
                r"(?: --(?: password | token | api-key | secret | passphrase ) \s+ | \b (?: mysql\w* | sshpass | login ) \b [^\n|;]*? \s -p \s* | \s (?: -u | --user ) \s+ [\w.@-]+ : | \b redis-cli \b [^\n|;]*? \s -a \s+ ) {quoted_or_bare}"
            ),
            |hit| {
                is_a_value(value_of(hit))
                    && (looks_chosen(value_of(hit)) || !hit.part("quoted").is_empty())
            },
        ),
        Rule::new(
            "secret-in-prose",
            &format!(
                r"(?i) \b (?: pass(?:word|phrase|code) | pw ) \b (?: \s+ (?: for | of | on | to ) (?: \s+ [\w'-]+ ){{1,4}}? \s+ (?: is | was ) )? (?: \s+ (?: is | was | to | being | now | still | set | reset | changed ) )* \s+ {quoted_or_bare}"
            ),
            |hit| {
                let is_a_phrase = hit.whole().to_lowercase().starts_with("passphrase")
                    && hit.part("quoted").contains(' ');
                is_a_value(value_of(hit)) && (looks_chosen(value_of(hit)) || is_a_phrase)
            },
        ),
        Rule::new(
            "secret-in-prose",
            r"(?i) \b (?: key | token | secret | credential ) \b (?: \s+ [a-z]+ ){0,3}? [\s:=(]+ ['\x22`]? (?<value> [a-z0-9+/_-]{24,} )",
            |hit| {
                let kind =
                    hit.before().split_whitespace().next_back().unwrap_or_default().to_lowercase();
                let is_no_secret = [
                    "cache",
                    "idempotency",
                    "primary",
                    "foreign",
                    "public",
                    "partition",
                    "object",
                    "lock",
                ]
                .contains(&kind.as_str());
                let names_something_else =
                    ["commit", "hash", "sha", "fingerprint", " id", " in ", " at "]
                        .iter()
                        .any(|word| hit.whole().contains(word));
                is_random(hit.part("value")) && !is_no_secret && !names_something_else
            },
        ),
        Rule::always(
            "one-time-code",
            r"(?i) \b (?: (?: recovery | backup | 2fa | mfa | one-time | verification ) \s codes? | otp | pin | cvv | cvc ) \b (?: \s+ (?: is | was | are ) )? [\s:=]+ [0-9]{3} [0-9a-z-]* (?: [\s,;)] | \.? $ | \. \s )
              | \b (?: seed | recovery | mnemonic ) \s phrase \b (?: \s is )? :? \s+ ['\x22]? (?: [a-z]{3,8} \s ){11}",
        ),
    ]
}

fn value_of<'a>(hit: &'a Hit) -> &'a str {
    let value = if hit.part("quoted").is_empty() { hit.part("bare") } else { hit.part("quoted") };
    value.trim_end_matches(['.', ')', '}', '\\'])
}

fn is_assignment(hit: &Hit) -> bool {
    let (name, value) = (hit.part("name").to_lowercase(), value_of(hit));
    let value = if hit.part("sign").contains('>') {
        value.split("</").next().unwrap_or_default()
    } else {
        value
    };
    // Short names are also the ends of ordinary words, such as "bypass", and have other meanings.
    let is_short = ["pass", "pwd", "auth", "sid"].contains(&name.as_str());
    if !is_a_value(value) || is_short && hit.before().ends_with(|c: char| c.is_ascii_alphabetic()) {
        return false;
    }
    let is_for_people = name.starts_with("pass") && !is_short || name == "secret";
    let is_written_as_data =
        !hit.part("quoted").is_empty() && !value.contains(' ') || hit.part("sign") == "=";
    let is_a_name = value.chars().all(|c| c.is_ascii_alphabetic() || c == '_')
        && value.to_lowercase().split('_').any(|word| NOT_VALUES.contains(&word));
    let is_session_name = name.starts_with("session") && value.contains('-');
    !is_session_name
        && (is_random(value)
            || looks_chosen(value) && (is_for_people || is_written_as_data)
            || is_for_people && is_written_as_data && !is_a_name)
}

/// Not a placeholder, a type, a path or an expression.
fn is_a_value(value: &str) -> bool {
    let lower = value.to_lowercase();
    let is_code = value.contains("::")
        || value.contains(['(', '[', '<'])
            && value.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && !has_digit(value)
        || value.contains('.')
            && value
                .split('.')
                .all(|name| name.chars().all(|c| c.is_ascii_alphabetic() || c == '_'));
    value.len() >= 4
        && !value
            .starts_with(['$', '<', '{', '%', '*', '[', '(', ':', '=', '/', '-', '&', '~', '.'])
        && !NOT_VALUES.contains(&lower.as_str())
        && !STAND_INS.iter().any(|stand_in| lower.contains(stand_in))
        && !is_code
}

/// As people make up passwords: letters with digits or symbols. Not an algorithm or a file.
fn looks_chosen(value: &str) -> bool {
    let is_technical = [
        "argon2", "base64", "pbkdf2", "sha1", "sha2", "sha5", "utf", "oauth2", "-char", "-bit",
        ".py", ".rs", ".ts", ".js", ".go",
    ];
    value.len() >= 6
        && has_letter(value)
        && (has_digit(value) || value.contains(['!', '@', '#', '$', '%', '^']))
        && !is_technical.iter().any(|word| value.to_lowercase().contains(word))
}

/// As machines make up keys: a long run in which the kind of character keeps changing.
fn is_random(value: &str) -> bool {
    let kind = |byte: u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let changes_often = |run: &str| {
        let changes =
            run.as_bytes().windows(2).filter(|pair| kind(pair[0]) != kind(pair[1])).count();
        let has_many_capitals = run.bytes().filter(u8::is_ascii_uppercase).count() * 4 > run.len();
        run.len() >= 10 && changes >= 3 && (has_digit(run) || has_many_capitals)
    };
    let is_long_and_mixed = value.len() >= 20
        && value.split(['-', '_', '/', '.']).any(|run| run.len() >= 20 && has_digit(run));
    is_long_and_mixed || value.split(|c: char| !c.is_ascii_alphanumeric()).any(changes_often)
}
