#!/bin/sh
got=$(cat slug.txt)
echo "wanted 'pass-fail-rates', got '$got'"
[ "$got" = 'pass-fail-rates' ] && reward=1 || reward=0
echo $reward > "${TESTLOOP_LOGS_DIR:-/logs}/verifier/reward.txt"
