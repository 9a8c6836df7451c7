#!/bin/sh
got=$(cat slug.txt)
echo "wanted 'cut-and-copy-and-paste', got '$got'"
[ "$got" = 'cut-and-copy-and-paste' ] && reward=1 || reward=0
echo $reward > "${TESTLOOP_LOGS_DIR:-/logs}/verifier/reward.txt"
