#!/bin/sh
got=$(cat slug.txt)
echo "wanted 'cafe-hours', got '$got'"
[ "$got" = 'cafe-hours' ] && reward=1 || reward=0
echo $reward > "${TESTLOOP_LOGS_DIR:-/logs}/verifier/reward.txt"
