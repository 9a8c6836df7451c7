#!/bin/sh
# The shop's code prints nothing.
! grep -n 'print(' shop/*.py
