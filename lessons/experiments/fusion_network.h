// Blocks of real networks, run by the executor.
#pragma once

#include "lessons/lesson.h"

// Times them with more and less of their steps fused. The group "networks" has a
// trial for each block. The table "stages" has what the executor made of each way to run it, with
// the share of the time that each stage took.
bool time_blocks(lab *l);
