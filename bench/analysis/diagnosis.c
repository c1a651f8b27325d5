#include "bench/analysis/diagnosis.h"

#include "bench/analysis/standings.h"
#include "bench/support/text.h"
#include "core/base.h"

#define SAY(f, ...) append((f)->text, (f)->room, __VA_ARGS__)

static const double NEAR_ROOF = 0.85;  // beyond this share, no part is worth the work to shrink it
static const double SHORT_SUM = 100;   // terms; storing a tile takes about as long as 15 of them

// All that a sentence may draw on, and where it goes.
typedef struct {
  const problem *p;
  const result *r;
  const breakdown *parts;
  roof limit;
  int lanes;
  double seconds;
  char *text;
  size_t room;
} findings;

const char *part_phrase(part p) {
  static const char *const phrases[PART_COUNT] = {
      [PART_ROOF] = "multiplies",
      [PART_MICROKERNEL] = "the microkernel's own overhead",
      [PART_IDLE_LANES] = "idle vector lanes",
      [PART_PACKING] = "packing",
      [PART_TRANSFORMS] = "Winograd's transforms",
      [PART_LOOPS] = "loops and set-up",
      [PART_CACHES] = "waiting for L2 and L3",
      [PART_MEMORY] = "waiting for memory",
      [PART_THREADS] = "sharing the work among threads",
      [PART_DRIFT] = "the machine running below its best",
      [PART_UNEXPLAINED] = "something that the experiments did not find"};
  return phrases[p];
}

static bool is_strategy(const findings *f, const char *name) {
  return starts_with(f->r->config.strategy, name);
}

static bool has_transforms(const findings *f) { return f->r->config.cost.transform_flops > 0; }

static bool is_mostly_weights(const findings *f) {
  return f->r->config.cost.weight_bytes > f->r->config.cost.tensor_bytes / 2;
}

static void advise_on_microkernel(findings *f) {
  const kernel_census k = f->r->seen.kernel;
  const double *spent = f->parts->spent;
  const double at_peak = spent[PART_ROOF] + spent[PART_DRIFT] + spent[PART_IDLE_LANES];
  SAY(f, ": alone, on operands at hand, it reaches %.0f%% of the peak",
      100 * at_peak / (at_peak + spent[PART_MICROKERNEL]));
  if (k.depth == 0) {
    SAY(f,
        ". Each input feeds few multiplies there, so loads and stores set its pace; only a "
        "larger filter or more outputs for each input would change that.");
    return;
  }
  SAY(f, " on tiles of about %.0fx%.0f outputs and sums of %.0f terms. ", k.rows, k.columns,
      k.depth);
  if (k.columns <= f->lanes)
    SAY(f, "A tile one vector wide needs a load for each FMA; more channels%s would widen it.",
        f->p->conv.groups > 1 ? " in a group" : "");
  else if (k.rows < 3)
    SAY(f, "So few rows use each weight too seldom; a larger batch would give it more.");
  else if (k.depth < SHORT_SUM)
    SAY(f, "Starting and storing a tile weigh on so short a sum; %s would lengthen it.",
        f->p->pass == PASS_FORWARD ? "more input channels" : "more channels or a larger batch");
  else
    SAY(f, "Only a better kernel would shrink that, and no change to the layer.");
}

static void advise_on_idle_lanes(findings *f) {
  const call_cost cost = f->r->config.cost;
  const cvk_conv_desc *conv = &f->p->conv;
  SAY(f, ": %.0f%% of the kernel's multiplies give no output. ",
      100 * cost.idle_flops / (cost.flops - cost.transform_flops));
  const bool by_groups = !is_strategy(f, "depthwise") && conv->groups > 1;
  const int64_t channels =
      (f->p->pass == PASS_BACKWARD_DATA ? conv->in_channels : conv->out_channels) /
      (by_groups ? conv->groups : 1);
  const int64_t whole = cvk_round_up(channels, f->lanes);
  // The channels are the cause if they leave at least half of the idle lanes.
  const bool by_channels =
      2 * (double)(whole - channels) / (double)whole * (cost.flops - cost.transform_flops) >=
      cost.idle_flops;
  if (is_strategy(f, "planar"))
    SAY(f, "A row of outputs does not fill its vectors of %d; a wider image would.", f->lanes);
  else if (by_channels)
    SAY(f, "Vectors have %d lanes, so %lld channels%s would cost about as much as its %lld.",
        f->lanes, (long long)whole, by_groups ? " in a group" : "", (long long)channels);
  else if (has_transforms(f) || is_strategy(f, "depthwise"))
    SAY(f, "Its tiles hang over the edge of the image; a larger image would waste less.");
  else
    SAY(f, "Its tiles are not full; channels in multiples of %d would fill them.", f->lanes);
}

static void advise_on_packing(findings *f) {
  const double *warm = f->r->seen.seconds + SEEN_WARM;
  const double of_weights = warm[ACTIVITY_WEIGHT_PACKING] / seen_in_all(&f->r->seen, SEEN_WARM);
  if (of_weights * f->seconds > f->parts->spent[PART_PACKING] / 2)
    SAY(f, ": each step packs the new weights. A larger batch would share that cost.");
  else if (f->r->config.cost.arithmetic != CVK_FP32)
    SAY(f,
        ": each call scales the activations and packs them for %s arithmetic. More output "
        "channels would share that cost.",
        arithmetic_name(f->r->config.cost.arithmetic));
  else if (is_strategy(f, "planar"))
    SAY(f,
        ": it sorts the pixels into a map for each channel, and back. A larger filter would "
        "share that cost.");
  else
    SAY(f,
        ": it copies its inputs into the order that the kernel reads. More output channels "
        "would share that cost.");
}

static void advise_on_transforms(findings *f) {
  if (f->r->config.cost.transforms_weights)
    SAY(f,
        ". It transforms even the weights in every call, since they would be too large to fetch "
        "otherwise; a larger batch would share that cost.");
  else
    SAY(f,
        ". Their work grows with the channels, and the multiplies with the square of those, so "
        "they would weigh less in a wider layer.");
}

static void advise_on_weights(findings *f) {
  const double packed = f->r->config.cost.weight_bytes;
  const double growth = packed / (tensor_elements(f->p, W) * sizeof(float));
  SAY(f, " Most of its data is weights, %s", bytes_label(packed).text);
  if (has_transforms(f) && f->p->pass != PASS_TRAIN && growth > 1.5)
    SAY(f, " now that Winograd has made them %.1f times as large", growth);
  SAY(f, "; a larger batch would use each of them more often.");
}

static label activations_label(const findings *f) {
  return bytes_label(f->r->config.cost.tensor_bytes - f->r->config.cost.weight_bytes);
}

static void advise_on_caches(findings *f) {
  SAY(f, ": even with warm caches, the kernel is that much slower than on operands at hand.");
  if (is_mostly_weights(f))
    advise_on_weights(f);
  else
    SAY(f, " Most of its data is activations, %s; a smaller image or batch would keep them nearer.",
        activations_label(f).text);
}

static void advise_on_memory(findings *f) {
  SAY(f, ": with warm caches the same call takes %s.",
      seconds_label(f->seconds - f->parts->spent[PART_MEMORY]).text);
  if (is_mostly_weights(f))
    advise_on_weights(f);
  else if (f->p->cache == CACHE_COLD)
    SAY(f,
        " Most of its data is activations, %s; running it straight after the layer that writes "
        "them would find them in a cache.",
        activations_label(f).text);
  else
    SAY(f,
        " The rest of the network leaves its weights and its %s of activations further from the "
        "cores; less data between two calls, as with smaller images, would keep them nearer.",
        activations_label(f).text);
}

static void advise_on_threads(findings *f) {
  const observations *seen = &f->r->seen;
  const double of_fmas = seen->seconds[SEEN_FLOP_ALONE] / seen->seconds[SEEN_FLOP];
  const double efficiency = seen_in_all(seen, SEEN_ALONE) / seen_in_all(seen, SEEN_WARM);
  if (efficiency < 0.95)
    SAY(f, ": %d of them run it %.2f times as fast as one, and a loop of FMAs %.2f times.",
        f->p->threads, efficiency * of_fmas, of_fmas);
  else
    SAY(f, ": they do not start and finish together.");
  SAY(f, " Giving each thread an image of its own would avoid that.");
}

static void advise(findings *f, part largest) {
  const double *spent = f->parts->spent;
  switch (largest) {
    case PART_MICROKERNEL:
      advise_on_microkernel(f);
      break;
    case PART_IDLE_LANES:
      advise_on_idle_lanes(f);
      break;
    case PART_PACKING:
      advise_on_packing(f);
      break;
    case PART_TRANSFORMS:
      advise_on_transforms(f);
      break;
    case PART_LOOPS:
      SAY(f, is_strategy(f, "naive")
                 ? ": it is plain loops, without vectors."
                 : ": with the kernel left out, the call still takes that long. Only more work for "
                   "each tile, as with more channels, would share that cost.");
      break;
    case PART_CACHES:
      advise_on_caches(f);
      break;
    case PART_MEMORY:
      advise_on_memory(f);
      break;
    case PART_THREADS:
      advise_on_threads(f);
      break;
    case PART_DRIFT:
      SAY(f,
          ": a loop of FMAs reached only %.0f%% of the highest peak seen. The clock or other "
          "work is the cause, and not this code.",
          100 * spent[PART_ROOF] / (spent[PART_ROOF] + spent[PART_DRIFT]));
      break;
    default:
      SAY(f, f->r->seen.kernel.has_kernel ? ": they contradict each other, as on a busy machine."
                                          : ": its kernel cannot be timed alone.");
  }
}

static description roof_phrase(const findings *f) {
  const arithmetic a = f->r->config.cost.arithmetic;
  if (!f->limit.at_peak) return description_of("the bandwidth of %s", f->limit.level);
  return description_of("the %s peak", a == CVK_FP32 ? "FMA" : arithmetic_name(a));
}

static void write_diagnosis(findings *f, part largest) {
  const double share = f->limit.seconds / f->seconds, gap = f->seconds - f->limit.seconds;
  SAY(f, "%s reaches %.0f%% of its roof, %s", f->r->config.strategy, 100 * share,
      roof_phrase(f).text);
  if (gap <= 0) {
    SAY(f, ", so the roof is too low, and no gap is left to explain.");
    return;
  }
  SAY(f, ". Of the other %s, the largest part, %s, goes to %s", seconds_label(gap).text,
      seconds_label(f->parts->from_roof[largest]).text, part_phrase(largest));
  if (share < NEAR_ROOF)
    advise(f, largest);
  else
    SAY(f, ". Little is left to gain, except by %s.",
        !f->limit.at_peak                          ? "moving fewer bytes"
        : f->r->config.cost.arithmetic == CVK_FP32 ? "fewer or cheaper multiplies"
                                                   : "fewer multiplies");
}

// The roof, and then by falling size all that round to 2% or more.
static void list_shares(diagnosis *d, breakdown b, double seconds) {
  append(d->shares, sizeof d->shares, "%.0f%% roof", 100 * b.from_roof[PART_ROOF] / seconds);
  for (part p = largest_part(&b); b.from_roof[p] >= 0.015 * seconds; p = largest_part(&b)) {
    append(d->shares, sizeof d->shares, ", %.0f%% %s", 100 * b.from_roof[p] / seconds,
           p == PART_IDLE_LANES ? "idle lanes" : part_key(p));
    b.from_roof[p] = 0;
  }
}

diagnosis diagnose_contest(const contest *c, const ceilings *roofs) {
  diagnosis d = {0};
  const result *examined[MOST_EXAMINED];
  if (choose_examined(c, examined) == 0 || !examined[0]->was_examined) return d;
  const result *r = d.subject = examined[0];
  const breakdown parts = break_down(c, r, roofs);
  findings f = {&c->problem,
                r,
                &parts,
                roof_over(roofs, &c->problem, r->config.cost),
                cvk_isa_lanes(roofs->isa),
                median_seconds(r),
                d.text,
                sizeof d.text};
  d.largest = largest_part(&parts);
  write_diagnosis(&f, d.largest);
  list_shares(&d, parts, f.seconds);
  return d;
}
