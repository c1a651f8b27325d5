"""Translates an ONNX model into C and weights, for `convkit export`."""
