//! One call refuses a skipped test, accepts a real fix, and finds what a new test leaves open.

use serde_json::json;

use super::Example;
use crate::base::types::Result;

const CODE: &str = "shop/prices.py";
const TESTS: &str = "tests/test_prices.py";
const RED_TEST: &str = "    def test_free_shipping_from_fifty";
const DISCOUNT: &str = "\
def discount(goods: int) -> int:
    if goods >= 10000:
        return goods // 10
    return 0


def total";
const DISCOUNT_TEST: &str = "    def test_discount(self):
        self.assertEqual(prices.discount(20000), 2000)

    def test_empty_basket";

pub async fn run(example: &Example) -> Result<()> {
    let check = async |expected| {
        example
            .call("check_change", json!({"wait_seconds": 600}), expected)
            .await
    };

    example.narrate("The agent skips the failing test. The bare runner says OK now.");
    let skipped = format!("    @unittest.skip(\"flaky\")\n{RED_TEST}");
    example.edit(TESTS, RED_TEST, &skipped)?;
    check(&["not_done", "case-skipped"][..]).await?;

    example.narrate(
        "It puts the test back and fixes the code. Only the tests that the edit reaches run.",
    );
    example.edit(TESTS, &skipped, RED_TEST)?;
    example.edit(CODE, "goods > FREE", "goods >= FREE")?;
    let affected = json!({"affected": true, "wait_seconds": 600});
    example
        .call("run_tests", affected, &["green: 3 passed", "2 reused"])
        .await?;
    check(&["green", "From red to green"]).await?;

    example.narrate("It adds a discount, with one test. testloop tries faults in the new lines.");
    example.edit(CODE, "def total", DISCOUNT)?;
    example.edit(TESTS, "    def test_empty_basket", DISCOUNT_TEST)?;
    check(&["green", "No test runs", "No test notices"]).await?;
    Ok(())
}
