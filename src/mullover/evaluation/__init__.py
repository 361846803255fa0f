"""Scoring a model and a search on a set of puzzles."""
