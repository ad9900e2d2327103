#!/bin/sh
actual=$(./total.sh 19 23)
if [ "$actual" != 42 ]; then
  echo "FAIL: total.sh 19 23 gave $actual, expected 42"
  exit 1
fi
echo "PASS"
