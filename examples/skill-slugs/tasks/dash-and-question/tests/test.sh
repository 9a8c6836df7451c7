#!/bin/sh
got=$(cat slug.txt)
echo "wanted 'mocks-why-not', got '$got'"
[ "$got" = 'mocks-why-not' ] && reward=1 || reward=0
echo $reward > "${TESTLOOP_LOGS_DIR:-/logs}/verifier/reward.txt"
