#!/bin/sh
echo 'caches-again' > slug.txt
