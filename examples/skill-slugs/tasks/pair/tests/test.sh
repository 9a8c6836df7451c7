#!/bin/sh
got=$(cat slug.txt)
echo "wanted 'locks-and-leases', got '$got'"
[ "$got" = 'locks-and-leases' ] && reward=1 || reward=0
echo $reward > "${TESTLOOP_LOGS_DIR:-/logs}/verifier/reward.txt"
