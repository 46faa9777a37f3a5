#!/usr/bin/env bash
# fuzz.sh BUILD SECONDS: fuzzes the reader of .pipe files, starting from the project's own.
# The corpus, log and findings stay in BUILD/fuzz, so that a later run goes on from there.
set -euo pipefail
cd "$(dirname "$0")/../.."
build=$1 seconds=$2
folder=$build/fuzz/pipe

mkdir -p "$folder/corpus"
find examples tests -name '*.pipe' -exec cp -t "$folder/corpus" --backup=numbered {} +
"$build/fuzz_pipe" "$folder/corpus" -artifact_prefix="$folder/" -max_len=2048 -timeout=60 \
  -max_total_time="$seconds" -fork=1 -ignore_crashes=1 >"$folder/log" 2>&1 || true
grep -F ' cov: ' "$folder/log" | tail -n 1
! find "$folder" -maxdepth 1 -name '*-*' ! -name 'slow-unit-*' | grep .
