// oneDNN's convolution as a contestant, for releases 2 and 3.
//
// It works in the layouts that suit it, as it would inside a network: converting activations is
// never timed, and converting weights only in a training step. Its own pick is not always its best,
// so each layout that it has kernels for gets a short trial, and the fastest competes.
//
// Under a limit on error it also races in bf16, with tensors of that type, so that conversion too
// is left out. That contestant also takes matrix products, in their own layout, as any GEMM does.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <dnnl.hpp>
#include <exception>
#include <iterator>
#include <memory>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <vector>

extern "C" {
#include "bench/contestants/peers/onednn.h"
#include "bench/problems/product.h"
#include "bench/support/memory.h"
#include "bench/support/process.h"
#include "bench/support/text.h"
}

namespace {

using dnnl::memory;
using dims = memory::dims;
using data_type = memory::data_type;
constexpr auto f32 = data_type::f32, bf16 = data_type::bf16;

// Both factors and the result are rounded to 8 bits, each by up to 1 in 256. An output of one
// element may suffer all three, and be held against half its typical size.
constexpr double BF16_BOUND = 3e-2;
constexpr int BF16_WIDEST_DEPTHWISE = 14;  // see may_hang_in_bf16()

struct Step {
  dnnl::primitive primitive;
  std::unordered_map<int, memory> arguments;
};

// An order of an activation's floats, by oneDNN's names for it in one, two and three dimensions.
using tag = memory::format_tag;
using Order = std::array<tag, 3>;
constexpr Order ANY{tag::any, tag::any, tag::any};
constexpr Order CHANNELS_LAST{tag::nwc, tag::nhwc, tag::ndhwc};
constexpr Order CHANNELS_FIRST{tag::ncw, tag::nchw, tag::ncdhw};
constexpr Order BLOCKS_OF_16{tag::nCw16c, tag::nChw16c, tag::nCdhw16c};
constexpr Order BLOCKS_OF_8{tag::nCw8c, tag::nChw8c, tag::nCdhw8c};

struct Layout {
  const char *name;
  Order x, y;
};

// A block of channels fills a vector. A network's first layer has too few, and reads planes.
constexpr Layout LAYOUTS[] = {
    {"its own layout", ANY, ANY},
    {"NHWC", CHANNELS_LAST, CHANNELS_LAST},
    {"nChw16c", BLOCKS_OF_16, BLOCKS_OF_16},
    {"nChw8c", BLOCKS_OF_8, BLOCKS_OF_8},
    {"NCHW to nChw16c", CHANNELS_FIRST, BLOCKS_OF_16},
    {"NCHW to nChw8c", CHANNELS_FIRST, BLOCKS_OF_8},
};

memory::desc activation(const dims &sizes, const Order &order, data_type type = f32) {
  return {sizes, type, order[sizes.size() - 3]};
}

// The layer in oneDNN's terms. It orders dimensions NCHW and GOIHW, whatever their strides.
struct Shapes {
  memory::desc x, w, bias, y;  // as the problem stores them
  dims x_sizes, y_sizes, stride, gaps, before, after;

  static memory::desc weights(const cvk_conv_desc &conv) {
    const geometry g = geometry_of(&conv);
    const int64_t filter = volume_of(g.kernel) * g.in_channels;
    dims sizes{g.out_channels, g.in_channels}, strides{filter, 1};
    if (conv.transposed) {
      std::swap(sizes[0], sizes[1]);
      std::swap(strides[0], strides[1]);
    }
    for (int64_t i = 0, step = filter; i < conv.rank; i++) {
      sizes.push_back(conv.kernel[i]);
      strides.push_back(step /= conv.kernel[i]);
    }
    if (g.groups > 1) {
      sizes.insert(sizes.begin(), g.groups);
      strides.insert(strides.begin(), g.out_channels * filter);
    }
    return {sizes, f32, strides};
  }

  explicit Shapes(const cvk_conv_desc &conv)
      : w(weights(conv)),
        bias({conv.out_channels}, f32, tag::x),
        x_sizes{conv.batch, conv.in_channels},
        y_sizes{conv.batch, conv.out_channels} {
    int64_t output[3] = {};
    cvk_conv_output_size(&conv, output);
    for (int64_t i = 0; i < conv.rank; i++) {
      x_sizes.push_back(conv.input[i]);
      y_sizes.push_back(output[i]);
      stride.push_back(conv.stride[i]);
      gaps.push_back(conv.dilation[i] - 1);
      before.push_back(conv.pad_before[i]);
      after.push_back(conv.pad_after[i] - conv.output_padding[i]);
    }
    x = activation(x_sizes, CHANNELS_LAST);
    y = activation(y_sizes, CHANNELS_LAST);
  }
};

// Release 3 builds a primitive descriptor in one step; release 2 needs an operation's first.
#if DNNL_VERSION_MAJOR >= 3
dims sizes_of(const memory::desc &d) { return d.get_dims(); }

template <class Primitive, class... Operation>
auto describe(const dnnl::engine &cpu, const dnnl::primitive_attr &attributes,
              const Operation &...operation) {
  return [=](const auto &...forward) {
    return typename Primitive::primitive_desc(cpu, operation..., forward..., attributes);
  };
}
#else
dims sizes_of(const memory::desc &d) { return d.dims(); }

template <class Primitive, class... Operation>
auto describe(const dnnl::engine &cpu, const dnnl::primitive_attr &attributes,
              const Operation &...operation) {
  return [=](const auto &...forward) {
    return typename Primitive::primitive_desc({operation...}, attributes, cpu, forward...);
  };
}
#endif

// The primitives for one problem in one layout, with their buffers.
class Program {
 public:
  std::string implementation;
  double workspace_bytes = 0;

  // One that needs kernels fails, before it takes any memory, if oneDNN has none for the layout.
  Program(const problem &p, data_type type, const Layout &layout, bool needs_kernels = false)
      : p_(p), type_(type), needs_kernels_(needs_kernels) {
    attributes_.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    attributes_.set_fpmath_mode(dnnl::fpmath_mode::strict);  // the environment may allow bf16
    if (p.pass == PASS_GEMM)
      build_product();
    else if (p.conv.transposed)
      build<dnnl::deconvolution_forward, dnnl::deconvolution_backward_data,
            dnnl::deconvolution_backward_weights>(dnnl::algorithm::deconvolution_direct, layout);
    else
      build<dnnl::convolution_forward, dnnl::convolution_backward_data,
            dnnl::convolution_backward_weights>(dnnl::algorithm::convolution_auto, layout);
    const bool shared = p.workspace && workspace_bytes <= p.workspace_bytes;
    void *workspace = shared ? p.workspace : new_buffer(workspace_bytes);
    for (memory &scratchpad : scratchpads_) scratchpad.set_data_handle(workspace);
    execute(before_);
  }

  void run() { execute(timed_); }
  void collect() { execute(after_); }

  // Fills the outputs from the problem's, which hold NaN when a contestant is being prepared.
  void poison() { execute(poison_); }

  bool uses(const char *kind) const { return implementation.find(kind) != std::string::npos; }

  // Whether any pass fell back on oneDNN's plain reference loops. A deconvolution names the
  // convolution that serves it after a plus.
  bool is_reference() const {
    return starts_with(implementation.c_str(), "ref") || uses("+ ref") || uses("+ref");
  }

 private:
  const problem &p_;
  const data_type type_;
  const bool needs_kernels_;
  dnnl::primitive_attr attributes_;
  dnnl::engine cpu_{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream_{cpu_};
  std::vector<std::unique_ptr<void, decltype(&std::free)>> buffers_;
  std::vector<std::pair<tensor_id, memory>> copies_;
  std::vector<memory> scratchpads_;
  std::vector<Step> before_, poison_, timed_, after_;

  void execute(const std::vector<Step> &steps) {
    for (const Step &step : steps) step.primitive.execute(stream_, step.arguments);
    stream_.wait();
  }

  void *new_buffer(double bytes) {
    if (!buffers_.emplace_back(buffer_create(bytes), &std::free))
      throw std::runtime_error(last_failure());
    return buffers_.back().get();
  }

  static Step convert(const memory &from, const memory &to) {
    return {dnnl::reorder(from, to), {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}}};
  }

  // One of the problem's tensors in the layout that a primitive wants, and the steps to convert it.
  memory tensor(tensor_id id, const memory::desc &stored, const memory::desc &wanted) {
    memory ours(stored, cpu_, p_.tensors[id]);
    if (wanted == stored) return ours;
    if (static_cast<double>(wanted.get_size()) <= p_.room_bytes[id])  // as the layer before left it
      return {wanted, cpu_, p_.tensors[id]};
    for (const auto &[copied, copy] : copies_)
      if (copied == id && copy.get_desc() == wanted) return copy;

    memory theirs(wanted, cpu_, new_buffer(static_cast<double>(wanted.get_size())));
    copies_.emplace_back(id, theirs);
    if (p_.pass == PASS_TRAIN && id == W)
      timed_.push_back(convert(ours, theirs));
    else
      (id < FIRST_OUTPUT ? before_ : poison_).push_back(convert(ours, theirs));
    if (id >= FIRST_OUTPUT) after_.push_back(convert(theirs, ours));
    return theirs;
  }

  void accept(const dnnl::primitive_desc &pd) {
    implementation += (implementation.empty() ? "" : " + ") + std::string(pd.impl_info_str());
    if (needs_kernels_ && is_reference()) throw std::runtime_error("no kernel for this layout");
  }

  void add(const dnnl::primitive_desc &pd, std::unordered_map<int, memory> arguments) {
    arguments[DNNL_ARG_SCRATCHPAD] = scratchpads_.emplace_back(pd.scratchpad_desc(), cpu_, nullptr);
    workspace_bytes =
        std::max(workspace_bytes, static_cast<double>(pd.scratchpad_desc().get_size()));
    timed_.push_back({dnnl::primitive(pd), std::move(arguments)});
  }

  void build_product() {
    const gemm_shape &s = p_.gemm;
    const auto matrices = [&](data_type type) {
      return std::array{memory::desc({s.m, s.k}, type, s.trans_a ? tag::ba : tag::ab),
                        memory::desc({s.k, s.n}, type, s.trans_b ? tag::ba : tag::ab),
                        memory::desc({s.m, s.n}, type, tag::ab)};
    };
    const auto stored = matrices(f32), wanted = matrices(type_);
    const auto product =
        describe<dnnl::matmul>(cpu_, attributes_, wanted[0], wanted[1], wanted[2])();
    accept(product);
    add(product, {{DNNL_ARG_SRC, tensor(X, stored[0], wanted[0])},
                  {DNNL_ARG_WEIGHTS, tensor(W, stored[1], wanted[1])},
                  {DNNL_ARG_DST, tensor(Y, stored[2], wanted[2])}});
  }

  template <class Forward, class BackwardData, class BackwardWeights>
  void build(dnnl::algorithm algorithm, const Layout &layout) {
    const Shapes s(p_.conv);
    const memory::desc x = activation(s.x_sizes, layout.x, type_),
                       y = activation(s.y_sizes, layout.y, type_);
    const memory::desc w(sizes_of(s.w), type_, tag::any);
    const auto purpose = p_.pass == PASS_FORWARD ? dnnl::prop_kind::forward_inference
                                                 : dnnl::prop_kind::forward_training;

    const auto forward = describe<Forward>(cpu_, attributes_, purpose, algorithm, x, w, s.bias, y,
                                           s.stride, s.gaps, s.before, s.after)();
    if (includes_pass(&p_, CVK_FORWARD)) {
      accept(forward);
      add(forward, {{DNNL_ARG_SRC, tensor(X, s.x, forward.src_desc())},
                    {DNNL_ARG_WEIGHTS, tensor(W, s.w, forward.weights_desc())},
                    {DNNL_ARG_BIAS, tensor(BIAS, s.bias, s.bias)},
                    {DNNL_ARG_DST, tensor(Y, s.y, forward.dst_desc())}});
    }
    if (includes_pass(&p_, CVK_BACKWARD_DATA)) {
      const auto data = describe<BackwardData>(cpu_, attributes_, algorithm, x, w, y, s.stride,
                                               s.gaps, s.before, s.after)(forward);
      accept(data);
      add(data, {{DNNL_ARG_DIFF_DST, tensor(DY, s.y, data.diff_dst_desc())},
                 {DNNL_ARG_WEIGHTS, tensor(W, s.w, data.weights_desc())},
                 {DNNL_ARG_DIFF_SRC, tensor(DX, s.x, data.diff_src_desc())}});
    }
    if (includes_pass(&p_, CVK_BACKWARD_WEIGHTS)) {
      const auto weights = describe<BackwardWeights>(cpu_, attributes_, algorithm, x, w, s.bias, y,
                                                     s.stride, s.gaps, s.before, s.after)(forward);
      accept(weights);
      const memory dw = tensor(DW, s.w, weights.diff_weights_desc());
      add(weights, {{DNNL_ARG_SRC, tensor(X, s.x, weights.src_desc())},
                    {DNNL_ARG_DIFF_DST, tensor(DY, s.y, weights.diff_dst_desc())},
                    {DNNL_ARG_DIFF_WEIGHTS, dw},
                    {DNNL_ARG_DIFF_BIAS, tensor(DBIAS, s.bias, s.bias)}});
      if (p_.pass == PASS_TRAIN && dw.get_desc() != s.w) {  // the optimiser needs it as w is stored
        timed_.push_back(after_.back());
        after_.pop_back();
      }
    }
  }
};

// Exceptions stop here, and become failures.
template <class Action>
bool attempt(const Action &action) {
  try {
    action();
    return true;
  } catch (const std::exception &error) {
    return FAIL("oneDNN: %.200s", error.what());
  }
}

// Alternates the two, for a few calls or a few hundredths of a second, and compares the best times.
bool is_faster(Program &candidate, Program &best_so_far) {
  double best[2] = {INFINITY, INFINITY};
  const double start = seconds_now();
  for (int call = 0; call < 4 || (call < 32 && seconds_now() - start < 0.05); call++) {
    const int who = call / 2 % 2;  // two calls in a row, of which the first warms the caches
    const double before = seconds_now();
    (who ? candidate : best_so_far).run();
    best[who] = std::min(best[who], seconds_now() - before);
  }
  return best[1] < best[0];
}

// Returns the fastest program, poisoned, or NULL if there is none. Variants count LAYOUTS from 1.
std::unique_ptr<Program> try_layouts(const problem *p, data_type type, int *variant) {
  std::unique_ptr<Program> best;
  for (size_t i = 0; i < (p->pass == PASS_GEMM ? 1 : std::size(LAYOUTS)); i++) {
    std::unique_ptr<Program> next;
    if (!attempt([&] { next = std::make_unique<Program>(*p, type, LAYOUTS[i], best != nullptr); }))
      continue;
    if (best && !best->is_reference() && !is_faster(*next, *best)) continue;
    best = std::move(next);
    *variant = static_cast<int>(i) + 1;
  }
  if (!best) return nullptr;
  poison_outputs(p);
  best->poison();
  return best;
}

bool prepare_in(data_type type, const problem *p, configuration *config, void **state) {
  if (p->pass != PASS_GEMM && p->conv.batch == 0) return FAIL("the batch is empty");
  if (!onednn_peer.runs_on(p->threads)) return false;
  std::unique_ptr<Program> program;
  attempt([&] {
    program = config->variant ? std::make_unique<Program>(*p, type, LAYOUTS[config->variant - 1])
                              : try_layouts(p, type, &config->variant);
  });
  if (!program) return false;

  append(config->detail, sizeof config->detail, "%s, %s", program->implementation.c_str(),
         p->pass == PASS_GEMM ? "as stored" : LAYOUTS[config->variant - 1].name);
  config->cost.workspace_bytes = program->workspace_bytes;
  if (program->uses("wino")) config->cost.flops = direct_flops(p) / 4;  // at least, as F(4x4, 3x3)
  *state = program.release();
  return true;
}

bool prepare(const void * /*context*/, const problem *p, configuration *config, void **state) {
  return prepare_in(f32, p, config, state);
}

// oneDNN 3.13 loops for ever while it generates the code for some of these. Which ones depends on
// how it shares the channels among threads, and its other layouts would not show it at its best.
bool may_hang_in_bf16(const problem *p) {
  if (p->pass == PASS_GEMM) return false;
  const cvk_conv_desc &conv = p->conv;
  const int64_t last = conv.rank - 1;
  return conv.groups > 1 && conv.groups == conv.in_channels && conv.groups == conv.out_channels &&
         conv.kernel[last] > BF16_WIDEST_DEPTHWISE && conv.stride[last] == 1;
}

bool prepare_bf16(const void * /*context*/, const problem *p, configuration *config, void **state) {
  constexpr unsigned needed = dnnl_cpu_isa_avx512_core_bf16;  // later sets have its bits too
  if ((dnnl_get_effective_cpu_isa() & needed) != needed)
    return FAIL("oneDNN is held to kernels without bf16; unset ONEDNN_MAX_CPU_ISA");
  if (may_hang_in_bf16(p))
    return FAIL("oneDNN can hang on a depthwise kernel over %d taps wide", BF16_WIDEST_DEPTHWISE);
  if (!prepare_in(bf16, p, config, state)) return false;
  config->error_bound = BF16_BOUND;
  config->cost.tensor_bytes /= 2;
  config->cost.traffic_bytes /= 2;
  set_arithmetic(&config->cost, BF16);
  return true;
}

bool run(void *state) {
  return attempt([=] { static_cast<Program *>(state)->run(); });
}

bool collect(void *state) {
  return attempt([=] { static_cast<Program *>(state)->collect(); });
}

void release(void *state) { delete static_cast<Program *>(state); }

}  // namespace

const contestant onednn_conv = {"onednn", nullptr, true,    false,   prepare, run,
                                collect,  release, nullptr, nullptr, CVK_FP32};
const contestant onednn_bf16 = {"onednn:bf16", nullptr, true,    false,   prepare_bf16, run,
                                collect,       release, nullptr, nullptr, BF16};
