"""convkit.onnx on the files of PyTorch's two exporters, with no ONNX Runtime, against PyTorch."""

import huggingface_hub
import pytest
import timm
import torch
from torch import nn
from torch.nn import functional as F

pytest.importorskip("onnxscript")

from onnx_models import relative_error

from convkit.onnx import InferenceSession

pytestmark = [
    pytest.mark.usefixtures("without_ort", "without_gradients"),
    pytest.mark.filterwarnings("ignore"),  # the exporters have many
]


class Medley(nn.Module):
    """A piece each of ConvNeXt, a detector, an upscaler and a vocoder."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2d(12, 16, 3, padding=1, padding_mode="reflect")
        self.group, self.instance = nn.GroupNorm(4, 16), nn.InstanceNorm2d(16, affine=True)
        self.layer, self.linear = nn.LayerNorm(16), nn.Linear(16, 16)
        self.up = nn.Sequential(nn.Conv2d(32, 12, 1), nn.PReLU(12), nn.PixelShuffle(2))
        self.voice = nn.utils.parametrizations.weight_norm(nn.ConvTranspose1d(3, 1, 4, 2, 1))
        for parameter in self.parameters():
            parameter.data += 0.1 * torch.randn_like(parameter)

    def forward(self, x):
        y = F.gelu(self.group(self.stem(F.pixel_unshuffle(x, 2))))
        y = F.gelu(self.instance(y), approximate="tanh")
        y = y + self.linear(self.layer(y.permute(0, 2, 3, 1))).permute(0, 3, 1, 2)
        a, b = F.silu(y).chunk(2, 1)
        coarse = F.interpolate(F.max_pool2d(y, 3, 2, 1), size=y.shape[2:], mode="bilinear")
        gate = F.hardsigmoid(F.adaptive_avg_pool2d(b, 1))
        image = self.up(torch.cat([a, b * gate, coarse], 1)) + x
        sound = self.voice(F.leaky_relu(image.flatten(2), 0.1)).tanh().squeeze(1)
        return F.interpolate(image, scale_factor=1.5), sound.softmax(1)


def assert_same(session, model, x):
    expected = model(x)
    expected = expected if isinstance(expected, tuple) else [expected]
    for got, wanted in zip(session.run(None, {"x": x.numpy()}), expected, strict=True):
        assert relative_error(got, wanted.numpy()) < 1e-4


AXES = {0: "n", 2: "h", 3: "w"}
EXPORTERS = {
    "dynamo": {"dynamo": True},
    "dynamo, dynamic": {
        "dynamo": True,
        "dynamic_shapes": [dict.fromkeys(AXES, torch.export.Dim.AUTO)],
    },
    "script": {"dynamo": False},
    "script, dynamic, opset 13": {
        "dynamo": False,
        "dynamic_axes": {"x": AXES},
        "opset_version": 13,
    },
}


@pytest.mark.parametrize("exporter", EXPORTERS)
def test_each_exporters_spellings_become_single_steps(exporter, tmp_path):
    torch.manual_seed(0)
    model, x, path = Medley().eval(), torch.randn(2, 3, 16, 24), tmp_path / "m.onnx"
    torch.onnx.export(model, (x,), path, input_names=["x"], verbose=False, **EXPORTERS[exporter])
    session = InferenceSession(path)
    assert_same(session, model, x)
    if "dynamic" in exporter:
        assert_same(session, model, torch.randn(1, 3, 28, 12))
    works = {work for stage in session.stages({"x": x.numpy()}) for work in stage.work.split(" + ")}
    assert works >= {"gelu", "gelu_tanh", "group_norm", "layer_norm", "silu", "hard_sigmoid"}
    assert not works & {"square_root", "subtract", "divide"}


@pytest.mark.parametrize(
    "name", ["resnet50.a1_in1k", "efficientnet_b0.ra_in1k", "mobilenetv2_100.ra_in1k"]
)
def test_a_pretrained_classifier_gives_pytorchs_result(name, tmp_path):
    try:
        source = {"file": huggingface_hub.hf_hub_download(f"timm/{name}", "model.safetensors")}
    except OSError as error:
        pytest.xfail(f"the weights could not be downloaded: {error}")
    model = timm.create_model(name, pretrained=True, pretrained_cfg_overlay=source).eval()
    x, path = torch.randn(1, 3, 128, 128), tmp_path / "m.onnx"
    torch.onnx.export(model, (x,), path, input_names=["x"], dynamo=False)
    assert_same(InferenceSession(path), model, x)
