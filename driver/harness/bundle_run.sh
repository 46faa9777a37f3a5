#!/bin/sh
# Checks and times each pipeline in this folder, and writes report.json. `sh run.sh --help` says more.
python=${PYTHON:-python3}
command -v "$python" >/dev/null || { echo "$python was not found; install Python 3" >&2; exit 3; }
exec "$python" "$(dirname "$0")/runner.d/bundle_main.py" "$@"
