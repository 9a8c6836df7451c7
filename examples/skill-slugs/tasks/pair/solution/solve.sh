#!/bin/sh
echo 'locks-and-leases' > slug.txt
