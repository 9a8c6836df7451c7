#!/bin/sh
echo 'rust-a-tour' > slug.txt
