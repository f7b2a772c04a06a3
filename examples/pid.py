"""A controller of your own, for the classic cart-pole: `qrig run examples/pid.py:Pid`."""

PERIOD = 0.02  # s between calls to act


class Pid:
    """An outer loop leans the pole toward the centre, and an inner PID holds that lean."""

    def reset(self):
        """Called before the first tick of every episode."""
        self.integral = 0.0

    def act(self, observation):
        """Return a command from -1 to 1. A positive one drives the cart toward +x."""
        position, velocity, angle, angular_velocity = observation
        wanted_angle = -0.04 * position - 0.07 * velocity
        error = angle - wanted_angle
        self.integral += error * PERIOD
        return 5.0 * error + 0.5 * self.integral + 1.2 * angular_velocity
