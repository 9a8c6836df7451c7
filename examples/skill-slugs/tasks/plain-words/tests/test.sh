#!/bin/sh
got=$(cat slug.txt)
echo "wanted 'getting-started', got '$got'"
[ "$got" = 'getting-started' ] && reward=1 || reward=0
echo $reward > "${TESTLOOP_LOGS_DIR:-/logs}/verifier/reward.txt"
