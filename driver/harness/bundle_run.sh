#!/bin/sh
# Builds each pipeline in this folder with nvcc, checks its results on the GPU, runs it under
# compute-sanitizer if that is installed, and times it beside a copy of as many bytes.
set -eu
cd "$(dirname "$0")"
command -v nvcc >/dev/null || { echo 'nvcc was not found; install the CUDA toolkit' >&2; exit 3; }
arch=${ARCH:-native}
nvcc -O2 -arch="$arch" check.cu -o check
./check device || exit 3
if command -v nvidia-smi >/dev/null; then nvidia-smi --query-gpu=name --format=csv,noheader; fi

echo '| pipeline | results | compute-sanitizer | time (ms) | copy (ms) | share of copy speed |'
echo '|---|---|---|---|---|---|'
status=0
for folder in */; do
  [ -f "$folder/requests" ] || continue
  (
    cd "$folder"
    nvcc -O3 -arch="$arch" -I . -I harness ./*.cu harness/*.c -o program || exit 1
    ./program <requests && ../check results expected || exit 1
    sanitizer='not installed'
    if command -v compute-sanitizer >/dev/null; then
      for tool in memcheck racecheck synccheck; do
        compute-sanitizer --tool $tool --error-exitcode 1 ./program <requests >$tool.log 2>&1 ||
          { cat $tool.log >&2; exit 1; }
      done
      sanitizer=clean
    fi
    ../check feed timing | ./program && times=$(../check time timing) || exit 1
    rm results
    echo "| ${folder%/} | match | $sanitizer | $times |"
  ) || { echo "| ${folder%/} | FAILED | | | | |"; status=1; }
done
exit $status
