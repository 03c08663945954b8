#!/bin/sh
# Serves what `partcrf export --out DIR` wrote, to this machine alone: sh serve.sh DIR
exec docker run --rm -p 127.0.0.1:8500:8500 -p 127.0.0.1:8501:8501 \
  -v "$(cd "$1" && pwd):/models/pose:ro" -e MODEL_NAME=pose tensorflow/serving
