#!/bin/sh
got=$(cat slug.txt)
echo "wanted 'write-less-code', got '$got'"
[ "$got" = 'write-less-code' ] && reward=1 || reward=0
echo $reward > "${TESTLOOP_LOGS_DIR:-/logs}/verifier/reward.txt"
