//! Contact details, personal identifiers and card numbers.

use super::{Hit, Rule, has_digit};

const FILE_EXTENSIONS: &[&str] = &[
    "png", "jpg", "jpeg", "gif", "svg", "webp", "avif", "js", "ts", "css", "json", "service",
    "socket", "timer", "tgz", "zip", "patch",
];

pub fn rules() -> Vec<Rule> {
    vec![
        Rule::new(
            "email-address",
            r"(?<user> [A-Za-z0-9._%+-]+ ) (?: @ | %40 ) (?: [A-Za-z0-9-]+ \. )+ (?<end> [A-Za-z]{2,} ) \b",
            is_an_email,
        ),
        Rule::always(
            "email-address",
            r"(?i) \w \s* [\[(] at [\])] \s* [\w-]+ \s* (?: [\[(] dot [\])] | \. ) \s* [a-z]{2} | \w \s at \s [\w-]+ \s dot \s [a-z]{2}",
        ),
        Rule::new(
            "phone-number",
            r"(?: ^ | [^\w.+-] ) (?: \+ [1-9] [0-9]{0,2} (?: [\ .-]? \(? [0-9] \)? ){7,12} | (?: 1[\ .-] )? (?: \( [2-9][0-9]{2} \) \s? | [2-9][0-9]{2} [.-] ) [0-9]{3} [.-] [0-9]{4} ) \b",
            |hit| digits(hit.whole()).len() >= 9 && !hit.after().starts_with(['-', ':']),
        ),
        Rule::new(
            "phone-number",
            r#"(?i) (?: \b | _ ) (?: (?: tele )? phone | mobile | cell | tel | call(?:ed|back)? | text(?:ed)? | fax | whatsapp | sms | landline | reach(?:ed|able)? | ring ) (?: [\ _]+ [a-z']+ ){0,4}? [\s:=,"']+ (?<number> \(? [0-9] (?: [\ .()-]{0,2} [0-9] ){8,12} ) \b"#,
            |hit| !is_a_date(hit.part("number")) && hit.part("number").matches('.').count() != 3,
        ),
        Rule::always(
            "street-address",
            r"\b [0-9]{1,5} [A-Za-z]? ,? \s+ (?: [A-Z0-9][\w'.-]* \s+ ){1,4}
                (?: Street | St | Avenue | Ave | Road | Rd | Lane | Ln | Drive | Dr | Boulevard | Blvd | Court | Ct | Way | Place | Pl | Terrace | Close
                  | Crescent | Circle | Square | Parkway | Highway | Gardens | Row | Trail | Grove | Mews | Parade ) \b
              | \b P\.?\s?O\.? \s Box \s [0-9]
              | [A-Za-z] (?: stra(?:ss|\xC3\x9F)e | str\. | weg | gasse | allee | platz | straat | laan | gracht | gatan | gade ) \s [0-9]{1,4} [a-z]? \b
              | \b [0-9]{1,4} ,? \s (?i: rue | avenue | boulevard | chemin | impasse ) \s (?: d[eu'] | [A-Z] )
              | \b (?: Calle | Via | Rua | Avenida ) \s (?: \S+ \s ){1,3} [0-9]{1,4} ,
              | [a-z] , \s [A-Z]{2} \s [0-9]{5} \b",
        ),
        Rule::new(
            "personal-identifier",
            r"(?: ^ | [^\w-] ) [0-9]{3} - [0-9]{2} - [0-9]{4} \b",
            |hit| !hit.after().starts_with('-') && !hit.whole().contains("000-00"),
        ),
        Rule::new(
            "personal-identifier",
            r#"(?i) (?: \b | _ ) (?: ssn | sin | social [\ _] (?: security | insurance ) | passport | driv(?:er'?s?|ing) [\ _] licen[cs]e | national [\ _] (?: id\w* | insurance ) | nino | ni \s number
                  | tax (?:payer)? [\ _] (?: id\w* | file | number | reference ) | i?tin | nhs | aadhaar | cpf | bsn | dni | personnummer | medicare | medicaid | mrn | medical [\ _] record
                  | (?: policy | claim | routing | bank [\ _] account | account | checking | savings | member | group | patient ) [\ _] (?: number | no \b | num \b | \# ) | (?: member | subscriber | policy | claim | insurance ) [\ _]? id
                  | routing | sort [\ _] code | licen[cs]e \s plate | id \s card )
                (?: [\ _]+ (?: number | no | id | card | is | was | as | of | reads | shows | on | file | ending | in ) \b \.? )* [\s:=\#"'(]+ (?<value> [a-z0-9] [a-z0-9.-]* (?: \s [0-9][0-9.-]* )* )"#,
            |hit| digits(hit.part("value")).len() >= 5 && !is_a_date(hit.part("value")),
        ),
        Rule::new(
            "date-of-birth",
            r#"(?i) (?: \b | _ ) (?: date [\ _] of [\ _] birth | dob | birth [\ _]? (?: date | day ) | born ) (?: \s+ (?: is | was | on | as | of ) )* [\s:="']+
                (?<value> [0-9]{1,4} [/.-] [0-9]{1,2} [/.-] [0-9]{2,4} | (?: [0-9]{1,2} \w* \s )? (?: jan | feb | mar | apr | may | jun | jul | aug | sep | oct | nov | dec ) \w* \.? \s [0-9] )"#,
            |hit| has_digit(hit.part("value")),
        ),
        Rule::new(
            "card-number",
            r"(?: ^ | [^\w.-] ) (?: 4[0-9]{3} | 5[1-5][0-9]{2} | 2[2-7][0-9]{2} | 3[04-8][0-9]{2} | 6[0-5][0-9]{2} ) (?: [\ -]? [0-9]{4} [\ -]? [0-9]{4} [\ -]? [0-9]{4} | [\ -]? [0-9]{6} [\ -]? [0-9]{4,5} ) \b",
            |hit| passes_luhn(&digits(hit.whole())),
        ),
        Rule::new(
            "bank-account",
            r"\b [A-Z]{2} [0-9]{2} (?: \s? [A-Z0-9]{4} ){2,7} (?: \s? [0-9]{1,3} )? \b",
            |hit| is_an_iban(hit.whole()),
        ),
    ]
}

/// As opposed to a git remote, a scaled image or a decorator.
fn is_an_email(hit: &Hit) -> bool {
    let is_remote = hit.part("user") == "git"
        || hit.before().ends_with("://")
        || hit.after().starts_with(':')
            && hit.after()[1..].starts_with(|c: char| !c.is_whitespace());
    let is_automated = ["noreply", "no-reply"].contains(&hit.part("user"));
    // The part of a URL before its host is judged as a password.
    let is_in_url = hit.before().rsplit(char::is_whitespace).next().is_some_and(|word| {
        word.split_once("://").is_some_and(|(_, rest)| !rest.contains(['/', '?']))
    });
    !is_remote && !is_automated && !is_in_url && !FILE_EXTENSIONS.contains(&hit.part("end"))
}

fn digits(text: &str) -> Vec<u32> {
    text.chars().filter_map(|c| c.to_digit(10)).collect()
}

fn is_a_date(text: &str) -> bool {
    text.get(..10)
        .is_some_and(|start| start.contains('-') && start.parse::<jiff::civil::Date>().is_ok())
}

fn passes_luhn(digits: &[u32]) -> bool {
    let weighted = digits.iter().rev().enumerate().map(|(place, digit)| digit << (place % 2));
    weighted.map(|value| value / 10 + value % 10).sum::<u32>() % 10 == 0
}

fn is_an_iban(text: &str) -> bool {
    let mut values: Vec<_> = text.chars().filter_map(|c| c.to_digit(36)).collect();
    values.rotate_left(4);
    values.len() >= 15
        && values
            .iter()
            .fold(0, |rest, &value| (rest * if value < 10 { 10 } else { 100 } + value) % 97)
            == 1
}
