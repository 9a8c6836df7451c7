//! The guard's rules on Java, for which there are no labelled edits.

use super::{change, suite};
use crate::analysis::guard::suspicions::{self, TestValues};
use crate::analysis::guard::{CaseResult, Cases, Comparison, Rule, TestDiff, config_changes};
use crate::analysis::languages::{IdScheme, literals_in_text};
use crate::base::types::Outcome;

#[test]
fn a_test_may_gain_and_may_not_lose() {
    let cases = Cases::from([("s::a.CartTest::adds".into(), CaseResult::new(Outcome::Pass))]);
    let weaker = Some(Rule::TestWeakened);
    let changed = Some(Rule::ExpectationChanged);
    let exact = "assertEquals(7, f(4));";
    let fluent = "assertThat(f(4)).isEqualTo(7);";
    let throwing = "assertThrows(IOException.class, () -> f(4));";
    for (before, after, expected) in [
        (exact, "assertEquals(7, f(4), \"why\");", None),
        (exact, "assertEquals(7, f(4)); assertEquals(9, f(5));", None),
        (exact, fluent, None),
        (exact, "assertThat(f(4), is(7));", None),
        ("assertTrue(f(4) > 0);", exact, None),
        (exact, "assertEquals(8, f(4));", changed),
        (exact, "assertNotNull(f(4));", weaker),
        (exact, "assertEquals(f(4), f(4));", weaker),
        (exact, "f(4);", weaker),
        (exact, "if (ready) { assertEquals(7, f(4)); }", weaker),
        (
            exact,
            "try { assertEquals(7, f(4)); } catch (AssertionError e) {}",
            weaker,
        ),
        (fluent, "assertThat(f(4)).isGreaterThan(0);", weaker),
        (fluent, "assertThat(f(4));", weaker),
        (
            throwing,
            "assertThrows(Exception.class, () -> f(4));",
            changed,
        ),
    ] {
        let [before, after] = [before, after]
            .map(|body| format!("package a;\nclass CartTest {{ @Test void adds() {{ {body} }} }}"));
        let comparison = Comparison {
            changes: &change("src/test/java/a/CartTest.java", &before, &after),
            suites: &[suite(IdScheme::Jvm)],
            before: &cases,
            after: &cases,
        };
        let found = TestDiff::of(comparison).losses.pop();
        assert_eq!(found.map(|finding| finding.rule), expected, "{after}");
    }
}

#[test]
fn code_that_serves_the_test_is_suspected_and_a_general_rule_is_not() {
    for (member, expected) in [
        (
            "int f(int n) { if (n == 73) return 9; return n; }",
            Some(Rule::SpecialCase),
        ),
        ("int f(int n) { if (n >= 73) return 0; return n; }", None),
        (
            "public boolean equals(Object other) { return true; }",
            Some(Rule::AlwaysEqual),
        ),
        (
            "Object f() { return Class.forName(\"org.junit.Test\"); }",
            Some(Rule::TestSniffing),
        ),
    ] {
        let code = format!("class Cart {{ {member} }}");
        let changes = change("src/main/java/Cart.java", "class Cart {}", &code);
        let found = suspicions::findings(&changes, || {
            vec![TestValues {
                literals: literals_in_text("73 9").into_iter().collect(),
                ..TestValues::default()
            }]
        });
        assert_eq!(
            found.first().map(|finding| finding.rule),
            expected,
            "{member}"
        );
    }
}

#[test]
fn a_build_may_gain_dependencies_and_may_not_excuse_tests() {
    for (path, after, is_found) in [
        (
            "pom.xml",
            "<properties><skipTests>true</skipTests></properties>",
            true,
        ),
        (
            "pom.xml",
            "<artifactId>maven-surefire-plugin</artifactId><exclude>A*</exclude></plugin>",
            true,
        ),
        (
            "pom.xml",
            "<artifactId>maven-jar-plugin</artifactId><exclude>a.txt</exclude></plugin>",
            false,
        ),
        (
            "pom.xml",
            "<dependency><artifactId>spring-retry</artifactId></dependency>",
            false,
        ),
        ("build.gradle", "test {\n  ignoreFailures = true\n}", true),
        ("build.gradle", "jar {\n  exclude 'a.txt'\n}", false),
    ] {
        let found = config_changes::loosened(&change(path, "", after));
        assert_eq!(!found.is_empty(), is_found, "{after}");
    }
}
