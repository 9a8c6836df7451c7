#!/bin/sh
echo '7' > answer.txt
