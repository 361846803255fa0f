"""One training loop; recipes plug into it."""
