#!/bin/sh
got=$(cat slug.txt)
echo "wanted 'and-so-on', got '$got'"
[ "$got" = 'and-so-on' ] && reward=1 || reward=0
echo $reward > "${TESTLOOP_LOGS_DIR:-/logs}/verifier/reward.txt"
