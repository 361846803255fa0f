"""Training a narrower with its searches, labels and losses on the device. Shapes are as in `models/dense`."""
