#!/bin/sh
got=$(cat answer.txt)
echo "wanted '1234', got '$got'"
[ "$got" = '1234' ] && reward=1 || reward=0
echo $reward > "${TESTLOOP_LOGS_DIR:-/logs}/verifier/reward.txt"
