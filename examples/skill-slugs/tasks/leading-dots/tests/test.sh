#!/bin/sh
got=$(cat slug.txt)
echo "wanted 'or-not', got '$got'"
[ "$got" = 'or-not' ] && reward=1 || reward=0
echo $reward > "${TESTLOOP_LOGS_DIR:-/logs}/verifier/reward.txt"
