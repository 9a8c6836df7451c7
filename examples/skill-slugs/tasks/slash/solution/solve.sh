#!/bin/sh
echo 'input-output' > slug.txt
