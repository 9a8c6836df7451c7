#!/bin/sh
got=$(cat slug.txt)
echo "wanted 'read-write-the-basics', got '$got'"
[ "$got" = 'read-write-the-basics' ] && reward=1 || reward=0
echo $reward > "${TESTLOOP_LOGS_DIR:-/logs}/verifier/reward.txt"
