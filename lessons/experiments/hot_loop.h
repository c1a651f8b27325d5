// The loop in which a job spends its time, as the CPU runs it. A timer interrupts the job, which
// shows where in this program the loop lies, and objdump reads it there from the program's file. So
// this needs neither the source nor a compiler, and the program may be stripped.
#pragma once

#include "lessons/trial.h"

typedef struct {
  word_list instructions;  // a branch goes to "loop", which is the first, or "elsewhere"
  int samples, inside;     // of the timer: all, and those that fell in the loop
} hot_loop;

// Runs the job on this thread for a moment. The caller destroys the instructions, whatever happens.
bool find_hot_loop(const job *j, hot_loop *loop);
