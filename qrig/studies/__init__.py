"""Studies: many seeded runs of several configs, and the tables and plots that compare them."""
