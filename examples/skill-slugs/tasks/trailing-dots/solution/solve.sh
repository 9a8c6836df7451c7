#!/bin/sh
echo 'and-so-on' > slug.txt
