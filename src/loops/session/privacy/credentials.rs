//! Keys, tokens and passwords.

use super::secret_values::{
    is_a_name, is_a_value, is_mixed_case_random, is_random, looks_chosen, looks_strong,
};
use super::words::{is_in, mentions, words};
use super::{Hit, Rule, has_digit, reserved};

/// Formats that their vendors made recognisable.
const VENDOR_KEY: &str = r"(?: \b | _ ) (?:
      # A prefix and an underscore
      (?: gh[pousr] | github_pat | hf | npm | gsk | r8 | do[opr]_v1 | shp(?:at|ss|ca|pa) | lin_api
        | ntn | secret | sbp | whsec | glsa | glc | dckr_pat | sntry[su] | pul | figd | phx
        | rubygems | nfp | lsv2_(?:pt|sk) | pcsk | sb_secret | pscale_(?:pw|tkn) | fo1 | fm2 | rnd
        | [sr]k_(?:live|test) | sk | pat | bkua | CCIPAT | sq[apu] | ops | pnu | napi | tfp | waka
        | live | sgp | re | xau ) _ [A-Za-z0-9_]{16,}
    # A prefix and a hyphen
    | (?: sk | gl(?:pat|rt|dt|ptt|cbt|oas) | xox[a-z] | xapp | pypi | xai | pplx | GOCSPX | PMAK
        | tskey | nvapi | sq0(?:atp|csp) | xkeysib | NRAK | key | pul | tvly | CFPAT | pat-[a-z]{2}1
        ) - [A-Za-z0-9_-]{16,}
    # Cloud access keys and Google tokens
    | (?: AKIA | ASIA | LTAI ) [A-Za-z0-9]{16,20} \b
    | (?: AIza | 1//0 ) [A-Za-z0-9_-]{30,}
    # A prefix and a dot
    | (?: ya29 | SG | hv[sbr] | dp\.(?:st|pt|sa) | sk | sl | dt0c01 | atlasv1 )
        \. [A-Za-z0-9_.-]{20,}
    # A prefix with no separator
    | (?: dapi | SK | cio | ATATT | ATBB | AKCp | EAA | oy2 | AGE-SECRET-KEY-1 ) [A-Za-z0-9]{28,}
    # By their shape: Airtable, Discord, Azure, Telegram and Mailchimp
    | pat [A-Za-z0-9]{14} \. [0-9a-f]{32,}
    | [MNO] [A-Za-z0-9]{22,27} \. [\w-]{6} \. [\w-]{27,}
    | [A-Za-z0-9]{3} [78]Q~ [\w~.-]{30,}
    | [0-9]{8,10} : AA [A-Za-z0-9_-]{30,}
    | [0-9a-f]{32} -us [0-9]{1,2} \b
    )";
/// How the name of a variable or field that holds a secret ends.
const SECRET_NAME: &str = r"(?:
      pass(?:word|wd|phrase|code)? | passwort | pwd? | psk | secret | token | credentials? | creds
    | auth(?:orization)? | cookie | sess(?:ion)? (?: [_-]?id )? | sid | pat | pepper | bindpw
    | key (?: [_-] (?: base | data ) )? | private_key_id )
    (?: [_-] (?: prod\w* | live | staging | dev | old | new | value | b64 | base64 | hex
      | [0-9] ) )?";
/// A value, in quotes or without. `value_of` reads it.
const VALUE: &str = r#"(?: \\? ["'`] (?<quoted> [^"'`\n]+ ) | (?<bare> [^\s"'`,;&]+ ) )"#;
/// Kinds of key and token that open nothing.
const HARMLESS_KINDS: &str = "cache idempotency primary foreign public pub publishable partition
    object lock sort row dedup dedupe shard page pagination next continuation cursor lookup hash
    fencing resume cancellation concurrency restore trace correlation";
/// Words that introduce a random string that is no secret.
const IDENTIFIERS: &str = "commit hash hashes sha sha1 sha256 sha384 sha512 md5 fingerprint
    thumbprint digest checksum integrity etag id ids kid uuid nonce cursor revision trace ssh";

pub fn rules() -> Vec<Rule> {
    [shapes(), in_code(), in_prose(), one_time_codes()]
        .into_iter()
        .flatten()
        .collect()
}

fn shapes() -> Vec<Rule> {
    vec![
        Rule::new("vendor-key", VENDOR_KEY, is_a_vendor_key),
        Rule::always(
            "private-key",
            r"BEGIN \s [A-Z0-9\ ]* PRIVATE \s KEY | PuTTY-User-Key-File-[0-9]",
        ),
        Rule::always("jwt", r"\b eyJ [A-Za-z0-9_-]{8,} \. [A-Za-z0-9_-]{8,} \."),
        // In the format of crypt(3): bcrypt, MD5, SHA, yescrypt and Argon2.
        Rule::always(
            "password-hash",
            r"\$ (?: 2[aby] | [156y] | apr1 | argon2i?d? ) \$ [\w$=,./+]*? [A-Za-z0-9./+]{20}",
        ),
        Rule::new(
            "password-in-url",
            r"[a-zA-Z0-9] :// (?<user> [^\s/:@]* ) : (?<value> [^\s/]+ ) @",
            |hit| is_a_value(hit.part("value")) && hit.part("value") != hit.part("user"),
        ),
        // Database drivers have forms of their own, without a scheme.
        Rule::new(
            "password-in-url",
            r"\w [:/] (?<value> [^\s/:@]+ ) @ (?: tcp\( | // | [\w.-]+ : [0-9]{4} )",
            |hit| is_a_value(hit.part("value")) && looks_strong(hit.part("value")),
        ),
        // Webhooks, reset links and signed links, and a token in place of a user.
        Rule::new(
            "secret-url",
            r"(?: hooks\.[a-z.]+/[a-z]+/ | /api/webhooks/ | /webhookb2/
                | / (?: reset | reset-password | password-reset | magic | magic-link | invite ) /
                | [?&] (?i: sig | signature | x-(?:amz|goog)-signature | key | code | appid ) = )
              (?<value> [A-Za-z0-9%/_+=-]{20,} )
              | :// (?<user> [A-Za-z0-9]{24,} ) @",
            |hit| is_random(hit.part("value")) || is_random(hit.part("user")),
        ),
        Rule::new(
            "authorization-header",
            r"(?i) \b (?: bearer | basic | authorization : \s* [a-z-]+ ) \s+
              (?<value> [a-z0-9._~+/=-]{12,} )",
            |hit| is_random(hit.part("value")),
        ),
    ]
}

fn in_code() -> Vec<Rule> {
    vec![
        // A name, a sign such as `=` or `:`, and a value.
        Rule::new(
            "secret-assignment",
            &format!(
                r#"(?i) (?<name> {SECRET_NAME} ) \\? ["'\]]*
                (?<sign> \s* (?: : \s* &?str(?:ing)? \s* = | := | => | [:=>(]
                  | ["'] \s* , ) \s* ) {VALUE}"#
            ),
            is_assignment,
        ),
        // A command line. The first form is an option such as `--password`.
        Rule::new(
            "secret-option",
            &format!(
                r"(?: (?: ^ | \s ) --? [a-z-]* (?: pass(?:word|wd|phrase|in|out)? | token | secret
                    | api-?key | secret-string | auth ) \s+ (?: pass: )?
                  # Programs that take a password after -p
                  | \b (?: mysql\w* | mariadb\w* | mongo\w* | sshpass | login | sqlcmd | (?:un)?zip
                    | 7z | mosquitto_\w+ | ipmitool ) \b [^\n|;]*? \s -[pP] \s*
                  # A user and a password in one argument
                  | \s (?: -[uU] | --user | -a | --auth ) \s+ ['\x22]? [\w.@-]+ [:%]
                  # A line of .pgpass
                  | : (?: 5432 | \* ) : [\w*-]+ : [\w-]+ :
                  # Programs with an option of their own
                  | \b redis-cli \b [^\n|;]*? \s -a \s+ | \b ldap\w+ [^\n|;]*? \s -w \s+
                  | \b openssl \b [^\n|;]*? \s -[kK] \s+
                  | \b htpasswd \s+ -\w*b\w* \s+ \S+ \s+ \S+ \s+
                  # Redis and SQL statements
                  | \b (?: requirepass | masterauth | AUTH | (?i: identified \s by ) ) \s+
                  # A variable and its value as two arguments
                  | [A-Z] _ (?: PASSWORD | PASS | SECRET | TOKEN | KEY ) \s+
                  (?: --body \s+ | -b \s+ )?
                ) {VALUE}"
            ),
            is_an_option_value,
        ),
        // A password piped into a program.
        Rule::new(
            "secret-option",
            r#"\b echo \s+ (?: -n \s+ )? ["']? (?<value> [^\s"']+ ) ["']? \s* \| \s*
              (?: sudo \s+ -S | chpasswd | [^|\n]* --password-stdin )"#,
            |hit| is_a_value(hit.part("value")),
        ),
        // A name and a value in separate fields, as in XML settings and Kubernetes manifests.
        Rule::new(
            "secret-assignment",
            &format!(
                r#"(?i) (?<name> {SECRET_NAME} ) ["']? ,? \s+ ["']? value ["']?
                \s* (?<sign> [=:] ) \s* {VALUE}"#
            ),
            is_assignment,
        ),
        // The second argument of a call that logs in.
        Rule::new(
            "secret-assignment",
            r#"(?i) (?: log_?in | sign_?in | auth\w* | credentials? | connect ) \s* =? \s* \( \s*
              ["'] [^"']+ ["'] \s* , \s* ["'] (?<value> [^"']+ )"#,
            |hit| is_a_value(hit.part("value")) && looks_chosen(hit.part("value")),
        ),
    ]
}

fn in_prose() -> Vec<Rule> {
    vec![
        // A password told in a sentence: "the password for the wiki is ...".
        Rule::new(
            "secret-in-prose",
            &format!(
                r"(?i) \b (?<name> pass(?:word|wd|phrase|code)? | pwd? | secret
                  | community \s string
                  | (?: security | secret ) \s (?: question | answer ) | maiden \s name ) \b
                (?: \s+ (?: for | of | on | to | from | in ) (?: \s+ [\w'.-]+ ){{1,5}}?
                  (?: \s+ (?: is | was | to ) | : ) )?
                (?<verb> (?: \s+ (?: is | was | to | being | now | still | set | reset | changed
                  | been | has | just | literally | currently | as ) )* ) [,:]? \s+ \(? {VALUE}"
            ),
            is_a_told_password,
        ),
        // A user and a password, side by side.
        Rule::new(
            "secret-in-prose",
            r#"(?i) \b (?: log(?:ged|s|ging)? [\ -]? (?: in | on | into ) | sign(?:ed|s)? [\ -]? in
                | cred(?:ential)?s | account | authenticat\w+ ) \b [^\n]{0,50}?
              [\s(`] [\w.@+-]+ (?: \s / \s | [:/] | \s (?: and | with ) \s ) ["'`]?
              (?<value> [^\s"'`,;/:()]+ [0-9!] [^\s"'`,;/:()]* )"#,
            is_a_login_pair,
        ),
        // Such a word could be a name, unless the sentence is about getting in.
        Rule::new(
            "secret-in-prose",
            r"(?<value> [A-Z] [a-z]{2,} [A-Za-z0-9!@\#$%_-]{3,} )",
            is_a_made_up_password,
        ),
        // Any long token.
        Rule::new(
            "secret-in-prose",
            r"[A-Za-z0-9+/_-]{16,}",
            is_called_a_secret,
        ),
    ]
}

fn one_time_codes() -> Vec<Rule> {
    vec![
        // A PIN or a short code, after its label.
        Rule::new(
            "one-time-code",
            r"(?i) \b (?: (?: recovery | backup | 2fa | mfa | one-time | verification | security
                  | sms | login | authenticator | access | door | alarm | gate | unlock ) \s codes?
                | t?otp | pin | passcode | cvv2? | cvc ) \b
              (?: \s (?: for | on | of ) (?: \s [\w']+ ){1,3}? \s (?: is | was ) )?
              (?: \s+ (?: is | was | are | code | number ) )* [\s:=]+
              (?<value> [0-9]{3} [0-9a-z-]* | [0-9a-z]{4,5} - [a-z]* [0-9] [0-9a-z-]* )
              (?: [,;)] | \.? $ | \. \s | \b )",
            |hit| {
                !hit.has_a_unit()
                    && !hit.after().starts_with('.')
                    && !reserved::is_a_filler(hit.part("value"))
            },
        ),
        // A wallet's recovery phrase.
        Rule::always(
            "one-time-code",
            r"(?i) \b (?: (?: seed | recovery | mnemonic ) \s (?: phrase | words ) | mnemonic ) \b
              (?: \s (?: is | are ) :? \s+ | \s* [:=] \s* | \s+ ) ['\x22]? (?: [a-z]{3,8} \s ){11}",
        ),
    ]
}

fn is_a_vendor_key(hit: &Hit) -> bool {
    let key = hit.whole().trim_start_matches('_');
    let body = key.get(2..).unwrap_or_default();
    // These keys are too short to be sure of looking random.
    let is_certain =
        ["AKIA", "ASIA"].iter().any(|start| key.starts_with(start)) && !key.contains("XXXX");
    (is_certain || is_random(body) || is_mixed_case_random(body))
        && !key.contains("EXAMPLE")
        && !(key.starts_with("key-") && is_of_a_harmless_kind(hit))
        && !(key.starts_with("live_") && hit.follows(1, "pk"))
}

fn is_an_option_value(hit: &Hit) -> bool {
    let value = value_of(hit);
    let is_quoted = !hit.part("quoted").is_empty() && !is_a_name(value);
    is_a_value(value) && (looks_chosen(value) || is_random(value) || is_quoted)
}

fn is_a_login_pair(hit: &Hit) -> bool {
    let value = hit.part("value").trim_end_matches('.');
    value.len() >= 7
        && is_a_value(value)
        && looks_strong(value)
        && !value.contains(['.', '=', '_'])
        && !mentions(hit.whole(), IDENTIFIERS)
        && (!mentions(hit.whole(), "and with")
            || mentions(hit.whole(), "as user username admin root")
            || value.contains(['!', '#', '$', '@']))
}

fn value_of<'a>(hit: &'a Hit) -> &'a str {
    let value = if hit.part("quoted").is_empty() {
        hit.part("bare")
    } else {
        hit.part("quoted")
    };
    value
        .split("</")
        .next()
        .unwrap_or_default()
        .trim_end_matches(['.', ')', '}', '\\'])
}

/// Reads the word before the hit, which may be the end of a name in camel case.
fn is_of_a_harmless_kind(hit: &Hit) -> bool {
    let word = words(hit.lead()).next_back().unwrap_or_default();
    let last_part = word
        .rfind(|c: char| c.is_ascii_uppercase())
        .map_or(word, |at| &word[at..]);
    is_in(HARMLESS_KINDS, word) || is_in(HARMLESS_KINDS, last_part)
}

fn is_assignment(hit: &Hit) -> bool {
    let name = hit.part("name").to_lowercase();
    let sign = hit.part("sign");
    let value = value_of(hit);
    let name = words(&name).next().unwrap_or_default();
    let is_quoted = !hit.part("quoted").is_empty();
    // Short names are also the ends of ordinary words, such as "bypass", and have other meanings.
    let is_inside_a_word = is_in("pass pw pwd auth sid pat sess", name)
        && hit.before().ends_with(|c: char| c.is_ascii_alphabetic())
        && !hit.follows(1, "db user admin require ssh store key");
    if !is_a_value(value) || is_inside_a_word || is_a_name(value) {
        return false;
    }
    // Arguments and list items follow a name without being its value.
    if sign.contains([',', '(']) {
        return is_quoted && name != "key" && looks_strong(value) && !value.contains(' ');
    }
    let is_written_as_data = is_quoted && !value.contains(' ') || sign == "=";
    match name {
        "key" => {
            let kinds = "api apikey access secret private signing encryption license licence
                account master app client auth service subscription admin shared";
            let is_known = hit.follows(1, kinds);
            let is_qualified = hit
                .before()
                .ends_with(|c: char| c.is_ascii_alphabetic() || "_-".contains(c));
            !is_of_a_harmless_kind(hit)
                && (is_random(value) && (is_known || is_qualified || is_mixed_case_random(value))
                    || is_known && (is_written_as_data && looks_chosen(value) || is_serial(value)))
        }
        // Sessions are also what tools, this one among them, call their runs.
        "session" | "sessionid" | "sess" | "sid" => is_random(value) && !value.contains('-'),
        "password" | "passwd" | "passphrase" | "passcode" | "passwort" | "secret" | "psk" => {
            let is_a_phrase = is_quoted && (name == "passphrase" || sign.contains('='));
            is_random(value)
                || looks_chosen(value)
                || is_written_as_data
                || is_a_phrase
                || name != "secret" && ends_the_clause(hit) && is_no_remark(value)
        }
        _ => {
            !is_of_a_harmless_kind(hit)
                && (is_random(value)
                    || looks_strong(value)
                    || looks_chosen(value) && is_written_as_data && name != "auth")
        }
    }
}

/// A licence key or a UUID: several groups, with digits.
fn is_serial(value: &str) -> bool {
    value.split('-').filter(|group| group.len() >= 4).count() >= 4
        && has_digit(value)
        && value.split('-').all(|group| {
            group
                .bytes()
                .all(|byte| byte.is_ascii_hexdigit() || byte.is_ascii_uppercase())
        })
}

fn ends_the_clause(hit: &Hit) -> bool {
    hit.after().is_empty() || hit.after().starts_with(['\n', ',', ';', '"', '\''])
}

/// Not what one says about a password: "expired", "too short", "case-sensitive".
fn is_no_remark(value: &str) -> bool {
    let remarks = "incorrect invalid correct mandatory present absent unknown strong blank wrong
        visible plaintext cleartext sensitive insensitive shorter longer weaker stronger secure
        insecure unique different identical random written hidden shown stolen forgotten always
        necessary enough simple common secret private before without within neither either first
        rewritten failure success mismatch error reset change policy strength length";
    let endings = ["ed", "ing", "ly", "ble", "ion", "less"];
    value.len() >= 6
        && !value.contains(' ')
        && !mentions(value, remarks)
        && !endings
            .iter()
            .any(|end| value.to_lowercase().ends_with(end))
        && !is_a_name(value)
}

fn is_a_told_password(hit: &Hit) -> bool {
    let name = hit.part("name");
    let value = value_of(hit);
    if !is_a_value(value) {
        return false;
    }
    if name.eq_ignore_ascii_case("pass") {
        return hit.follows(4, "user username login") && looks_chosen(value);
    }
    let is_quoted = !hit.part("quoted").is_empty();
    let is_stated = mentions(hit.part("verb"), "is was to");
    // The word after "secret" is more often its name than its value.
    if name.eq_ignore_ascii_case("secret") {
        return mentions(hit.whole(), "is was") && looks_strong(value);
    }
    let is_a_phrase = is_quoted && name.eq_ignore_ascii_case("passphrase") && value.contains(' ');
    // Longer than the words that could go on with the sentence.
    let is_run_together = value.len() >= 16 && !value.contains(['_', '/']);
    let is_the_last_word =
        hit.after().is_empty() && hit.follows(8, "user username login his her my wifi admin root");
    looks_chosen(value)
        || is_random(value)
        || is_a_phrase
        || is_stated && is_the_last_word && is_no_remark(value)
        || is_stated
            && is_no_remark(value)
            && (is_quoted || is_run_together || has_digit(value) && !value.contains(['-', '.']))
}

/// A capitalised word with a number, and a symbol or a place that no identifier would have.
fn is_a_made_up_password(hit: &Hit) -> bool {
    let value = hit.part("value");
    let is_set_apart = hit.before().ends_with([':', '\'', '"']) && !hit.before().ends_with("::")
        || hit.follows(1, "with using typed entered it to is");
    let has_a_symbol = value.contains(['!', '@', '#', '$', '%']);
    let has_a_number = value
        .bytes()
        .rev()
        .take(2)
        .all(|byte| byte.is_ascii_digit());
    let access = "password passwords passphrase pw pwd login creds credentials sudo ssh unlock
        unlocks unlocked decrypt decrypts wifi vpn basic";
    value.len() >= 8
        && !hit
            .before()
            .ends_with(|c: char| c.is_ascii_alphanumeric() || "/_.-".contains(c))
        && (has_a_symbol && has_digit(value) || has_a_number && is_set_apart)
        && looks_chosen(value)
        && is_a_value(value)
        && hit.is_near(access)
}

/// A random string, shortly after a word for a secret or for its use.
fn is_called_a_secret(hit: &Hit) -> bool {
    let value = hit.whole();
    let is_opaque = is_mixed_case_random(value)
        || is_serial(value)
            && hit.follows(4, "api license licence product activation secret token")
        || !value.contains('/') && words(value).any(|run| run.len() >= 16 && is_random(run));
    let is_a_file =
        hit.after().starts_with('.') && hit.after()[1..].starts_with(char::is_alphabetic);
    // Vendors prefix the ids of objects as they do keys.
    let prefix = value.split(['_', '-']).next().unwrap_or_default();
    let id_prefixes = "req cus pi ch sub evt acct msg run job txn ord usr user org price prod pk in
        pm cs toolu call chatcmpl file build sha256 sha384 sha512";
    if !is_opaque || is_a_file || is_in(id_prefixes, prefix) {
        return false;
    }
    let secrets = "key apikey token secret credential credentials password pat cookie totp 2fa mfa";
    // The form `user:secret`, as HTTP clients take it.
    let is_after_a_user = hit.before().ends_with(':')
        && (hit.follows(1, "admin bot ci deploy root api svc")
            || is_mixed_case_random(value) && hit.is_near("curl auth login"));
    if is_after_a_user
        && !hit.is_near("image tag tagged docker pushed pulled")
        && !hit.follows(1, IDENTIFIERS)
    {
        return true;
    }
    let uses = "login authenticate authenticated authenticates auth authorized authorised";
    let mut lead = words(hit.lead()).rev().take(8).enumerate();
    while let Some((distance, word)) = lead.next() {
        if is_in(IDENTIFIERS, word) || distance == 0 && is_in("in at request job run build", word) {
            return false;
        }
        if is_in(secrets, word) {
            let is_close = distance <= 4 || is_mixed_case_random(value);
            return is_close && !lead.take(2).any(|(_, kind)| is_in(HARMLESS_KINDS, kind));
        }
        if is_in(uses, word) && is_mixed_case_random(value) {
            return true;
        }
    }
    hit.precedes(1, "as is") && hit.precedes(5, secrets) && !hit.precedes(5, HARMLESS_KINDS)
}
