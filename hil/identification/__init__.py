"""From logs of a rig to the plant that explains them."""
