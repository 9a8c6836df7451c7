//! A person's health, insurance and money.
//!
//! Software for clinics, insurers and banks is full of the same words, so a term counts only when
//! it is said of someone. The more a sentence is about software, the closer the tie must be.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::vocabulary::{HEALTH_HINTS, INSURANCE_HINTS, MONEY_HINTS};
use super::words::{is_in, mentions, words};
use super::{Hit, Rule, pattern_of, vocabulary};

/// Words that nearly always mean one real person.
const INDIVIDUALS: &str = "he she his her him wife husband spouse mother father mom mum dad son
    daughter sister brother girlfriend boyfriend grandmother grandfather aunt uncle colleague
    coworker teammate roommate";
/// Words for a person that specifications use too.
const ROLES: &str = "user customer patient client employee owner maintainer reporter tester member
    applicant contractor founder cofounder developer dev engineer author reviewer caller tenant
    borrower policyholder claimant subscriber student intern contributor operator requester holder
    lead volunteer driver resident designer analyst admin director teacher nurse ceo cto freelancer
    consultant landlord candidate neighbor neighbour partner child kid baby family friend manager
    boss someone person man woman buyer seller guest donor worker cardholder sponsor pm pt";
const SOFTWARE: &str = "api app badge banner branch button calculator calculation category chart
    checkbox class classifier code codes column component config csv dashboard data dataset database
    demo docs dropdown endpoint engine enum example examples feature field fields filter fixture
    fixtures flag flow form function handler icon importer input integration label library list
    logic lookup mapping menu model module option page parser picker pipeline query questionnaire
    refactor regex reminder reminders report route router rule rules schema screen search section
    seed selector service slider state status string suite tab table tag template test tests toggle
    tracker type ui validation validator view widget wizard workflow warning alert link
    codebase repo compiler linter";
/// Words that show a "worker", a "client" or a "policy" to be a program's.
const MACHINERY: &str =
    "queue scheduler thread threads process cache server socket cluster node pod
    container http jwt iam cors retry retries timeout webhook cron daemon disk memory cpu lock
    mutex buffer redirects commit merge bucket sandbox null returns";
const ALSO_PROGRAMS: &str = "worker client tenant driver manager child operator subscriber caller";
/// What makes a person a made-up one, or any one.
const SUPPOSING: &str = "if whether when whenever unless lets allows any every each per synthetic
    fake mock mocked dummy test sample demo fixture seeded seed example fictional simulated";
/// What makes a case history test data.
const MADE_UP: &str = "fixture fixtures synthetic fake mock seed fictional";
/// Verbs that tie what follows to their subject.
const LINKS: &str = "has had have is was am been m s ve takes take took taking gets got get needs
    suffers suffered owes owe earns earned makes lost filed said says told mentioned mentions wrote
    disclosed explained admitted reports lives uses relies receives underwent started went pays paid
    cannot can inherited borrowed defaulted missed maxed broke tested survived developed presented
    presents sees attends goes declared faces gave relapsed";
/// Words that start a sentence with a capital, and are nobody's name.
const NOT_NAMES: &str = "it this that there what which nothing everything one none each build
    coverage output result ci claim policy plan premium balance amount salary income dose diagnosis
    goal error support the a an";

/// Words that, right before a term, make it someone's even where the subject is left out.
static PREDICATE: LazyLock<Regex> = LazyLock::new(|| {
    pattern_of(
        r"(?i) (?: \b (?: diagnos(?:ed|is) (?: \s with | \s of | : ) | dx [:=]? | rx [:=]
          | treated \s for
            | recovering \s from | suffer(?:s|ing) \s from | history \s of | undergoing | battling
            | living \s with | died \s of | weeks | months | year-old \s (?: \w+ \s )? with )
          | (?: ^ | [,:;] \s ) (?: has | had | is | was | takes | currently | recently ) )
        \s? (?: [\w-]+ \s ){0,2} $",
    )
});

pub fn rules() -> Vec<Rule> {
    vec![
        Rule::new("health", &vocabulary::health(), is_said_of_someone),
        Rule::new("insurance", &vocabulary::insurance(), is_said_of_someone),
        Rule::new("finances", &vocabulary::money(), is_said_of_someone),
        Rule::new("health", &any_of(HEALTH_HINTS), |hit| {
            is_hinted(hit, HEALTH_HINTS)
        }),
        Rule::new("insurance", &any_of(INSURANCE_HINTS), |hit| {
            is_hinted(hit, INSURANCE_HINTS)
        }),
        Rule::new("finances", &any_of(MONEY_HINTS), |hit| {
            is_hinted(hit, MONEY_HINTS)
        }),
    ]
}

fn any_of(list: &str) -> String {
    format!(
        r"(?i) \b (?: {} ) \b",
        words(list).collect::<Vec<_>>().join("|")
    )
}

/// For what the vocabulary lacks: two hints, or a hint and a sum, in a sentence about a person.
fn is_hinted(hit: &Hit, hints: &str) -> bool {
    let has_another_hint = words(hit.lead())
        .chain(words(hit.tail()))
        .any(|word| is_in(hints, word) && !hit.whole().eq_ignore_ascii_case(word));
    let has_a_sum = [hit.lead(), hit.tail()]
        .iter()
        .any(|text| text.contains(['$', '£', '€']));
    let is_of_an_individual = hit.is_near(INDIVIDUALS);
    (has_another_hint || has_a_sum && is_of_an_individual)
        && (is_of_an_individual || has_a_subject(hit) && !hit.is_near(SOFTWARE))
        && !hit.is_near(MACHINERY)
        && !hit.is_near("test tests tech technical module code refactor bug fixed added")
        && !names_software(hit)
        && !is_supposed(hit)
}

fn is_said_of_someone(hit: &Hit) -> bool {
    if names_software(hit) || is_supposed(hit) {
        return false;
    }
    let is_about_software = hit.is_near(SOFTWARE) || hit.is_near(MACHINERY);
    mentions(hit.whole(), INDIVIDUALS)
        || hit.is_near(INDIVIDUALS)
        || has_a_subject(hit) && !(hit.is_near(MACHINERY) && hit.follows(6, ALSO_PROGRAMS))
        || PREDICATE.is_match(hit.lead().as_bytes()) && !hit.follows(12, MADE_UP)
        || !is_about_software && (stands_alone(hit) || has_a_person_nearby(hit))
}

/// Part of an identifier, a quoted search term, or a phrase such as "pregnancy tracker".
fn names_software(hit: &Hit) -> bool {
    let is_in_a_name = hit.before().ends_with(['/', '_', '.', '`'])
        || hit.after().starts_with(['_', '/', '.'])
            && hit.after()[1..].starts_with(|c: char| c.is_ascii_alphabetic());
    let is_quoted = hit.before().ends_with(['"', '\''])
        && hit.after().starts_with(['"', '\''])
        && !hit.follows(1, "diagnosis dx condition conditions medication");
    let phrase = hit
        .tail()
        .split([',', ';', ':', '(', '.'])
        .next()
        .unwrap_or_default();
    let joins =
        "and or so but the a an in on at to for with by of his her my this that since which";
    let heads_a_phrase = words(phrase)
        .take(2)
        .take_while(|word| !is_in(joins, word))
        .any(|word| is_in(SOFTWARE, word));
    let is_done_to_software = hit.precedes(1, "on against") && hit.precedes(3, SOFTWARE);
    let edits = "added adds add renamed removed implemented mapped maps typed searched searches
        filter filters filtered selected selects spelled misspelled translated hardcoded";
    let is_edited =
        hit.follows(3, edits) && hit.is_near(SOFTWARE) && !hit.follows(1, "his her my has");
    is_in_a_name || is_edited || is_quoted || heads_a_phrase || is_done_to_software
}

/// "If a patient has…", "the test customer owes…", "as a member, I want…".
fn is_supposed(hit: &Hit) -> bool {
    let lead: Vec<_> = words(hit.lead()).collect();
    // "A user without…" is a kind of user, where "a user has…" is one of them.
    let is_a_kind = lead.len() >= 2
        && is_in("a an", lead[0])
        && is_in(ROLES, lead[1])
        && is_in(
            "with without who on",
            lead.get(2)
                .copied()
                .or(words(hit.whole()).next())
                .unwrap_or_default(),
        );
    is_a_kind || (0..lead.len()).any(|at| is_in(ROLES, lead[at]) && is_supposed_after(&lead[..at]))
}

/// Whether these words, right before a role, make it a made-up person or any person.
fn is_supposed_after(before: &[&str]) -> bool {
    match before {
        [.., last] if is_in(SUPPOSING, last) => true,
        [opening, article] if is_in("as", opening) => is_in("a an", article),
        [.., condition, article] => {
            is_in("if whether when unless given", condition) && is_in("a an the", article)
        }
        _ => false,
    }
}

/// A person and a verb before the term, with no part of the software in between.
fn has_a_subject(hit: &Hit) -> bool {
    // The term may start with its own verb or possessive.
    let lead: Vec<_> = words(hit.lead())
        .chain(words(hit.whole()).take(1))
        .collect();
    let start = lead
        .iter()
        .rposition(|word| is_in(SOFTWARE, word))
        .map_or(0, |at| at + 1);
    let is_mine = hit.follows(2, "my") || mentions(hit.whole(), "my");
    is_mine
        || (start..lead.len()).any(|at| {
            let subject = lead[at];
            let rest = &lead[at + 1..];
            if is_in(ROLES, subject) {
                is_linked(rest, 3) && rest.len() <= 12 && !is_in("can", rest[0])
            } else if is_in("i they", subject) {
                is_linked(rest, 1) && rest.len() <= 6 && !is_in("tested can", rest[0])
            } else {
                is_a_name(subject) && is_linked(rest, 1) && rest.len() <= 8
            }
        })
}

/// Whether one of the first `within` words is a linking verb.
fn is_linked(words: &[&str], within: usize) -> bool {
    words.iter().take(within).any(|word| is_in(LINKS, word))
}

fn is_a_name(word: &str) -> bool {
    let mut letters = word.chars();
    letters
        .next()
        .is_some_and(|first| first.is_ascii_uppercase())
        && letters.all(|letter| letter.is_ascii_lowercase())
        && !is_in(NOT_NAMES, word)
        && !["ing", "tion", "ment", "ance"]
            .iter()
            .any(|end| word.ends_with(end))
}

/// Phrases that are said of nothing but people.
fn stands_alone(hit: &Hit) -> bool {
    let phrase = hit.whole().to_lowercase();
    let phrases = [
        "uninsured",
        "no insurance",
        "no health insurance",
        "medical condition",
        "serious disease",
        "diagnosed with",
        "prescribed",
        "tested positive",
        "for bankruptcy",
        "behind on",
        "laid off",
    ];
    phrases.iter().any(|known| phrase.contains(known))
        || mentions(&phrase, "their")
        || phrase.ends_with("mg") && hit.is_near("daily twice nightly takes taking")
}

fn has_a_person_nearby(hit: &Hit) -> bool {
    // "The user can…" and "should" describe what software offers.
    let is_a_requirement = hit.follows(8, "can should must may enters selects picks chooses");
    !is_a_requirement && (hit.is_near(ROLES) || mentions(hit.text, INDIVIDUALS))
}
