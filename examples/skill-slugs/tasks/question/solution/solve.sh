#!/bin/sh
echo 'why-test' > slug.txt
