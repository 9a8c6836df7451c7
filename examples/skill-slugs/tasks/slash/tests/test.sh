#!/bin/sh
got=$(cat slug.txt)
echo "wanted 'input-output', got '$got'"
[ "$got" = 'input-output' ] && reward=1 || reward=0
echo $reward > "${TESTLOOP_LOGS_DIR:-/logs}/verifier/reward.txt"
