// The kinds of stage. Each file here has the function that runs one kind, and below that the one
// that makes it from a step, by asking net/place.h for its inputs and its result in some layout.
#pragma once

#include "net/place.h"

// Appends a copy of `draft` and of its settings, for the step that is being lowered. Unless the
// draft's facts name other work, it is taken to do that step's chain.
cvk_stage_record *cvk_add_stage(cvk_net *net, const cvk_stage_record *draft, size_t settings_bytes);

int cvk_threads_of_stage(const cvk_target *target, const cvk_stage_record *stage);

// Has threads do `count` things, as many threads as the stage's bytes repay. Each takes
// neighbouring ones, as in a convolution, so that it tends to find them in its own cache.
typedef void cvk_share_function(const cvk_stage_call *call, cvk_range share);
void cvk_share_out_stage(const cvk_stage_call *call, int64_t count, cvk_share_function *function);

void cvk_lower_layer(cvk_net *net, const cvk_net_node *head);        // layer.c
void cvk_lower_windows(cvk_net *net, const cvk_net_node *head);      // windows.c
void cvk_lower_reduction(cvk_net *net, const cvk_net_node *head);    // columns.c
void cvk_lower_group_norm(cvk_net *net, const cvk_net_node *head);   // columns.c
void cvk_lower_row_norm(cvk_net *net, const cvk_net_node *head);     // rows.c
void cvk_lower_elementwise(cvk_net *net, const cvk_net_node *head);  // elementwise.c
void cvk_lower_move(cvk_net *net, cvk_net_node *node);               // moves.c

// rows.c. Reduces each row of the matrix x to one float of the matrix y.
void cvk_add_row_reduction(cvk_net *net, const cvk_step *step, const cvk_view *x,
                           const cvk_view *y);

// elementwise.c. The views have the same sizes.
void cvk_add_copy(cvk_net *net, const cvk_view *from, const cvk_view *to);
void cvk_copy_constant(const cvk_net *net, const cvk_view *from, const cvk_view *to, float *data);

// (x - centre) * scale + shift, and the rest of the chain. `terms` is those three, along its first
// axis, and each broadcasts to x.
void cvk_add_normalising(cvk_net *net, const cvk_net_node *head, const cvk_view *x,
                         const cvk_view *terms, const cvk_view *y);
