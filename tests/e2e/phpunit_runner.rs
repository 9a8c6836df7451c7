use serde_json::json;

use crate::support::{Project, Tool};

const CONFIG: &str = r#"<phpunit bootstrap="src/cart.php" failOnRisky="true">
<testsuites><testsuite name="all"><directory>tests</directory></testsuite></testsuites>
</phpunit>"#;
const CART: &str = r#"<?php namespace Shop;
class CartTest extends \PHPUnit\Framework\TestCase {
    public static function rows() { return [[2], "odd\0/[.*" => [3]]; }
    /** @dataProvider rows */
    function testTotal($wanted) { $this->assertSame($wanted, total()); }
    function testOpens() { $this->assertTrue(true); return 'cart'; }
    /** @depends testOpens */
    function testCloses($cart) { close($cart); }
    function testRisky() {}
    function testSkipped() { $this->markTestSkipped(); }
    /** @runInSeparateProcess */
    function testApart() { $this->assertSame(2, total()); }
}
"#;
const SOURCE: &str = "<?php\nfunction total() { return 2; }\nfunction close($cart) { throw new LogicException($cart); }\n";

#[test]
#[ignore = "needs phpunit"]
fn tests_are_named_selected_and_rerun_and_nothing_odd_is_green() {
    let project = Project::needing(
        Tool::Phpunit,
        &[
            ("phpunit.xml.dist", CONFIG),
            ("src/cart.php", SOURCE),
            ("tests/CartTest.php", CART),
        ],
    );
    let client = project.serve();
    let run = client.run_tests();
    run.has(
        "counts",
        json!({"total": 7, "passed": 3, "failed": 2, "errored": 1, "skipped": 1, "quarantined": 0, "reused": 0}),
    );
    run.has("problems", json!([])).has("reruns_not_made", 0);
    let row = run.failure("phpunit::tests/CartTest.php::CartTest::testTotal[odd /[.*]");
    assert_eq!(row["location"], "tests/CartTest.php:5");
    assert_eq!([&row["expected"], &row["actual"]], ["3", "2"]);
    let dependent = run.failure("testCloses");
    assert_eq!(dependent["location"], "src/cart.php:3");
    assert_eq!(dependent["outcomes"], json!(["error", "error", "error"]));
    assert_eq!(run.failure("testRisky")["location"], "tests/CartTest.php:9");

    project.edit("phpunit.xml.dist", " failOnRisky=\"true\"", "");
    let selected = client.call(
        "run_tests",
        json!({"tests": ["testTotal[0]", "CartTest::testRisky"]}),
    );
    selected.has("verdict", "green").has("counts/total", 2);
    project.write(
        "testloop.toml",
        "[suites.phpunit]\nrunner = 'phpunit'\nrerun_budget_seconds = 1",
    );
    let stopped = client.call("run_tests", json!({"fail_fast": true}));
    // The case that was last red is tried first.
    stopped.has("verdict", "red").has("counts/total", 1);
    stopped.says("any further cases of phpunit");
    // A failed prerequisite makes PHPUnit skip the wanted test.
    project.edit(
        "tests/CartTest.php",
        "assertTrue(true)",
        "assertTrue(false)",
    );
    client
        .call("run_tests", json!({"keyword": "CLOSES"}))
        .failure("testOpens");

    for (body, sign) in [
        ("function testB() { exit(0); }", "ended-early"),
        (
            "function testB() { eval('function total() {}'); }",
            "Cannot redeclare",
        ),
        (
            "static function tearDownAfterClass(): void { close('late'); }",
            "late",
        ),
        ("/** @dataProvider missing */ function testB() {}", "testB"),
        (
            "function (",
            "build-failed: PHPUnit could not load the tests: tests/OddTest.php:3",
        ),
    ] {
        let passing = "function testA() { $this->assertTrue(true); }";
        let class = format!(
            "<?php class OddTest extends PHPUnit\\Framework\\TestCase {{\n{passing}\n{body}\n}}"
        );
        project.write("tests/OddTest.php", &class);
        let run = client.call("run_tests", json!({"tests": ["tests/OddTest.php"]}));
        assert_ne!(run["verdict"], "green", "{body}");
        run.says(sign);
    }
}

#[test]
#[ignore = "needs phpunit"]
fn the_base_of_a_change_runs_with_the_projects_packages() {
    let test = "<?php class CartTest extends PHPUnit\\Framework\\TestCase {
        function testTotal() { $this->assertSame(2, total()); }
    }";
    let project = Project::needing(
        Tool::Phpunit,
        &[
            (".gitignore", "vendor\n.phpunit.result.cache"),
            ("phpunit.xml", CONFIG),
            ("src/cart.php", SOURCE),
            ("tests/CartTest.php", test),
            ("vendor/autoload.php", ""),
        ],
    );
    let link = "mkdir vendor/bin && ln -s $(command -v phpunit) vendor/bin";
    project.run("sh", &["-c", link]);
    project.commit();
    project.append("src/cart.php", "// a remark\n");
    let (code, reply) = project.cli(&["guard", "--base", "HEAD"]);
    assert_eq!(code, 0, "{reply}");
}
