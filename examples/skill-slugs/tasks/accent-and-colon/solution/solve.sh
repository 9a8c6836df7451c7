#!/bin/sh
echo 'expose-slow-builds' > slug.txt
