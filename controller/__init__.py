"""The contracts, the control loop, the learners, LQR and the policy file."""
