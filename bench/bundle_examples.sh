#!/usr/bin/env bash
# Bundles the examples into the folder $1, each with the sizes that it is timed at.
set -euo pipefail
top=$(dirname "$0")/..
folder=$1

bundle() {
  "$top/build/sluice" bundle "$top/examples/$1.pipe" --target cuda -o "$folder" "${@:2}"
}

image=(--size H=4096 --size W=4096)
for name in blur gaussian5 sobel harris converge two_reductions lut equalize integral; do
  bundle "$name" "${image[@]}"
done
bundle tone "${image[@]}" --in gamma=0.5
bundle edge_rows "${image[@]}" --in steps=1
bundle channels --size C=16 --size H=1024 --size W=1024
bundle half_chain --size N=16777216
members=()
for array in cu p u; do members+=(--in "$array.nx=4096" --in "$array.ny=4096"); done
bundle field "${members[@]}" --in=cu.inner.{x0=2,y0=2,x1=4094,y1=4094}
echo "Bundled the examples in $folder."
