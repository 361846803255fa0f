"""The recipes of the verifiers, and the right and wrong answers that they learn from."""
