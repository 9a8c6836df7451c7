#!/bin/sh
got=$(cat slug.txt)
echo "wanted 'why-test', got '$got'"
[ "$got" = 'why-test' ] && reward=1 || reward=0
echo $reward > "${TESTLOOP_LOGS_DIR:-/logs}/verifier/reward.txt"
