#!/usr/bin/env bash
# fuzz.sh BUILD SECONDS: runs both fuzzers side by side, starting from the project's own files.
# Their corpora, logs and findings stay in BUILD/fuzz, so that a later run goes on from there.
set -euo pipefail
cd "$(dirname "$0")/../.."
build=$1 seconds=$2

fuzz() {
  local format=$1 folder=$build/fuzz/$1
  mkdir -p "$folder/corpus"
  find examples tests -name "*.$format" -exec cp -t "$folder/corpus" --backup=numbered {} +
  "$build/fuzz_$format" "$folder/corpus" -artifact_prefix="$folder/" -max_len=2048 -timeout=60 \
    -max_total_time="$seconds" -fork=1 -ignore_crashes=1 >"$folder/log" 2>&1 || true
  grep -F ' cov: ' "$folder/log" | tail -n 1 || return 1
  ! find "$folder" -maxdepth 1 -name '*-*' ! -name 'slow-unit-*' | grep .
}

fuzz npy &
status=0
fuzz pipe || status=1
wait $! && exit $status
