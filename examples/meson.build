executable('forward', 'forward.c', dependencies: convkit_dep, build_by_default: false)
