#!/bin/sh
echo 'mocks-why-not' > slug.txt
