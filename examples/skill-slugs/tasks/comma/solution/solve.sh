#!/bin/sh
echo 'red-green-refactor' > slug.txt
