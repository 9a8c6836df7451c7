#!/bin/sh
echo 'GREEN' > answer.txt
