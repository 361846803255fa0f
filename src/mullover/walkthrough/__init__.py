"""A search, recorded step by step and shown as a page."""
