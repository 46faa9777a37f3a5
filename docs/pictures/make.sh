#!/bin/sh
# Makes the manual's pictures in the folder $1, with the sluice that is on the PATH.
set -eu
here=$(dirname "$0")
examples=$here/../../examples
out=$1
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

for name in harris converge tone channels field half_chain; do
  sluice explain "$examples/$name.pipe" --target cuda --format html >"$work/page.html"
  # The links lead into the page, and would change with each line of generated code.
  sed -n '/^<svg /,/^<\/svg>/{s/ href="[^"]*"//g;p}' "$work/page.html" >"$out/$name.svg"
done

for small in "$work/camera.png" "$out/camera.jpg"; do
  sluice run "$examples/downsample.pipe" --target ref --in src="$examples/images/camera.png" \
    --out dst="$small"
done
sluice run "$examples/tone.pipe" --target ref --in src="$work/camera.png" --in gamma=0.45 \
  --out dst="$out/tone.jpg"

echo 'pipeline top_row(in src: u8[H, W], out dst: u8[H, W]) { dst[0, x] = src[0, x]; }' \
  >"$work/top_row.pipe"
sluice run "$work/top_row.pipe" --target ref --in src="$work/camera.png" --out dst="$work/seed.png"
sluice run "$examples/converge.pipe" --target c --in mask="$work/camera.png" \
  --in marker="$work/seed.png" --out marker="$out/converge.jpg" --out rounds="$work/rounds.npy"
