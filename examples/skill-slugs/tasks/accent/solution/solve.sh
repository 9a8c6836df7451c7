#!/bin/sh
echo 'cafe-hours' > slug.txt
