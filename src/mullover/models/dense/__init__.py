"""The narrower for a GPU: many searches as tensors of fixed shapes, with masks where the CPU kernel packs rows.

Shapes: S slots; V variables, N nodes and G groups, each padded; R columns; D `Regions` with L links; width W.
"""

ON_CPU = "cpu:dense"  # the device name that runs this path on the CPU
