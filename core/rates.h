// The rates of the cost model (core/model.h), by kind of core. `./run refit` fits a row of them to
// the times of this CPU; docs/architecture.md says how.
#pragma once

#include "core/cpu.h"

// A cycle is the time of two FMAs of whole vectors. The first four are counted in each cycle. The
// others are factors on the cycles that a method counts for one kind of work.
// clang-format off
#define CVK_RATES(each)                                                                         \
  each(l3_bytes)     /* that one core streams from the last cache */                            \
  each(memory_bytes) /* and from memory */                                                      \
  each(ahead_bytes)  /* and of Winograd's weights from the last cache, which it prefetches */   \
  each(loads)        /* of vectors, in a loop that also multiplies */                           \
  each(tiles)        /* starting and storing a microkernel's tile */                            \
  each(packing)      /* copying into panels */                                                  \
  each(gathering)    /* finding the pixels that blocked's weight gradient packs */              \
  each(taps)         /* its products tap by tap, which pack nothing */                          \
  each(unrolling)    /* im2col and col2im */                                                    \
  each(transforms)   /* Winograd's */                                                           \
  each(octets)       /* and those of its tiles with 8 points, which are more streams */         \
  each(patches)      /* finding and guarding their pixels */                                    \
  each(planes)       /* the products between them */                                            \
  each(plane_starts) /* setting out on each plane's product */                                  \
  each(scratch)      /* the first visit to its planes, which other layers have evicted */       \
  each(sharing)      /* each further thread's first reading of its weights */                   \
  each(sliding)      /* depthwise's products */                                                 \
  each(staging)      /* copying its inputs together */                                          \
  each(maps)         /* planar's products */                                                    \
  each(sorting)      /* making its maps, and interleaving them */
// clang-format on

#define CVK_RATE_FIELD(name) double name;
typedef struct {
  CVK_RATES(CVK_RATE_FIELD)
} cvk_rates;

const cvk_rates *cvk_rates_for(cvk_isa isa);
