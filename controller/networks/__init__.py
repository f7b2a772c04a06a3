"""Networks: what turns scaled inputs into a value for each action."""
