#!/bin/sh
echo 'or-not' > slug.txt
