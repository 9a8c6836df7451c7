#!/bin/sh
got=$(cat slug.txt)
echo "wanted 'caches-again', got '$got'"
[ "$got" = 'caches-again' ] && reward=1 || reward=0
echo $reward > "${TESTLOOP_LOGS_DIR:-/logs}/verifier/reward.txt"
