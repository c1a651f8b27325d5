#include "bench/analysis/cures.h"

#include "core/base.h"

#define SAY(d, ...) append((d)->text, sizeof(d)->text, __VA_ARGS__)

static const double SHORT_SUM = 100;    // terms; storing a tile takes about as long as 15 of them
static const double SMALL_CALL = 2e-5;  // seconds; starting threads takes a tenth of that

// Every pass is a matrix product. These are the changes to a layer that give it more rows, more
// columns and longer sums.
typedef struct {
  const char *taller, *wider, *longer;
} enlargements;

static enlargements enlargements_of(const symptoms *s) {
  static const char BATCH[] = "a larger batch", INPUTS[] = "more input channels",
                    OUTPUTS[] = "more output channels", CHANNELS[] = "more channels";
  static const enlargements all[] = {[PASS_FORWARD] = {BATCH, OUTPUTS, INPUTS},
                                     [PASS_BACKWARD_DATA] = {BATCH, INPUTS, OUTPUTS},
                                     [PASS_BACKWARD_WEIGHTS] = {OUTPUTS, INPUTS, BATCH},
                                     [PASS_TRAIN] = {BATCH, CHANNELS, CHANNELS},
                                     [PASS_GEMM] = {"a larger m", "a larger n", "a larger k"}};
  enlargements own = all[s->p->pass];
  if (s->p->pass != PASS_GEMM && s->p->conv.groups > 1) {
    own.wider = "larger groups";
    if (own.longer != BATCH) own.longer = own.wider;
  }
  return own;
}

static bool is_gemm(const symptoms *s) { return s->p->pass == PASS_GEMM; }
static bool has_transforms(const symptoms *s) { return s->r->config.cost.transform_flops > 0; }

static bool is_strategy(const symptoms *s, const char *name) {
  return starts_with(s->r->config.strategy, name);
}

static void for_microkernel(description *d, const symptoms *s) {
  const kernel_census k = s->r->seen.kernel;
  const double *spent = s->parts->spent;
  const double at_peak = spent[PART_ROOF] + spent[PART_DRIFT] + spent[PART_IDLE_LANES];
  const enlargements more = enlargements_of(s);
  if (is_gemm(s) && k.depth == 0) {
    SAY(d,
        ". So small or skinny a product is a single kernel, and this includes its waiting for "
        "numbers that it uses only a few times; a larger m and n would use each more often.");
    return;
  }
  SAY(d, ": alone, on operands at hand, it reaches %.0f%% of the peak",
      100 * at_peak / (at_peak + spent[PART_MICROKERNEL]));
  if (k.depth == 0) {
    SAY(d,
        ". Each input feeds few multiplies, so loads and stores set its pace; a larger filter "
        "would give each more.");
    return;
  }
  SAY(d, " on tiles of about %.0fx%.0f outputs and sums of %.0f terms. ", k.rows, k.columns,
      k.depth);
  if (k.columns <= s->lanes)
    SAY(d, "A tile one vector wide needs a load for each FMA; %s would widen it.", more.wider);
  else if (k.rows < 3)
    SAY(d, "So low a tile needs a load for every FMA or two; %s would give it more rows.",
        more.taller);
  else if (k.depth < SHORT_SUM)
    SAY(d, "Starting and storing a tile weigh on so short a sum; %s would lengthen it.",
        more.longer);
  else
    SAY(d, "No change to the layer would shrink that; only a better kernel would.");
}

static void for_idle_lanes(description *d, const symptoms *s) {
  const call_cost cost = s->r->config.cost;
  const cvk_conv_desc *conv = &s->p->conv;
  const double idle = cost.idle_flops / (cost.flops - cost.transform_flops);
  SAY(d, ": %.0f%% of the kernel's multiplies give no output. ", 100 * idle);
  const bool by_groups = !is_strategy(s, "depthwise") && conv->groups > 1;
  const int64_t channels =
      (s->p->pass == PASS_BACKWARD_DATA ? conv->in_channels : conv->out_channels) /
      (by_groups ? conv->groups : 1);
  const int64_t whole = cvk_round_up(channels, s->lanes);
  if (is_strategy(s, "planar"))
    SAY(d, "A row of outputs does not fill its vectors of %d; a wider image would.", s->lanes);
  else if ((double)(whole - channels) / (double)whole >= idle / 2)
    SAY(d, "Vectors have %d lanes, so %lld channels%s would cost about as much as its %lld.",
        s->lanes, (long long)whole, by_groups ? " in a group" : "", (long long)channels);
  else if (has_transforms(s) || is_strategy(s, "depthwise"))
    SAY(d, "Its tiles hang over the edge of the image; a larger image would waste less.");
  else
    SAY(d, "Its tiles are not full; channels in multiples of %d would fill them.", s->lanes);
}

static void for_packing(description *d, const symptoms *s) {
  const observations *seen = &s->r->seen;
  const double of_weights =
      seen->seconds[SEEN_WARM + ACTIVITY_WEIGHT_PACKING] / seen_in_all(seen, SEEN_WARM);
  const arithmetic a = s->r->config.cost.arithmetic;
  const enlargements more = enlargements_of(s);
  const bool copies_b = is_gemm(s) || s->p->pass == PASS_BACKWARD_WEIGHTS;
  const char *cure = copies_b ? more.taller : more.wider;
  if (of_weights * s->seconds > s->parts->spent[PART_PACKING] / 2)
    SAY(d, ": each step packs the new weights"), cure = more.taller;
  else if (a != CVK_FP32)
    SAY(d, ": each call scales its inputs and packs them for %s arithmetic", arithmetic_name(a));
  else if (is_strategy(s, "planar"))
    SAY(d, ": it sorts the pixels into a map for each channel, and back"), cure = "a larger filter";
  else
    SAY(d, ": it copies its inputs into the order that the kernel reads");
  if (is_gemm(s) && (a != CVK_FP32 || s->p->gemm.trans_a)) cure = "a larger m and n";
  SAY(d, "; %s would share that cost.", cure);
}

static void for_transforms(description *d, const symptoms *s) {
  if (s->r->config.cost.transforms_weights)
    SAY(d,
        ". It transforms even the weights in every call, which is quicker here than fetching them "
        "transformed; a larger batch would share that cost.");
  else
    SAY(d,
        ". Their work grows with the channels, and the multiplies with the square of those, so "
        "they would weigh less in a wider layer.");
}

static void for_loops(description *d, const symptoms *s) {
  if (s->r->seen.is_too_short)
    SAY(d,
        ". So short a call is mostly what any call costs, and stopwatches cannot divide it; only "
        "more work in each call would share that cost.");
  else if (is_naive(s->r))
    SAY(d, ": it is plain loops without vectors, which only so small a layer can afford.");
  else
    SAY(d,
        ": that much is left if the kernel does nothing. More work in each tile, as %s would "
        "give, would share that cost.",
        is_strategy(s, "planar") || is_strategy(s, "depthwise") ? "more channels"
                                                                : enlargements_of(s).longer);
}

// Whose bytes are waited for, and what would spare them. `for_activations` ends that sentence.
static void say_what_is_fetched(description *d, const symptoms *s, const char *for_activations) {
  const call_cost cost = s->r->config.cost;
  if (is_gemm(s)) {
    SAY(d, " Its matrices take %s; a larger m and n would use each element more often.",
        bytes_label(cost.tensor_bytes).text);
  } else if (cost.weight_bytes > cost.tensor_bytes / 2) {
    const double growth = cost.weight_bytes / (tensor_elements(s->p, W) * sizeof(float));
    SAY(d, " Most of its data is weights, %s", bytes_label(cost.weight_bytes).text);
    if (has_transforms(s) && s->p->pass != PASS_TRAIN && growth > 1.5)
      SAY(d, " now that Winograd has made them %.1f times as large", growth);
    SAY(d, "; a larger batch would use each of them more often.");
  } else {
    SAY(d, " Most of its data is activations, %s; %s.",
        bytes_label(cost.tensor_bytes - cost.weight_bytes).text, for_activations);
  }
}

static void for_caches(description *d, const symptoms *s) {
  SAY(d, ": even with warm caches, the kernel is that much slower than on operands at hand.");
  say_what_is_fetched(d, s, "a smaller image or batch would fit a nearer cache");
}

static void for_memory(description *d, const symptoms *s) {
  SAY(d, ": with warm caches the same call takes %s.",
      seconds_label(s->seconds - s->parts->spent[PART_MEMORY]).text);
  say_what_is_fetched(
      d, s,
      s->p->cache == CACHE_COLD
          ? "straight after the layer that writes them, it would find them in a cache"
          : "other layers leave them in far caches or another core's, and smaller images would "
            "stay nearer");
}

static void for_threads(description *d, const symptoms *s) {
  const observations *seen = &s->r->seen;
  const double of_fmas = seen->seconds[SEEN_FLOP_ALONE] / seen->seconds[SEEN_FLOP];
  const double efficiency = seen_in_all(seen, SEEN_ALONE) / seen_in_all(seen, SEEN_WARM);
  if (efficiency * of_fmas < 1.1 && s->seconds < SMALL_CALL)
    SAY(d, ": it is too small to gain from more than one, and the roof counts all %d.",
        s->p->threads);
  else if (efficiency < 0.95)
    SAY(d, ": %d of them run it %.2f times as fast as one, and a loop of FMAs %.2f times.",
        s->p->threads, efficiency * of_fmas, of_fmas);
  else
    SAY(d, ": they do not start and finish together.");
  SAY(d, " Giving each thread %s of its own would avoid that.",
      is_gemm(s) ? "a product" : "an image");
}

static void for_unexplained(description *d, const symptoms *s) {
  SAY(d, s->r->seen.kernel.has_kernel ? ": they contradict each other, as on a busy machine."
                                      : ": its kernel cannot be timed alone.");
}

description evidence_and_cure(const symptoms *s, part p) {
  static void (*const writers[PART_COUNT])(description *, const symptoms *) = {
      [PART_MICROKERNEL] = for_microkernel,
      [PART_IDLE_LANES] = for_idle_lanes,
      [PART_PACKING] = for_packing,
      [PART_TRANSFORMS] = for_transforms,
      [PART_LOOPS] = for_loops,
      [PART_CACHES] = for_caches,
      [PART_MEMORY] = for_memory,
      [PART_THREADS] = for_threads,
      [PART_UNEXPLAINED] = for_unexplained};
  description d = {""};
  writers[p](&d, s);
  return d;
}
