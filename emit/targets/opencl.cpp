#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/StringExtras.h>

#include "emit/backend.h"
#include "emit/layout.h"
#include "emit/literals.h"
#include "emit/targets/opencl_runs.h"

namespace sluice {
namespace {

/// sluice_opencl.h defines it when it builds the kernels.
constexpr std::string_view thread_limit = "SL_MOST_THREADS";

bool doubles(Type operand, Type /*result*/) { return operand == Type::F64; }

/// OpenCL has one name for every type, and some results have another type than in C.
std::string library_function(const std::string &name) {
  static const std::map<std::string, std::string> renamed{
      {"nearbyint", "rint"},     {"scalbn", "ldexp"},           {"isinf_sign", "isinf"},
      {"lround", "(long)round"}, {"llround", "(long)round"},    {"lrint", "(long)rint"},
      {"llrint", "(long)rint"},  {"abs", "(int)abs"},           {"labs", "(long)abs"},
      {"llabs", "(long)abs"},    {"popcount", "(int)popcount"}, {"popcountll", "(int)popcount"},
      {"clz", "(int)clz"},       {"clzll", "(int)clz"}};
  const bool has_suffix = name.ends_with('f') && name != "erf" && name != "isinf";
  const std::string base = has_suffix ? name.substr(0, name.size() - 1) : name;
  return renamed.contains(base) ? renamed.at(base) : base;
}

Dialect opencl_dialect() {
  // A kernel's argument may not be a bool, and OpenCL 1.2 can only load and store halves.
  Dialect dialect{
      .types = {"uchar", "uchar", "char", "ushort", "short", "uint", "int", "ulong", "long",
                "ushort", "float", "double", "", "", "", "", "void"},
      .i64_literal = "{}L",
      .u64_literal = "{}UL",
      .limits = {"UINT", "INT", "ULONG", "LONG"},
      .nan = "(0.0f / 0.0f)",  // NAN cannot initialise a table.
      .global_space = "__global",
      .shared_space = "__local",
      .aligned = " __attribute__((aligned(16)))",
      .shared_pointer_space = "__local",
      .table_qualifiers = "__constant",
      .function_qualifiers = "static",
      .subroutine_qualifiers = "static inline __attribute__((always_inline))",
      .unroll = "#pragma unroll",
      .keep_rolled = "#pragma unroll 1",
      .barrier = "barrier(CLK_LOCAL_MEM_FENCE)",
      .global_barrier = "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)",
      .block_index = "(int)get_group_id(0)",
      .thread_index = "(int)get_local_id(0)",
      .functions = {{"to_bits:f16", "as_ushort({})"},
                    {"to_bits:f32", "as_uint({})"},
                    {"to_bits:f64", "as_ulong({})"},
                    {"from_bits:u16", "(ushort)({})"},
                    {"from_bits:u32", "as_float({})"},
                    {"from_bits:u64", "as_double({})"},
                    {"atomic_add:pointer", "atomic_add({})"},
                    {"word_around:pointer", "(__global uint *)((uintptr_t){} & ~(uintptr_t)3)"},
                    {"bits_into_word:pointer", "(uint)((uintptr_t){} & 3) * 8"},
                    {"atomic_min:pointer", "atomic_min({})"},
                    {"atomic_max:pointer", "atomic_max({})"},
                    {"compare_and_swap:pointer", "atomic_cmpxchg({})"},
                    {"compare_and_swap:pointer:u64", "atom_cmpxchg({})"}},
      .helpers =
          {{"from_f16", any, "", "bits", "return vload_half(0, (const half *)&bits);"},
           {"opaque", any, opaque_comment, "a", "return a ^ ($T)get_group_id(1);"},
           {"product", any, "Never fused with an addition, so that a value is the same everywhere.",
            "a,b", "\n#pragma OPENCL FP_CONTRACT OFF\nreturn a * b;"},
           {"to_f16", doubles,
            "Rounding to odd on the way through float keeps the second rounding right.", "a",
            "const float cut = convert_float_rtz(a); ushort bits; "
            "vstore_half_rte(as_float(as_uint(cut) | (cut != a)), 0, (half *)&bits); return bits;"},
           {"to_f16", any, "", "a",
            "ushort bits; vstore_half_rte(a, 0, (half *)&bits); return bits;"}},
      .operators = {{"mul_rn", Op::Mul}},
      .has_long_long = false,
      .library_function = library_function,
      .move = opencl_move,
  };
  add_math_functions(dialect, "");
  const auto add = [&](std::string_view operation, Type type, std::string_view name) {
    dialect.functions[fmt::format("{}:{}", operation, name_of(type))] =
        fmt::format("{}({{}})", name);
  };
  for (const Type type : {Type::I32, Type::U32, Type::I64, Type::U64}) {
    for (const char *name : {"min", "max", "popcount", "clz"}) add(name, type, name);
    // These two give an unsigned result.
    const std::string back = is_signed_integer(type) ? "(" + dialect.type(type) + ")" : "";
    add("abs", type, back + "abs");
    add("absdiff", type, back + "abs_diff");
  }
  for (const Type type : {Type::F32, Type::F64}) {
    add("min", type, "fmin");
    add("max", type, "fmax");
    add("rsqrt", type, "rsqrt");
  }
  return dialect;
}

std::string launch(const LaunchText &launch) {
  return fmt::format(
      "const sl_opencl_value {}[] = {{{}}};\nSL_TRY(sl_opencl_launch(ctx, {}, \"{}\", {}, {}, {}, "
      "{}));\n",
      launch.local, argument_list(launch.arguments), launch.source_array, launch.name, launch.tiles,
      launch.threads, launch.local, launch.arguments.size());
}

/// What the device's `f32` must offer for the pipeline to give the bits of `ref`.
struct FloatNeeds {
  void add(const Program &program, const Expr &root) {
    for_each_node(root, [&](const Expr &e) {
      if (e->op == Op::Call && functions.insert(e->function).second)
        add(program, program[e->function].body);
      const bool takes_floats = std::ranges::any_of(e->args, [](const Expr &arg) {
        return arg->type == Type::F32 || arg->type == Type::F16;
      });
      denormals = denormals || takes_floats;
      rounding = rounding ||
                 (takes_floats && (e->op == Op::Div || e->op == Op::Sqrt || e->op == Op::Rsqrt));
    });
  }

  bool denormals = false;
  bool rounding = false;
  std::set<FunctionId> functions;
};

std::string start(const Program &program, const LoweredPipeline &lowered) {
  const unsigned needs = opencl_float_needs(program, lowered);
  if (!program.is_strict || needs > 1) return "sl_opencl_start(ctx)";
  return fmt::format("sl_opencl_start_needing(ctx, {})", needs == 1 ? "CL_FP_DENORM" : "0");
}

std::string directives_for(const Sections &sections) {
  const Helpers &used = sections.helpers;
  std::string lines = sections.is_strict ? "#pragma OPENCL FP_CONTRACT OFF\n" : "";
  for (const auto &[is_needed, extension] :
       {std::pair{used.types.contains(Type::F64), "cl_khr_fp64"},
        {used.operations.contains({"compare_and_swap", Type::U64}), "cl_khr_int64_base_atomics"}}) {
    if (is_needed) lines += fmt::format("#pragma OPENCL EXTENSION {} : enable\n", extension);
  }
  if (!lines.empty()) lines += "\n";
  if (std::ranges::none_of(sections.constants, [&](const ConstantText &each) {
        return each.is_limited && used.variables.contains(each.var);
      }))
    return lines;
  return lines +
         fmt::format(
             "// The host halves this, as far as {1}, until the device can run the kernel.\n"
             "#ifndef {0}\n#define {0} {2}\n#endif\n\n",
             thread_limit, warp_threads, gpu_block_threads);
}

std::vector<GeneratedFile> files(const Sections &sections) {
  const std::string code = sections.helpers.definitions() + sections.device;
  const std::string kernels = sections.lay_out(sections.banner + directives_for(sections) + code);

  std::string source;
  if (sections.has_launches) {
    source = comment({}, fmt::format("The text of {}.cl, so that no file is looked up at run time.",
                                     sections.stem));
    source += fmt::format("// clang-format off\nstatic const char *const {}[] = {{\n",
                          sections.source_array);
    for (const llvm::StringRef line : llvm::split(llvm::StringRef(kernels).rtrim(), '\n'))
      source += fmt::format("  {},\n", string_literal(line.str() + "\n"));
    source += fmt::format("  NULL}};\n// clang-format on\n{}", page_break);
  }
  const Helpers &used = sections.host_helpers;
  Sections host = sections;
  for (ConstantText &constant : host.constants) constant.is_placed = false;
  return {sections.main_file("_opencl.c", source + used.definitions() + host.other_constants(used) +
                                              sections.host),
          {sections.stem + ".cl", kernels}};
}

}  // namespace

unsigned opencl_float_needs(const Program &program, const LoweredPipeline &lowered) {
  FloatNeeds needs;
  for (const Kernel &kernel : lowered.kernels) {
    if (program.is_strict && !lowered.plan.groups[kernel.group].is_on_host)
      visit_expressions(kernel.body, [&](const Expr &e) { needs.add(program, e); });
  }
  return (needs.denormals ? 1U : 0U) | (needs.rounding ? 2U : 0U);
}

Backend opencl_backend() {
  return {
      .dialect = opencl_dialect(),
      .runtime_headers = {"sluice_opencl.h", "sluice_internal/gpu.h",
                          "sluice_internal/gpu_shapes.h"},
      .start = start,
      .has_separate_host_file = true,
      .thread_limit = thread_limit,
      .view = "SL_VALUES",
      .argument = "SL_VALUE({})",
      .kernel_head =
          [](const Kernel &, const std::string &threads) {
            return fmt::format("__kernel __attribute__((reqd_work_group_size({}, 1, 1))) void",
                               threads);
          },
      .launch = launch,
      .files = files,
      .standalone = {.headers = {"standalone/basics.h", "standalone/opencl.h",
                                 "sluice_internal/floats.h", "sluice_internal/gpu_shapes.h",
                                 "standalone/arrays.h"},
                     .includes = "#ifndef CL_TARGET_OPENCL_VERSION\n#define "
                                 "CL_TARGET_OPENCL_VERSION 120\n#endif\n#include <CL/cl.h>\n",
                     .status = "cl_int",
                     .success = "CL_SUCCESS",
                     .refusal = "CL_INVALID_VALUE",
                     .handle = "cl_mem",
                     .queue_type = "cl_command_queue",
                     .queue = "queue"},
  };
}

}  // namespace sluice
