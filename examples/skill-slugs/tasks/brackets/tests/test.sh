#!/bin/sh
got=$(cat slug.txt)
echo "wanted 'tips-updated', got '$got'"
[ "$got" = 'tips-updated' ] && reward=1 || reward=0
echo $reward > "${TESTLOOP_LOGS_DIR:-/logs}/verifier/reward.txt"
