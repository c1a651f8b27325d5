// This process and its children: time, interruption, and running other programs.
#pragma once

#include <stdbool.h>
#include <stddef.h>

double seconds_now(void);

// From now on Ctrl-C, SIGTERM and SIGHUP only ask us to stop; a second Ctrl-C does stop us.
void catch_interrupts(void);

// The signal that asked us to stop, or 0.
int interruption(void);

// The path of this program, with links resolved; "" if the system does not tell.
const char *own_path(void);

enum { NOT_FOUND = 127 };  // the exit status of a program that could not be started

// Runs a program, found on the PATH, and returns its exit status. Unless `output` is NULL, it
// receives the start of what the program prints on either stream.
int run_program(const char *const arguments[], char *output, size_t size);
