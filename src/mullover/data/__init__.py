"""Puzzles from files, standard input and Python objects; data sets; generated puzzles."""
