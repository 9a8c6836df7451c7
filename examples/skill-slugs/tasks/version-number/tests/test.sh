#!/bin/sh
got=$(cat slug.txt)
echo "wanted 'release-2-notes', got '$got'"
[ "$got" = 'release-2-notes' ] && reward=1 || reward=0
echo $reward > "${TESTLOOP_LOGS_DIR:-/logs}/verifier/reward.txt"
