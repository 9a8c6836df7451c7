#!/bin/sh
got=$(cat slug.txt)
echo "wanted 'resume-advice', got '$got'"
[ "$got" = 'resume-advice' ] && reward=1 || reward=0
echo $reward > "${TESTLOOP_LOGS_DIR:-/logs}/verifier/reward.txt"
