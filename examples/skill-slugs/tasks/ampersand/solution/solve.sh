#!/bin/sh
echo 'salt-and-pepper' > slug.txt
