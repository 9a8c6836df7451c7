#!/bin/sh
got=$(cat slug.txt)
echo "wanted 'ship-it', got '$got'"
[ "$got" = 'ship-it' ] && reward=1 || reward=0
echo $reward > "${TESTLOOP_LOGS_DIR:-/logs}/verifier/reward.txt"
