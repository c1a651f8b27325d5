"""Real weights and a real photograph, whose statistics are harder on Winograd than random ones."""

import copy

import huggingface_hub
import pytest
import timm
import torch
from matplotlib import cbook
from numpy_reference import has_integers
from PIL import Image
from torch import nn
from torch_checks import assert_close, kernel_calls, parts

import convkit
from convkit.torch import accelerate, summary
from convkit.torch._timing import difference

MILITARY_UNIFORM = 652


def pretrained(name):
    try:
        weights = huggingface_hub.hf_hub_download(f"timm/{name}", "model.safetensors")
    except OSError as error:
        pytest.xfail(f"the weights could not be downloaded: {error}")
    return timm.create_model(name, pretrained=True, pretrained_cfg_overlay={"file": weights}).eval()


def images_for(model):
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    photograph = Image.open(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False))
    return torch.stack([prepare(photograph), prepare(photograph.rotate(90))])


@pytest.fixture(scope="module", params=["resnet18.a1_in1k", "resnet50.a1_in1k"])
def model(request):
    return pretrained(request.param)


@pytest.fixture(scope="module")
def images(model):
    return images_for(model)


@pytest.mark.parametrize("inference", [False, True])
@torch.no_grad()
def test_the_logits_are_the_same(model, images, inference):
    fast = accelerate(copy.deepcopy(model), inference)
    with kernel_calls() as calls:
        logits = fast(images)
    assert (logits - model(images)).abs().max() < 1e-4
    assert MILITARY_UNIFORM in logits[0].topk(5).indices

    layers = summary(fast).layers
    assert len(calls) == len(layers) >= 20
    norms = sum(isinstance(module, nn.BatchNorm2d) for module in model.modules())
    assert sum("batch norm" in layer.detail for layer in layers) == norms * inference
    assert parts(fast) == ["net"] * inference


@pytest.mark.parametrize("name", ["efficientnet_b0.ra_in1k", "mobilenetv2_100.ra_in1k"])
def test_a_mobile_network_is_one_net_with_the_same_logits(name):
    model = pretrained(name)
    test_the_logits_are_the_same(model, images_for(model), inference=True)


@pytest.mark.parametrize("inference", [False, True])
@torch.no_grad()
def test_the_logits_keep_to_a_limit_on_error(model, images, inference):
    fast = accelerate(copy.deepcopy(model), inference, error_limit=1e-3)
    assert difference(fast(images), model(images)) <= 1e-3
    assert ("int16" in repr(summary(fast))) == has_integers(convkit.isas())


@pytest.mark.parametrize("limit", [None, 1e-3])
def test_each_convolution_gives_the_same_gradients(model, images, limit):
    layers = [layer for layer in model.modules() if isinstance(layer, nn.Conv2d)]
    seen = {}

    def remember(layer, inputs, y):
        seen[layer] = inputs[0].detach().clone(), y

    hooks = [layer.register_forward_hook(remember) for layer in layers]
    loss = nn.functional.cross_entropy(model(images), torch.tensor([0, 1]))
    for hook in hooks:
        hook.remove()

    for layer, dy in zip(
        layers, torch.autograd.grad(loss, [seen[m][1] for m in layers]), strict=True
    ):
        x = seen[layer][0].requires_grad_()
        theirs, mine = (
            torch.autograd.grad(each(x), (x, each.weight), dy)
            for each in (layer, accelerate(copy.deepcopy(layer), error_limit=limit))
        )
        for actual, expected in zip(mine, theirs, strict=True):
            if limit:
                assert difference(actual, expected) <= limit
            else:
                assert_close(actual, expected, 1e-4)
