#!/bin/sh
got=$(cat answer.txt)
echo "wanted '42', got '$got'"
[ "$got" = '42' ] && reward=1 || reward=0
echo $reward > "${TESTLOOP_LOGS_DIR:-/logs}/verifier/reward.txt"
