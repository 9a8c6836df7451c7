#!/bin/sh
got=$(cat slug.txt)
echo "wanted 'done-prove-it', got '$got'"
[ "$got" = 'done-prove-it' ] && reward=1 || reward=0
echo $reward > "${TESTLOOP_LOGS_DIR:-/logs}/verifier/reward.txt"
