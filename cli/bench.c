#include "cli/session.h"

static int run(const options *o) { return run_session(o, true); }

const command bench_command = {
    .name = "bench",
    .operands = "SOURCE...",
    .summary = "time a model and every strategy on its layers, and say what to do",
    .details =
        "Checks every strategy and peer on each layer against an fp64 reference, times those that "
        "are right, and ends with a recommendation. An ONNX model is first checked and timed as a "
        "whole, on ONNX Runtime, OpenVINO and convkit. The first run also measures the machine. "
        "Ctrl-C stops it and keeps the finished layers.",
    .example = "convkit bench resnet18 --report results",
    .needs_operands = true,
    .options = LAYER_OPTIONS | CPU_OPTIONS | TIMING_OPTIONS | OPTION_INPUT | OPTION_LAYERS_ONLY,
    .run = run,
};
