#!/bin/sh
echo '101' > answer.txt
