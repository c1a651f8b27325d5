"""The operators under forward mode, nested derivatives and vmap, against PyTorch's in float64."""

import copy
import itertools

import pytest
import torch
from torch import func, nn
from torch.autograd import forward_ad
from torch.utils._pytree import tree_leaves
from torch_checks import assert_close, kernel_calls, small_resnet

import convkit.torch as ours

# x, w, y, and then the stride, padding, dilation, transposed, output_padding and groups
LAYERS = {
    "2-D": ((2, 4, 4, 3), (6, 2, 3, 2), (2, 6, 2, 2), ([2, 1], [1, 0], [1, 1], False, [0, 0], 2)),
    "1-D transposed": ((2, 2, 3), (2, 3, 3), (2, 6, 5), ([2], [1], [1], True, [0], 2)),
}
OPERATORS = ["conv", "conv_backward_data", "conv_backward_weights"]

pytestmark = pytest.mark.filterwarnings("error:There is a performance drop.*convkit")


def operator_and_reference(name, layer):
    """Two functions of the same operands, and the operands' shapes."""
    x, w, y, settings = LAYERS[layer]
    stride, padding, *others = settings
    op = getattr(torch.ops.convkit, name)
    rest = (False, stride, padding, padding, *others, None, None, None)

    def conv(x, w, bias=None):
        return torch.convolution(x, w, bias, *settings)

    def pull_back(linear, shape, dy):
        return func.vjp(linear, torch.zeros(shape, dtype=torch.float64))[1](dy)[0]

    return {
        "conv": (lambda *operands: op(*operands, *rest), conv, (x, w, y[1])),
        "conv_backward_data": (
            lambda dy, w: op(dy, w, x, *rest),
            lambda dy, w: pull_back(lambda x: conv(x, w), x, dy),
            (y, w),
        ),
        "conv_backward_weights": (
            lambda x, dy: op(x, dy, w, *rest),
            lambda x, dy: pull_back(lambda w: conv(x, w), w, dy),
            (x, y),
        ),
    }[name]


def tangents_of_each_subset(f, operands):
    def tangent(chosen):
        with forward_ad.dual_level():
            pairs = zip(operands, chosen, strict=True)
            duals = [forward_ad.make_dual(t, t.cos()) if dual else t for t, dual in pairs]
            # An operation in place writes to the tangent too.
            return forward_ad.unpack_dual(f(*duals).mul_(2)).tangent

    return [tangent(c) for c in itertools.product((0, 1), repeat=len(operands)) if any(c)]


def second_derivative(outer, inner):
    def derive(f, operands):
        every = tuple(range(len(operands)))

        # A few numbers stand for each operand, which keeps the matrices small.
        def loss(*scales):
            return (
                f(*(t * s[0] + s[1] for t, s in zip(operands, scales, strict=True))).square().sum()
            )

        return outer(inner(loss, every), every)(*[operands[0].new_tensor([1, 0.5])] * len(every))

    return derive


def dual_gradients(f, operands):
    leaves = [t.clone().requires_grad_() for t in operands]
    with forward_ad.dual_level():
        y = f(*(forward_ad.make_dual(t, t.detach().cos()) for t in leaves))
        return [forward_ad.unpack_dual(g) for g in torch.autograd.grad(y.square().sum(), leaves)]


def gradients_of_a_tangent(f, operands):
    leaves = [t.clone().requires_grad_() for t in operands]
    with forward_ad.dual_level():
        tangent = forward_ad.unpack_dual(f(*(forward_ad.make_dual(t, t.cos()) for t in leaves)))[1]
    return torch.autograd.grad(tangent.square().sum(), leaves)


def maps_over_each_subset(f, operands):
    results = []
    for dims in itertools.product((None, 0, -1), repeat=len(operands)):
        if set(dims) != {None}:
            pairs = zip(operands, dims, strict=True)
            stacks = [t if d is None else torch.stack([t, t.cos(), -t], d) for t, d in pairs]
            results.append(func.vmap(f, dims)(*stacks))
    return results


TRANSFORMS = {
    "dual tensors": tangents_of_each_subset,
    "jvp": lambda f, operands: func.jvp(f, operands, tuple(t.cos() for t in operands)),
    "jacfwd": lambda f, operands: func.jacfwd(f, tuple(range(len(operands))))(*operands),
    "jacrev": lambda f, operands: func.jacrev(f, tuple(range(len(operands))))(*operands),
    "forward over reverse": second_derivative(func.jacfwd, func.jacrev),
    "forward over forward": second_derivative(func.jacfwd, func.jacfwd),
    "reverse over forward": second_derivative(func.jacrev, func.jacfwd),
    "reverse over reverse": second_derivative(func.jacrev, func.jacrev),
    "dual gradients": dual_gradients,
    "gradients of a tangent": gradients_of_a_tangent,
    "vmap": maps_over_each_subset,
}


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("layer", LAYERS)
@pytest.mark.parametrize("name", OPERATORS)
def test_a_transform_of_an_operator_gives_pytorchs_values(name, layer, transform):
    mine, theirs, shapes = operator_and_reference(name, layer)
    torch.manual_seed(0)
    operands = tuple(torch.randn(shape) for shape in shapes)
    actual = TRANSFORMS[transform](mine, operands)
    expected = TRANSFORMS[transform](theirs, tuple(t.double() for t in operands))
    for pair in zip(tree_leaves(actual), tree_leaves(expected), strict=True):
        assert_close(*pair, 1e-4)


@pytest.mark.parametrize("name", OPERATORS)
def test_a_map_over_nothing_is_empty(name):
    mine, _, shapes = operator_and_reference(name, "2-D")
    one = mine(*map(torch.ones, shapes))
    assert func.vmap(mine)(*(torch.ones(s)[None][:0] for s in shapes)).shape == (0, *one.shape)


@pytest.mark.parametrize("compiled", [False, True])
def test_an_exported_model_has_tangents(compiled):
    plain = nn.Sequential(nn.Conv2d(3, 4, 3), nn.Tanh(), nn.ConvTranspose2d(4, 2, 3, stride=2))
    x = torch.randn(2, 3, 8, 8)
    exported = torch.export.export(ours.accelerate(copy.deepcopy(plain)), (x,)).module()

    def tangent(model, x):
        return func.jvp(model, (x,), (x.cos(),))[1]

    run = torch.compile(tangent, backend="aot_eager", fullgraph=True) if compiled else tangent
    with kernel_calls() as calls:
        assert_close(run(exported, x), tangent(plain, x))
    assert len(calls) == (3 if compiled else 4)  # the compiler drops the last y, which is unused


def test_the_backward_pass_of_a_model_carries_the_tangent_of_dy():
    def tangents(model):
        x = torch.randn(2, 3, 8, 8, requires_grad=True)
        y, last = model(x), model[-1]
        with forward_ad.dual_level():
            dy = forward_ad.make_dual(torch.randn(y.shape), torch.randn(y.shape))
            found = torch.autograd.grad(y, (x, last.weight, last.bias), dy)
            return [forward_ad.unpack_dual(g).tangent for g in found]

    actual = tangents(ours.accelerate(small_resnet().eval()))
    for pair in zip(actual, tangents(small_resnet().eval()), strict=True):
        assert_close(*pair)
