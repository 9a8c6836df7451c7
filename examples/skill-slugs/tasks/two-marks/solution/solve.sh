#!/bin/sh
echo 'done-prove-it' > slug.txt
