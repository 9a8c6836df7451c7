#!/bin/sh
got=$(cat slug.txt)
echo "wanted 'rust-a-tour', got '$got'"
[ "$got" = 'rust-a-tour' ] && reward=1 || reward=0
echo $reward > "${TESTLOOP_LOGS_DIR:-/logs}/verifier/reward.txt"
