#!/bin/sh
echo 'release-2-notes' > slug.txt
