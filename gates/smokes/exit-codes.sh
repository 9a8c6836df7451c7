#!/bin/sh
# A red run exits with 1, and wrong usage with 2.
set -u
testloop=${TESTLOOP:-$PWD/target/debug/testloop}
project=$(mktemp -d)
trap 'rm -rf "$project"' EXIT
cd "$project" || exit
printf '[suites.a]\nrunner = "command"\ncommand = ["sh", "-c", "cp red.tap $TESTLOOP_REPORT"]\n' > testloop.toml
printf '1..1\nnot ok 1 - a\n' > red.tap
"$testloop" test
[ $? = 1 ] || exit 1
"$testloop" test --no-such-flag
[ $? = 2 ]
