#!/bin/sh
got=$(cat slug.txt)
echo "wanted 'logs-a-guide', got '$got'"
[ "$got" = 'logs-a-guide' ] && reward=1 || reward=0
echo $reward > "${TESTLOOP_LOGS_DIR:-/logs}/verifier/reward.txt"
