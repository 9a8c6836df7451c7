#!/bin/sh
echo 'logs-a-guide' > slug.txt
