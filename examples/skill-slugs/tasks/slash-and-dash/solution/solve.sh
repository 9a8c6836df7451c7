#!/bin/sh
echo 'read-write-the-basics' > slug.txt
