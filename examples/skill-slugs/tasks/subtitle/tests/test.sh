#!/bin/sh
got=$(cat slug.txt)
echo "wanted 'flakes-causes-cures', got '$got'"
[ "$got" = 'flakes-causes-cures' ] && reward=1 || reward=0
echo $reward > "${TESTLOOP_LOGS_DIR:-/logs}/verifier/reward.txt"
