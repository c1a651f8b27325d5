// Where values lie. A stage writes its result in the layout that suits it, and a later one that
// needs another gets a copy. But a value that is bound for a concatenation or an output has a
// *home* there, and is made in place if the layout allows. Then those steps have nothing left to
// do.
#pragma once

#include "net/net.h"

cvk_view cvk_new_buffer(cvk_net *net, const cvk_dims *sizes, const cvk_dims *order);

// The view that a slice, reshape, transpose or expand makes of x. Only a reshape can fail.
bool cvk_view_by_step(const cvk_view *x, const cvk_net_node *node, cvk_view *view);

// Finds memory in that layout for the result of a step and its chain, and returns it with the axes
// of the step itself.
cvk_view cvk_place(cvk_net *net, const cvk_net_node *head, const cvk_layout *layout);
cvk_view cvk_place_matrix(cvk_net *net, const cvk_net_node *head, const cvk_layout *layout);

// The same for the result of a copy, which can write any layout. `order` is the one it prefers.
cvk_view cvk_place_copy(cvk_net *net, cvk_value value, const cvk_dims *order);

// The order that a value's users are likely to want.
cvk_dims cvk_wanted_order(const cvk_net_node *node);

// A value as a matrix in that layout. It is copied if it must be.
cvk_view cvk_matrix_of(cvk_net *net, cvk_value value, const cvk_layout *layout);

// Likewise a value broadcast to `sizes`, whose stride is 0 or 1 along the innermost axis of
// `order`.
cvk_view cvk_lines_of(cvk_net *net, cvk_value value, const cvk_dims *sizes, const cvk_dims *order);
