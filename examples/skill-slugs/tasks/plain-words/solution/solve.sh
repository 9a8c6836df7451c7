#!/bin/sh
echo 'getting-started' > slug.txt
