"""Compiled code: the narrower's fused forward pass and the graph that it runs on."""
