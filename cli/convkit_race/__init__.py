"""Checks and times a whole ONNX model on each runtime, for `convkit bench`.

feeds makes its inputs, contestants opens it in the runtimes, reference computes what it should
give, and race holds them to that and times them. ../race.c judges the times.
"""
