"""A simulated cart-pole behind the real protocol."""
