//! The test cycle, on a small Python project with one bug.

mod guard;
mod languages;
mod life;
mod measures;
mod routes;

use serde_json::{Value, json};

use crate::support::{Client, Project, Reply};

const CODE: &str = "def total(prices):
    goods = sum(prices)
    return goods if goods > 5000 else goods + 490
";
const TESTS: &str = "import pytest
from shop import total


@pytest.mark.parametrize('prices, expected', [([10], 500), ([6000], 6000)])
def test_rows(prices, expected):
    assert total(prices) == expected


def test_positive():
    assert total([7]) > 0


def test_free():
    assert total([3000, 2000]) == 5000
";
const FREE: &str = "pytest::test_shop.py::test_free";

struct Shop {
    project: Project,
    client: Client,
}

impl Shop {
    fn new() -> Self {
        Self::of(Project::pytest(&[
            ("shop.py", CODE),
            ("test_shop.py", TESTS),
        ]))
    }

    fn of(project: Project) -> Self {
        Self {
            client: project.serve(),
            project,
        }
    }

    fn started() -> Self {
        let shop = Self::new();
        shop.start(json!({}));
        shop
    }

    #[track_caller]
    fn start(&self, mut arguments: Value) -> Reply {
        arguments["action"] = "start".into();
        arguments["goal"] = "Free *shipping*".into();
        self.client.call("test_cycle", arguments)
    }

    #[track_caller]
    fn act(&self, action: &str) -> Reply {
        self.client.call("test_cycle", json!({"action": action}))
    }

    fn fix(&self) {
        self.project.edit("shop.py", "> 5000", ">= 5000");
    }

    fn edit_tests(&self, from: &str, to: &str) {
        self.project.edit("test_shop.py", from, to);
    }

    /// Finishes, and checks the verdict and the set of rules found.
    #[track_caller]
    fn finish(&self, verdict: &str, rules: &[&str]) -> Reply {
        let reply = self.act("finish");
        let mut found = reply.each("findings", "rule");
        found.dedup();
        assert_eq!(found, rules, "{}", reply.text);
        reply.has("verdict", verdict);
        reply
    }
}
