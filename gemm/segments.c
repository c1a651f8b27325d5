// Where the terms of a convolution's sum lie in x.
#include "gemm/segments.h"

int64_t cvk_list_segments(const cvk_shape *s, const cvk_box *taps, cvk_range terms,
                          cvk_segment segments[CVK_MOST_SEGMENTS]) {
  const cvk_box kernel = cvk_kernel_box(s);
  const int64_t first_tap = terms.begin > 0 ? terms.begin / s->in_channels : 0;
  cvk_point tap = first_tap > 0 ? cvk_point_at(&kernel, first_tap) : (cvk_point){0};
  int64_t count = 0;
  for (int64_t term = first_tap * s->in_channels; term < terms.end;
       term += s->in_channels, cvk_advance(&kernel, &tap)) {
    if (!cvk_box_holds(taps, &tap)) continue;
    const cvk_range of_tap = cvk_overlap(terms, (cvk_range){term, term + s->in_channels});
    const cvk_segment next = {
        .a = cvk_pixels_to_tap(s, taps, &tap) * s->in_pitch + of_tap.begin - term,
        .b = of_tap.begin - terms.begin,
        .length = cvk_length(of_tap)};
    cvk_segment *last = &segments[cvk_max(0, count - 1)];
    if (count > 0 && last->a + last->length == next.a && last->b + last->length == next.b)
      last->length += next.length;
    else
      segments[count++] = next;
  }
  return count;
}
