"""Recurrent depth as test-time compute: the published findings, and their open questions."""
