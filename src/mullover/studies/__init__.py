"""Experiments of many training runs: sweeps, and studies with a stated hypothesis."""
