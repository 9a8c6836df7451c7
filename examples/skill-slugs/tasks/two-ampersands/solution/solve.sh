#!/bin/sh
echo 'cut-and-copy-and-paste' > slug.txt
