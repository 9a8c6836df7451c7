#!/bin/sh
got=$(cat slug.txt)
echo "wanted 'red-green-refactor', got '$got'"
[ "$got" = 'red-green-refactor' ] && reward=1 || reward=0
echo $reward > "${TESTLOOP_LOGS_DIR:-/logs}/verifier/reward.txt"
