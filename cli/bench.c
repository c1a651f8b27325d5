#include "cli/session.h"

static int run(const options *o) { return run_session(o, true); }

const command bench_command = {
    .name = "bench",
    .operands = "SOURCE...",
    .summary = "check and time every strategy on some layers",
    .details =
        "Checks every strategy and peer on each layer against an fp64 reference, times those that "
        "are right, and places them under this machine's roofline. The first run also measures the "
        "machine. Ctrl-C stops it and keeps the finished layers.",
    .example = "convkit bench resnet18 --report results",
    .needs_operands = true,
    .options = LAYER_OPTIONS | CPU_OPTIONS | TIMING_OPTIONS,
    .run = run,
};
