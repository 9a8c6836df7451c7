//! Ways to reach or find a person.

use super::words::{digits, is_in, mentions, words};
use super::{Hit, Rule, reserved};

const FILE_EXTENSIONS: &str =
    "png jpg jpeg gif svg webp avif js ts css json service socket timer tgz zip patch";
/// Words that make a number or a street someone's.
const PHONE_WORDS: &str = "phone phones telephone mobile mob cell cellphone tel ph call called
    callback calling text texted fax whatsapp signal sms landline reach reached reachable ring rang
    dial dialled dialed contact msisdn voicemail telefon telefono handy phonenumber";
const HOME_WORDS: &str = "lives live living lived resides moved address home ship ships shipped
    shipping deliver delivery delivered flat apt apartment house mail send sent post parcel
    courier unit visit";

pub fn rules() -> Vec<Rule> {
    [
        emails(),
        phones_and_handles(),
        addresses_by_shape(),
        addresses_by_context(),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn emails() -> Vec<Rule> {
    vec![
        Rule::new(
            "email-address",
            // The escapes are letters beyond ASCII: Latin, Greek and Cyrillic.
            r"(?<user> (?: [A-Za-z0-9._%+-] | [\xC3-\xD3][\x80-\xBF] )+ ) (?: @ | %40 )
              (?<domain> (?: (?: [A-Za-z0-9-] | [\xC3-\xD3][\x80-\xBF] )+ \. )+ (?<end> [A-Za-z]{2,} ) ) \b",
            is_an_email,
        ),
        // Spelled out, as in `name [at] host [dot] org`.
        Rule::always(
            "email-address",
            r"(?i) \w \s* [\[({] at [\])}] \s* [\w-]+ \s* (?: [\[({] dot [\])}] | \. ) \s* [a-z]{2}
              | \w \s at \s [\w-]+ \s dot \s [a-z]{2}
              | \w \s at \s (?: gmail | hotmail | yahoo | protonmail | icloud ) \. com",
        ),
    ]
}

fn phones_and_handles() -> Vec<Rule> {
    vec![
        // Grouped as only phone numbers are. The first form is international, with a plus sign.
        Rule::new(
            "phone-number",
            r"(?: ^ | [^\w.+-] ) (?: \+ [1-9] [0-9]{0,2} (?: [\ .-]? \(? [0-9] \)? ){7,12}
              # North American
              | (?: 1[\ .-] )? (?: \( [2-9][0-9]{2} \) \s? | [2-9][0-9]{2} [.-] )
                [0-9]{3} [.-] [0-9]{4}
              # An area code in brackets
              | \( 0? [1-9][0-9]{0,3} \) \s [0-9]{3,5} [\ -] [0-9]{4}
              # National, with a leading zero
              | 0 [1-9] [0-9]{1,3} (?: [\ -] [0-9]{3,4} [\ -] [0-9]{3,4} | \s [0-9]{6,8} )
              # French, in pairs
              | 0 [1-9] (?: [\ .] [0-9]{2} ){4} ) \b",
            |hit| {
                digits(hit.whole()).len() >= 9
                    && !hit.after().starts_with(['-', ':'])
                    && could_be_dialled(hit)
                    && !hit.follows(1, "build version v size sizes shape isbn bytes offset diff")
                    && !hit.is_near("permissions mode modes umask chmod octal")
            },
        ),
        // Any 7 to 14 digits.
        Rule::new(
            "phone-number",
            r"\(? \b [0-9] (?: [\ .()-]{0,2} [0-9] ){6,13} \b",
            is_a_phone,
        ),
        // A person's handle on a messenger, or a link to their profile.
        Rule::always(
            "contact-handle",
            r"(?i) \b (?: his | her | my | their | [a-z]+'s ) \s (?: personal \s )?
              (?: telegram | instagram | signal | skype | wechat | discord | snapchat | twitter
                | facebook | line | whatsapp )
              (?: \s (?: handle | id | username ) :? \s (?: is \s )? [@\w]+ [_.0-9] \w
                | (?: \s \w+ ){0,2} [:,]? \s @\w )
              | linkedin\.com/in/ \w | \b wa\.me/ [0-9]",
        ),
    ]
}

fn addresses_by_shape() -> Vec<Rule> {
    vec![
        // English: a number, capitalised words, and a kind of street.
        Rule::new(
            "street-address",
            r"\b [0-9]{1,5} [A-Za-z]? ,? \s+ (?: [A-Z0-9][\w'.-]* \s+ ){1,4}
              (?: Street | St | Avenue | Ave | Road | Rd | Lane | Ln | Drive | Dr | Boulevard | Blvd
                | Court | Ct | Way | Place | Pl | Terrace | Close | Crescent | Circle | Square
                | Parkway | Pkwy | Highway | Hwy | Gardens | Row | Trail | Grove | Mews | Parade
                | Loop | Cres | Pike | Plaza | Alley | Quay | Marg | Nagar | STREET | AVENUE | ROAD
                | ST | AVE | RD ) \b",
            |hit| {
                // These also end the names of products and buttons.
                let kind = words(hit.whole()).next_back().unwrap_or_default();
                let is_a_street = !is_in("way drive close row circle square place loop", kind)
                    || hit.after().starts_with(',')
                    || hit.follows(1, "at")
                    || hit.is_near(HOME_WORDS);
                is_a_street && !reserved::is_a_street(hit.whole())
            },
        ),
        // Post boxes, streets in other languages, and postcodes.
        Rule::always(
            "street-address",
            r"\b (?i: P\.?\s?O\.? \s Box | Postfach | Postbus ) \s [0-9]
              # German, Dutch and Nordic streets, with the number last
              | [A-Za-z] (?: \s S | s ) tra(?:ss|\xC3\x9F)e \s [0-9]
              | [A-Za-z] (?: str\. | weg | gasse | allee | platz | straat | laan | gracht | gatan?
                | gade | vej | veien | v\xC3\xA4gen | katu | damm | ufer | plein | kade )
                \s [0-9]{1,4} [a-z]? \b
              # French streets
              | \b [0-9]{1,4} (?: \s? bis )? ,? \s (?i: rue | avenue | boulevard | chemin | impasse
                | all\xC3\xA9e | quai ) \s (?: d[eu'] | [A-Z] )
              # Spanish, Italian, Portuguese, Polish and Malay streets
              | \b (?: Calle | Carrer | Via | Viale | Piazza | Corso | Rua | Avenida | Av\. | Paseo
                | ul\. | ulica | Jalan | Jl\. ) \s (?: [a-z]{2,5} \s ){0,2} [A-Z] \S* \s
                (?: \S+ \s ){0,3} [0-9]{1,4} [A-Za-z]? (?: [,/] | \.? $ )
              | \b [0-9]{1,4} ,? \s (?: Jalan | Calle | Rua ) \s [A-Z]
              # Postcodes: US, Australia, UK and Canada
              | [a-z] , \s [A-Z]{2} \s [0-9]{5} \b
              | \b (?: NSW | VIC | QLD ) \s [0-9]{4} \b
              | \b [A-Z]{1,2} [0-9] [0-9A-Z]? \s [0-9] [ABD-HJLNP-UW-Z]{2} (?: [,.] | $ )
              | \b [A-Z][0-9][A-Z] \s [0-9][A-Z][0-9] \b
              # A Japanese block number
              | \b [0-9]{1,2} - [0-9]{1,2} - [0-9]{1,2} \s [A-Z] [\w,\ ]+ -
              (?: ku | shi | cho ) \b",
        ),
    ]
}

fn addresses_by_context() -> Vec<Rule> {
    vec![
        // Without capitals or a known kind of street, only the sentence shows an address.
        Rule::new(
            "street-address",
            r"\b [0-9]{1,5} [a-z]? \s (?: [a-z]+ \s ){1,2}
                (?: street | st | road | rd | avenue | ave | lane | crescent | terrace ) \b
              | \b [0-9]{1,5} [a-z]? \s (?: [A-Z][a-z]+ \s? ){2,3} , \s [A-Z]
              | \b [0-9]{1,4} [a-z]? , \s [0-9]{4,6} \s [A-Z][a-z\x80-\xFF]
              | \b (?: Flat | Apt\.? | Apartment | Plot | House | Block
                | Unit ) \s \#? [0-9]+ [A-Za-z]? ,",
            |hit| {
                hit.is_near(HOME_WORDS)
                    || hit.follows(3, "he she his her")
                    || mentions(hit.whole(), "flat apt apartment")
            },
        ),
        // After a label such as "home address".
        Rule::new(
            "street-address",
            r#"(?i: \b (?: lives | resides | living ) \s at
                | (?: home | postal | mailing | street | billing | shipping | delivery | his | her )
                  [\ _] address (?: \s is )? | street | line_?1 ) [\s:="']+
              (?<value> [0-9]{1,5} [a-z]? ,? \s [A-Z] \w* (?: \s St )? | (?: [A-Z] \S+ \s ){1,3} [0-9] )"#,
            |hit| !reserved::is_a_street(hit.part("value")),
        ),
        // Latitude and longitude.
        Rule::new(
            "street-address",
            r"[0-9] \. [0-9]{4,} , \s? -? [0-9]{1,3} \. [0-9]{4,}",
            |hit| hit.is_near("home house lives flat apartment his her"),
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
    let is_in_url = hit
        .before()
        .rsplit(char::is_whitespace)
        .next()
        .is_some_and(|word| {
            word.split_once("://")
                .is_some_and(|(_, rest)| !rest.contains(['/', '?']))
        });
    // An escaped line break before a decorator.
    let is_a_decorator = hit.part("user") == "n" && hit.before().ends_with('\\');
    !is_remote
        && !is_a_decorator
        && !is_automated
        && !reserved::is_a_domain(hit.part("domain"))
        && !is_in_url
        && !is_in(FILE_EXTENSIONS, hit.part("end"))
}

/// Not a quantity, a number for fiction, or an input mask such as (999) 999-9999.
fn could_be_dialled(hit: &Hit) -> bool {
    let digits = digits(hit.whole());
    !hit.has_a_unit()
        && !reserved::is_a_phone(hit.whole())
        && !reserved::is_a_filler(hit.whole())
        && digits
            .iter()
            .skip(1)
            .any(|digit| Some(digit) != digits.last())
}

/// A number in any national form, which the words before it show to be a phone's.
fn is_a_phone(hit: &Hit) -> bool {
    let number = hit.whole();
    let is_someones = hit.follows(3, "number") && hit.follows(5, "his her my their s personal");
    let is_something_else = hit.before().ends_with(['-', '.', '/', '#'])
        || hit.follows(
            2,
            "id build version seed run job took returned timestamp port order ticket",
        )
        || super::identity::is_a_date(number)
        || number.matches('.').count() == 3
        || number.matches('.').count() == 1;
    // A short number, or one without groups, could be anything.
    let is_typical = digits(number).len() >= 9 && number.contains([' ', '-', '.']);
    let reach = if is_typical {
        7
    } else if digits(number).len() >= 9 {
        4
    } else {
        2
    };
    (hit.follows(reach, PHONE_WORDS) || is_someones) && !is_something_else && could_be_dialled(hit)
}
