#!/bin/sh
echo 'tips-updated' > slug.txt
