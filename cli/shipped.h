// The library as `./run dist` writes it, and its licence. scripts/embed.py makes these strings at
// build time, so an installed command needs no checkout to hand them out.
#pragma once

extern const char shipped_source[];  // convkit.c
extern const char shipped_header[];  // convkit.h
extern const char shipped_licence[];

// The files of cli/exported/, which `convkit export` puts beside them.
extern const char shipped_example[], shipped_layers_header[];
extern const char shipped_model_header[], shipped_model_source[], shipped_model_example[];
