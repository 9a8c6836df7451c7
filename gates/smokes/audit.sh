#!/bin/sh
# These gates have no dead glob and no unknown check.
"${TESTLOOP:-target/debug/testloop}" gates --audit | grep -q '^passed'
