//! Personal identifiers, and card and account numbers.

use super::words::{digits, mentions};
use super::{Hit, Rule, reserved};

/// What stands before a number that identifies a person or their account.
const LABEL: &str = r"(?:
      # Documents, by their English names
      ssn | sin | social [\ _] (?: security | insurance ) | passport | nino | ni [\ _]
      (?: number | no )
    | (?: driv(?:er'?s?|ing) | his | her ) [\ _] licen[cs]e | licen[cs]e [\ _] (?: plate | number )
    | number \s plate | national [\ _] (?: id\w* | insurance | regist\w+ )
    | tax (?:payer)? [\ _] (?: id\w* | file | number | reference | code )
    | (?: id | identity | green | health | insurance | residence ) [\ _] (?: card | permit )
    # National schemes
    | i?tin | ein | utr | tfn | nhs | aadhaa?r | pan | cpf | bsn | dni | nie | nif | nir | curp
    | rut
    | pesel | pps n? | nric | hkid | cnic | nin | ahv | cpr | ird | ohip | personnummer
    | steuer[a-z-]+
    | \w*versicherungsnummer | s\xC3\xA9curit\xC3\xA9 \s sociale | my \s number | oib | afm | cnp
    | codice \s fiscale | medicare | medicaid | mrn | mbi | medical [\ _] record | iban | bsb
    | clabe
    # Words that count only before `number` or `id`
    | (?: policy | claim | routing | account | acct | checking | savings | member | membership
      | group
      | patient | card | visa | voter | identity | id | insurance | registration | personal | loan
      | hospital | chart | pension | benefit | tax )
      [\ _]? (?: number | no \b \.? | num \b | \# )
    | (?: member | subscriber | policy | claim | insurance | patient | emirates | voter | student
      | government | state | resident | citizen ) [\ _]? id
    # Bank details
    | routing | aba | sort [\ _] code | acct | a/c 
    | (?: bank | checking | savings | current | beneficiary | payee | brokerage ) [\ _] account
    # Words that count only after a possessive
    | (?: his | her | my | 's ) \s (?: \w+ \s )? (?: policy | claim | account | id | social ) )";

pub fn rules() -> Vec<Rule> {
    [personal_identifiers(), cards_and_accounts()]
        .into_iter()
        .flatten()
        .collect()
}

fn personal_identifiers() -> Vec<Rule> {
    vec![
        // Formats that need no label: US, UK, Brazil, Italy, Mexico and Switzerland.
        Rule::new(
            "personal-identifier",
            r"(?: ^ | [^\w-] ) (?: [0-9]{3} - [0-9]{2} - [0-9]{4}
              | [A-Z]{2} (?: \s [0-9]{2} ){3} \s [A-D]
              | [0-9]{3} \. [0-9]{3} \. [0-9]{3} - [0-9]{2}
              | [A-Z]{6} [0-9]{2} [A-Z] [0-9]{2} [A-Z] [0-9]{3} [A-Z]
              | [A-Z]{4} [0-9]{6} [HM] [A-Z]{5} [A-Z0-9] [0-9]
              | 756 \. [0-9]{4} \. [0-9]{4} \. [0-9]{2} ) \b",
            |hit| !hit.after().starts_with('-') && !hit.whole().contains("000-00"),
        ),
        // A label, some linking words, and the value.
        Rule::new(
            "personal-identifier",
            &format!(
                r#"(?i) (?: \b | _ ) {LABEL}
                (?: \s (?: on | for | from | of | in ) (?: \s [\w'-]+ ){{1,3}} \s
                  (?: is | was | reads ) )?
                (?: [\ _]* (?: number | no | id | card | is | was | as | of | reads | shows | on
                  | file
                  | ending | ends | in | with | for | the | his | her | user | customer
                  | patient ) \b \.? )*
                [\s:=\#"'(,]+ (?<value> (?: [a-z]{{1,3}} \s )? [a-z0-9] [a-z0-9./-]*
                  (?: \s [0-9][0-9.-]* )* )"#
            ),
            is_an_identifier,
        ),
        // An insurance policy's or claim's number.
        Rule::new(
            "personal-identifier",
            r"(?i) \b (?: policy | claim ) \s \#? (?<value> [a-z]{0,4} -? [0-9] [a-z0-9-]{5,} )",
            |hit| {
                is_an_identifier(hit)
                    && hit.is_near("his her belongs holder policyholder insurer insurance lapsed")
            },
        ),
        // A car's number plate.
        Rule::new(
            "personal-identifier",
            r"\b plate (?: \s (?: is | was | number ) )* :? \s
              (?<value> [A-Z0-9]{2,4} [\ -]? [A-Z0-9]{3,4} ) \b",
            |hit| !digits(hit.part("value")).is_empty(),
        ),
        Rule::always(
            "date-of-birth",
            r#"(?i) (?: \b | _ )
              (?: date [\ _]? of [\ _]? birth | dob | d\.o\.b\.? | birth [\ _]? (?: date | day )
                | born )
              (?: \s+ (?: is | was | on | as | of | the | in (?: \s \w+ \s on )? ) )* [\s:="',(]+
              (?: [0-9]{1,4} [/.-] [0-9]{1,2} [/.-] [0-9]{2,4}
                | (?: [0-9]{1,2} \w* \s (?: of \s )? )?
                  (?: jan | feb | mar | apr | may | jun | jul | aug | sep | oct | nov | dec )
                  \w* (?: \.? \s [0-9] | , ) )"#,
        ),
    ]
}

fn cards_and_accounts() -> Vec<Rule> {
    vec![
        // A card network's prefix, and 14 to 16 digits in all.
        Rule::new(
            "card-number",
            r"(?: ^ | [^\w.-] ) (?: 4[0-9] | 5[0-8] | 2[2-7] | 3[04-8] | 6[0-7] ) [0-9]{2}
              (?: (?: [\ .-]? [0-9]{4} ){3} | [\ -]? [0-9]{6} [\ -]? [0-9]{4,5} ) \b",
            // A mistyped number still gives most of the card away.
            |hit| {
                let is_a_card = passes_luhn(&digits(hit.whole()))
                    || hit.follows(4, "card visa mastercard amex debit cc");
                is_a_card && !reserved::is_a_card_or_an_account(hit.whole())
            },
        ),
        // The last four digits of a person's card or account.
        Rule::new(
            "card-number",
            r"(?i) \b (?: card | visa | mastercard | amex | account | ssn ) \s
              (?: ends | ending | last \s (?: four | 4 ) ) (?: \s [a-z]+ ){0,2} \s [0-9]{4} \b",
            |hit| hit.follows(3, "his her my their s"),
        ),
        // An IBAN.
        Rule::new(
            "bank-account",
            r"\b [A-Z]{2} [0-9]{2} (?: \s? [A-Z0-9]{4} ){2,7} (?: \s? [0-9]{1,3} )? \b",
            |hit| is_an_iban(hit.whole()) && !reserved::is_a_card_or_an_account(hit.whole()),
        ),
    ]
}

/// As opposed to a date, a quantity, a mask or the UUID of a row.
fn is_an_identifier(hit: &Hit) -> bool {
    let value = hit.part("value");
    let digits = digits(value);
    let is_a_code = value.len() >= 7 && !value.contains(|c: char| c.is_ascii_lowercase());
    let is_a_uuid = value.trim_end_matches('.').len() == 36 && value.matches('-').count() == 4;
    (digits.len() >= 5 || digits.len() >= 3 && is_a_code)
        && digits.iter().any(|digit| Some(digit) != digits.first())
        && !is_a_date(value)
        && !is_a_uuid
        && !reserved::is_a_card_or_an_account(value)
        && !hit.has_a_unit()
        && !mentions(value, "iso rfc utf sha cve")
        && !hit.follows(2, "aws cloud")
}

pub fn is_a_date(text: &str) -> bool {
    text.get(..10)
        .is_some_and(|start| start.contains('-') && start.parse::<jiff::civil::Date>().is_ok())
}

fn passes_luhn(digits: &[u32]) -> bool {
    // Every second digit from the right is doubled.
    let weighted = digits
        .iter()
        .rev()
        .enumerate()
        .map(|(place, digit)| if place % 2 == 1 { digit * 2 } else { *digit });
    weighted.map(|value| value / 10 + value % 10).sum::<u32>() % 10 == 0
}

/// ISO 7064: with the first four characters moved to the end, and letters read as 10 to 35, the
/// number leaves 1 when divided by 97.
fn is_an_iban(text: &str) -> bool {
    let mut values: Vec<_> = text.chars().filter_map(|c| c.to_digit(36)).collect();
    values.rotate_left(4);
    let mut remainder = 0;
    for &value in &values {
        let shift = if value < 10 { 10 } else { 100 };
        remainder = (remainder * shift + value) % 97;
    }
    values.len() >= 15 && remainder == 1
}
