#!/bin/sh
echo 'desserts' > answer.txt
