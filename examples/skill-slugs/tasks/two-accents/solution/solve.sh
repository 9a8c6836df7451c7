#!/bin/sh
echo 'resume-advice' > slug.txt
