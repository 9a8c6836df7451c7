#!/bin/sh
echo 'ship-it' > slug.txt
