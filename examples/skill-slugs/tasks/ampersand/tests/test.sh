#!/bin/sh
got=$(cat slug.txt)
echo "wanted 'salt-and-pepper', got '$got'"
[ "$got" = 'salt-and-pepper' ] && reward=1 || reward=0
echo $reward > "${TESTLOOP_LOGS_DIR:-/logs}/verifier/reward.txt"
