#!/bin/sh
echo 'write-less-code' > slug.txt
