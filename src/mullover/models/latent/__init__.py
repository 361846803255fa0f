"""Latent reasoners: TRM and its relatives, which advance a hidden state a segment at a time.

Shapes: B rows, N cells, S = prefix + N positions, D channels, V tokens. The papers' z_H and z_L (or y and z) are
`high` and `low` here, H (or T) is `cycles`, L (or n) is `inner_steps`, and q is `halt`.
"""
