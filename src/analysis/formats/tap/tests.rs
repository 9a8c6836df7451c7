use crate::analysis::formats::tests::{check, read};

#[test]
fn a_bail_out_or_an_unmet_plan_is_a_fault() {
    check(
        "Bail out! no database",
        "! the runner gave up: Bail out! no database",
    );
    check("1..2\nok 1 - a", "a pass; ! it planned 2 tests, and has 1");
    check(
        "1..1\nok 1\nok 2",
        "1 pass; 2 pass; ! it planned 1 tests, and has 2",
    );
    check("ok 1 - a", "a pass; ! it has no plan, so it may be cut off");
    check(
        "    1..2\n    ok 1 - x\nok 1 - a\n1..1",
        "a > x pass; ! `a` planned 2 subtests, and has 1",
    );
    check(
        "1..1\nok 1 - a {\n    ok 1 - x",
        "a > x pass; ! it ends inside a test",
    );
    check(
        "1..1\nok 1 - a\n    not ok 1 - x",
        "a pass; x fail; ! the subtest `x` has no parent",
    );
}

#[test]
fn subtests_come_before_their_parent_and_plans_may_come_last() {
    let tap = "    not ok 1 - inner\n    1..1\nok 1 - a\nnot ok 2 - b # TODO later\nok 3 # skip\nnot ok - c\n  ---\n  text: |\n    ok 9\n  ...\n1..4";
    check(tap, "a > inner fail; b skip; 3 skip; c fail");
}

#[test]
fn a_parent_is_a_case_when_only_it_failed_and_its_directive_covers_its_subtests() {
    check("    ok 1 - x\nnot ok 1 - a\n1..1", "a > x pass; a fail");
    check("    not ok 1 - x\nnot ok 1 - a # TODO\n1..1", "a > x skip");
}

#[test]
fn a_name_keeps_a_brace_or_a_hash_of_its_own_and_loses_its_time() {
    check(
        "1..5\nok 1 - a {\nnot ok 2 - b \\# TODO\nnot ok 3 - c #todos\nok 4 - d # time=1.5ms\nnot ok 5 - e # SKIP # TODO",
        "a { pass; b \\# TODO fail; c #todos fail; d pass; e fail",
    );
}

#[test]
fn each_of_several_streams_answers_to_its_own_plan() {
    let styles = [
        "TAP version 13\nok 1 - NAME\n1..1\n",
        "1..1\nok 1 - NAME\n",
        "ok 1 - NAME\n1..1\n",
        "ok NAME\n1..1\n",
    ];
    for first in styles {
        for second in styles {
            let both = first.replace("NAME", "a") + &second.replace("NAME", "b");
            check(&both, "a pass; b pass");
            let red =
                first.replace("NAME", "a") + &second.replace("NAME", "a").replace("ok", "not ok");
            check(&red, "a pass; a #2 fail");
        }
        let cut_off = format!("TAP version 13\n1..2\nok 1 - z\n{first}");
        assert!(read(&cut_off).1.contains('!'), "{cut_off}");
    }
    check(
        "1..1\nok 1 - a\n    ok 1 - x\nok 1 - b\n1..1",
        "a pass; b > x pass",
    );
}

#[test]
fn other_output_is_passed_over_wherever_it_stands() {
    let long_build = "compiling a module\n".repeat(10_000);
    let noises = [
        "ok done\n",
        "{\"level\":30}\n",
        "<s> 10% building\n",
        "  ok lint\n  ---\n",
        "ok  \tcart\t0.1s\n",
        &long_build,
    ];
    for noise in noises {
        let tap = format!("{noise}TAP version 13\nok 1 - a\n<?xml?>\n1..1\n{noise}");
        check(&tap, "a pass");
    }
    check("ok done\n1..2\nok 1 a\nok 2 b\nok done", "a pass; b pass");
    // The first two lines are a whole stream too, so the rest has no plan.
    assert!(read("ok done\n1..1\nok 1 a").1.contains('!'));
}
