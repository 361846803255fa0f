"""A puzzle setter's tools: deductions, a solver built on them, and the generators. Solving never imports them."""
