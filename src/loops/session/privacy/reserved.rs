//! Values that are set aside for examples and tests, and so belong to nobody.

use super::words::{digits, is_in, mentions, words};

/// RFC 2606. Each stands for the names below it too.
const DOMAINS: &str = "example.com example.net example.org example invalid localhost test";
/// From the documentation of Stripe, PayPal, Braintree, Adyen and Authorize.net.
const CARDS: &str = "
    4111111111111111 4242424242424242 4012888888881881 4000056655665556 4005519200000004
    4009348888881881 4012000033330026 4012000077777777 4217651111111119 4500600000000061
    4444333322221111 4917610000000000 4988438843884305 4166676667666746 4111111145551142
    5555555555554444 5105105105105100 5200828282828210 5454545454545454 5424000000000015
    5555341244441115 2223003122003222 2223000048400011 2222400070000005
    378282246310005 371449635398431 378734493671000 370000000000002
    6011111111111117 6011000990139424 6011000000000012 6011981111111113 6200000000000005
    30569309025904 38520000023237 36227206271667 3056930009020004
    3530111333300000 3566002020360505";
/// Stripe's cards for declines, disputes and countries start so.
const CARD_PREFIX: &str = "400000";
/// The examples of the IBAN registry, and of Stripe.
const IBANS: &str = "GB82WEST12345698765432 GB29NWBK60161331926819 DE89370400440532013000
    FR1420041010050500013M02606 NL91ABNA0417164300 ES9121000418450200051332
    IT60X0542811101000000123456 BE68539007547034 CH9300762011623852957 AT611904300234573201";
/// Ofcom's ranges for drama, each before its last three digits.
const BRITISH_PHONES: &str = "7700900 2079460 1632960 1134960 1614960 1214960";
/// What people type to see a login fail.
const WRONG_PASSWORD_WORDS: &str =
    "wrong incorrect invalid bad nope notmypassword password pass passwd pw secret token key";

pub fn is_a_domain(domain: &str) -> bool {
    let dotted = format!(".{}", domain.to_lowercase());
    let mut reserved = DOMAINS.split(' ');
    reserved.any(|name| dotted.ends_with(&format!(".{name}")))
}

/// Separators make no difference, nor does a card's last digit, which testers change to see it refused.
pub fn is_a_card_or_an_account(text: &str) -> bool {
    let number: String = text.chars().filter(char::is_ascii_alphanumeric).collect();
    let mut stems = CARDS.split_whitespace().map(|card| &card[..card.len() - 1]);
    stems.any(|stem| number.len() == stem.len() + 1 && number.starts_with(stem))
        || is_in(IBANS, &number)
        || number.len() == 16 && number.starts_with(CARD_PREFIX)
}

/// As people fill in a form: 000000, 123 or 123-456-7890.
pub fn is_a_filler(text: &str) -> bool {
    let digits = digits(text);
    let steps_by = |step| {
        digits
            .windows(2)
            .all(|pair| pair[1] == (pair[0] + step) % 10)
    };
    digits.len() >= 3 && (steps_by(0) || digits[0] <= 1 && steps_by(1))
}

/// Such as 123 Test Street.
pub fn is_a_street(text: &str) -> bool {
    mentions(text, "test example fake sample") || text.contains("123 Main St")
}

/// North America keeps 555-0100 to 555-0199 for fiction, in every area.
pub fn is_a_phone(text: &str) -> bool {
    let number: String = text.chars().filter(char::is_ascii_digit).collect();
    let national = |country: &str| number.strip_prefix(country).unwrap_or(&number);
    let american = national("1");
    let british = national("44").trim_start_matches('0');
    [7, 10].contains(&american.len()) && american[american.len() - 7..].starts_with("55501")
        || british.len() == 10 && is_in(BRITISH_PHONES, &british[..7])
}

/// Such as `wrong`, `wrong-password` or `badPassword123`.
pub fn is_a_wrong_password(value: &str) -> bool {
    let lower = value.to_lowercase();
    let says_so = ["wrong", "incorrect", "invalid", "bad", "nope", "not"];
    let mut rest: String = words(lower.trim_end_matches('!').trim_end_matches("123")).collect();
    if !says_so.iter().any(|word| rest.starts_with(word)) {
        return false;
    }
    for word in WRONG_PASSWORD_WORDS.split_whitespace() {
        rest = rest.replacen(word, "", 1);
    }
    rest.is_empty()
}

#[cfg(test)]
mod tests {
    use crate::loops::session::privacy::Screen;

    #[test]
    fn a_reserved_value_passes_and_one_beside_it_does_not() {
        for (reserved, near) in [
            (
                "Signed up as test@example.com.",
                "Signed up as test@example.com.au.",
            ),
            ("Mailed Pat@Mail.Example.ORG", "Mailed pat@myexample.org"),
            ("to admin@shop.test", "to admin@shop.test and pat@host.org"),
            (
                "Paid with card 4242 4242 4242 4242",
                "Paid with card 4242 4242 4242 4259",
            ),
            (
                "card number: 4000-0000-0000-0002",
                "card number: 4000-1200-0000-0007",
            ),
            (
                "Amex 3782 822463 10005 was taken",
                "Amex 3782 822463 10013 was taken",
            ),
            (
                "IBAN DE89 3704 0044 0532 0130 00",
                "IBAN DE62 3704 0044 0532 0130 01",
            ),
            (
                "Card 4242 4242 4242 4241, CVC 123, fails",
                "Paid with 4539.1488.0343.6467.",
            ),
            ("OTP 000000 is refused", "OTP 482913 is refused"),
            ("Phone 123-456-7890 accepted", "Phone 623-456-7819 accepted"),
            (
                "Shipping address 123 Test Street",
                "Shipping address 123 Larch Street",
            ),
            (
                "Logged in as test@example.com / wrong",
                "Logged in as test@example.com / Tr0ub4dor&3x",
            ),
            ("call +1 202 555 0143", "call +1 202 555 0243"),
            ("his mobile is 07700 900123", "his mobile is 07700 901123"),
            (
                "POST /login with password=wrong",
                "POST /login with password=wrong7Horse",
            ),
            (
                "{\"password\": \"wrong-password\"}",
                "{\"password\": \"badger42\"}",
            ),
            (
                "--password WrongPass123",
                "https://pat:s3cr3tW0rd@example.com/",
            ),
        ] {
            let screen = Screen::default();
            assert_eq!(screen.broken_rule(reserved), None, "{reserved}");
            assert!(screen.broken_rule(near).is_some(), "{near}");
        }
    }
}
