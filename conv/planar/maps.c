// Sorting pixels into maps and back; conv/planar/maps.h has the idea.
#include "conv/planar/maps.h"

#define CVK_TEMPLATE "conv/planar/maps_kernel.h"
#include "core/simd/each_isa.h"

const cvk_map_kernels *cvk_map_kernels_for(cvk_isa isa) {
  static const cvk_map_kernels *const kernels[CVK_ISA_COUNT] = CVK_BY_ISA(map_kernels);
  return kernels[isa];
}

void cvk_prepare_to_sort(cvk_map_order *order, int64_t pitch, int64_t lanes) {
  order->picks = cvk_sorts_by_picking(order->channels, order->step, pitch);
  for (int64_t c = 0; order->picks && c < order->channels; c++)
    for (int64_t pixel = 0; pixel < lanes; pixel++) {
      const int64_t place = pixel * order->step * pitch + c;
      order->from.vector[c][pixel] = (int32_t)(place >> __builtin_ctzll((uint64_t)lanes));
      order->from.lane[c][pixel] = (int32_t)(place & (lanes - 1));
    }
}

void cvk_prepare_to_interleave(cvk_map_order *order, const cvk_output *y, int64_t lanes) {
  const cvk_epilogue *e = &y->epilogue;
  order->picks = cvk_interleaves_by_picking(order->channels, order->step, y->pitch) &&
                 (!e->addend || e->addend_pitch == y->pitch);
  for (int32_t v = 0, pixel = 0, c = 0; order->picks && v < order->channels; v++)
    for (int64_t i = 0; i < lanes; i++) {
      order->from.vector[v][i] = c, order->from.lane[v][i] = pixel;
      if (e->bias) order->biases[v * lanes + i] = e->bias[c];
      if (++c == order->channels) c = 0, pixel++;
    }
}
