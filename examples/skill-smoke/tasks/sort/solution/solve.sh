#!/bin/sh
echo '1234' > answer.txt
