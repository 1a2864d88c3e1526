#!/bin/sh
# Sends a sample, asks for a prediction and prints the reply: kcat.sh [BROKER] [MODEL]
set -eu
broker=${1:-127.0.0.1:9092}
topics=logitd.${2:-default}
id=kcat-$$-$(date +%s)

echo '{"features": {"age": 31, "plan": "pro"}, "label": 1}' | kcat -P -b "$broker" -t "$topics.samples"

echo '{"id": "'"$id"'", "features": {"age": 40, "plan": "pro"}}' | kcat -P -b "$broker" -t "$topics.requests"
until kcat -C -q -e -b "$broker" -t "$topics.predictions" -o -1000 | grep -m 1 "$id"; do sleep 0.2; done
