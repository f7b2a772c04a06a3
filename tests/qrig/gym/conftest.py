import pytest

import qrig


@pytest.fixture
def mean_return():
    """Score a policy with nothing of qrig's but `act` and `env_action`."""

    def play(policy, env, episodes):
        total = 0.0
        for episode in range(episodes):
            (observation, _), ends = env.reset(seed=episode), [False]
            policy.reset()
            while not any(ends):
                action = qrig.env_action(env, policy.act(observation))
                assert action in env.action_space
                observation, reward, *ends, _ = env.step(action)
                total += reward
        return total / episodes

    return play
