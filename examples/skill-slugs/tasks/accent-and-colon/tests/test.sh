#!/bin/sh
got=$(cat slug.txt)
echo "wanted 'expose-slow-builds', got '$got'"
[ "$got" = 'expose-slow-builds' ] && reward=1 || reward=0
echo $reward > "${TESTLOOP_LOGS_DIR:-/logs}/verifier/reward.txt"
