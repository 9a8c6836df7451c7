#!/bin/sh
echo 'flakes-causes-cures' > slug.txt
