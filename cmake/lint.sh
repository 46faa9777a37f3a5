#!/usr/bin/env bash
# Formatting and lint, with warnings as errors. `./setup lint` installs the tools and runs this.
set -euo pipefail
cd "$(dirname "$0")/.."

folders=(ir frontend passes emit runtime_headers driver tests)
find "${folders[@]}" examples/heat examples/callers bench -name '*.[ch]' -o -name '*.cpp' -o -name '*.cu' |
  xargs clang-format-19 --dry-run --Werror
(cd bench && ruff check && ruff format --check && mypy)
other_python=(python examples/callers tests/downstream tests/tools cmake driver/harness)
# The package takes any library's arrays, so it needs Any.
ruff check --config bench/pyproject.toml \
  --extend-per-file-ignores 'tests/standard/*:ANN,tests/python/*:ANN,python/*:ANN401' \
  "${other_python[@]}" tests/{standard,python}
ruff format --check --config bench/pyproject.toml "${other_python[@]}" tests/{standard,python}
mypy --config-file bench/pyproject.toml "${other_python[@]}"

find "${folders[@]}" -name '*.cpp' | xargs python3 cmake/tidy.py .clang-tidy

# The build only embeds the runtime and the harness, so their flags are given here.
tidy_c() {
  python3 cmake/tidy.py cmake/c.clang-tidy "$@" -Wall -Wextra -Wno-unused-function -Iruntime_headers
}
hexagon=(--target=hexagon -mv66 -mhvx -ffreestanding)
build/sluice compile examples/blur.pipe --target c --runtime none -o build/no_runtime
for source in tests/callers/math_functions.pipe bench/applications/{camera_pipe,hist,depthwise_separable_conv}.pipe; do
  build/sluice compile "$source" --target c -o build/called
done

tidy_c tests/callers/*.c driver/harness/{harness,hosted_system,cuda_emulator,cuda_counter,packet_counter}.c -- \
  -D_GNU_SOURCE -isystem build/no_runtime -isystem build/called
tidy_c driver/python/shim/calls.c tests/python/host.c -- -fopenmp -DSL_PYTHON_CUDA -Idriver/harness
tidy_c driver/harness/bundle_*.c -- -D_GNU_SOURCE
for release in tests/released/*; do
  build/sluice compile "$release/frames.pipe" --target c -o build/released
  tidy_c "$release/caller.c" -- -Itests/callers -isystem build/released
done
tidy_c tests/callers/faults/*.c -- -D_GNU_SOURCE -Itests/callers -Idriver/harness
read -ra mpi <<<"$(mpicc --showme:compile | sed 's/-I/-isystem /g')"
build/sluice compile examples/heat/heat.pipe --target c -o build/heat
tidy_c driver/harness/single_rank.c examples/heat/main.c -- "${mpi[@]}" -isystem build/heat
tidy_c emit/bindings/fortran_runtime/*.c examples/callers/*.c -- -isystem examples/generated
python3 cmake/tidy.py .clang-tidy examples/callers/*.cpp -- -std=c++17 -Wall -Wextra -Wshadow \
  -Wconversion -isystem examples/generated -isystem /usr/include/opencv4
tidy_c driver/harness/hexagon_*.c -- "${hexagon[@]}"
tidy_c runtime_headers/sluice_{c,opencl}.h -- -x c
tidy_c runtime_headers/standalone/{lending,opencl}.h -- -x c
tidy_c runtime_headers/sluice_hvx.h -- -x c "${hexagon[@]}"
callers=tests/callers/hexagon
for source in "$callers"/*.pipe; do
  build/sluice compile "$source" --target hvx -o build/hexagon/hvx 2>/dev/null
  build/sluice compile "$source" --target c --prefix plain_ -o build/hexagon/plain
done
for header in stdio stdlib string; do echo '#include "hexagon_library.h"' >build/hexagon/$header.h; done
halide=$(python3 -c 'import halide; print(halide.install_dir())')
tidy_c $callers/*.c bench/halide_caller.c -- "${hexagon[@]}" -Idriver/harness \
  -isystem build/hexagon -isystem build/hexagon/hvx -isystem "$halide/include"
rpc=tests/callers/fastrpc
build/sluice compile examples/lut.pipe --target hvx --fastrpc -o build/fastrpc
build/sluice compile $rpc/glue.pipe --target hvx --fastrpc -o build/fastrpc
build/sluice compile $rpc/old.pipe --target hvx --fastrpc --prefix v2_ -o build/fastrpc
tidy_c runtime_headers/sluice_rpc_cpu.h $rpc/{transport_cpu,lut_frames,glue}.c -- -x c -D_GNU_SOURCE \
  -I$rpc/sdk -isystem build/fastrpc
tidy_c runtime_headers/sluice_rpc_dsp.h $rpc/{transport_dsp,qurt}.c -- -x c "${hexagon[@]}" \
  -I$rpc/sdk -Idriver/harness
tidy_c runtime_headers/{sluice_cuda,standalone/cuda}.h driver/harness/{cuda_fp16.h,bundle_emulated_events.h} tests/callers/*.cu -- \
  -x c++ -Idriver/harness
