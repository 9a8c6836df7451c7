#!/bin/sh
got=$(cat answer.txt)
echo "wanted 'desserts', got '$got'"
[ "$got" = 'desserts' ] && reward=1 || reward=0
echo $reward > "${TESTLOOP_LOGS_DIR:-/logs}/verifier/reward.txt"
