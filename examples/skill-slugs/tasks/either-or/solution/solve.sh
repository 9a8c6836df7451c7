#!/bin/sh
echo 'pass-fail-rates' > slug.txt
