#!/usr/bin/env bash
# Runs bench.py with the Python that install.sh prepared. Arguments: run.sh --help.
set -euo pipefail
export BENCH_CACHE=${BENCH_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/spanwatch-bench}
exec "$BENCH_CACHE/venv/bin/python" -B "$(dirname "$0")/bench.py" "$@"
