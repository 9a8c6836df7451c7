#!/bin/sh
got=$(cat answer.txt)
echo "wanted '101', got '$got'"
[ "$got" = '101' ] && reward=1 || reward=0
echo $reward > "${TESTLOOP_LOGS_DIR:-/logs}/verifier/reward.txt"
