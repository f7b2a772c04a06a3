"""Each peer, run in an environment of its own. It takes seeds, and prints one line of JSON."""
