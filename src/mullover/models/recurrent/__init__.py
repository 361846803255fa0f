"""Recurrent-depth reasoners (NeuroGenesys, 2026): one small cell, run again and again over a graph or a sequence.

They are latent reasoners whose segment is a single step, and no weight depends on a size. Shapes: B puzzles with n
nodes and a arcs in all, width W, V tokens.
"""
