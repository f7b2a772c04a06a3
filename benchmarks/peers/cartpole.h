// CartPole-v1 for RLtools, which has no discrete actions: the action's sign is the push.
#include <cmath>
#include <rl_tools/rl/environments/operations_generic.h>
template <typename T_T, typename T_TI>
struct CartPole : rl_tools::rl::environments::Environment<T_T, T_TI> {
    using T = T_T;
    using TI = T_TI;
    struct Parameters {};
    struct State { static constexpr TI DIM = 4; T s[4]; };
    struct Observation { static constexpr TI DIM = 4; };
    using ObservationPrivileged = Observation;
    static constexpr TI ACTION_DIM = 1, EPISODE_STEP_LIMIT = 500;
};
template <typename T, typename TI> using ENVIRONMENT_FACTORY = CartPole<T, TI>;

#define OP template <typename D, typename T, typename TI, typename... Rest>
#define OP_ON(X) template <typename D, typename T, typename TI, typename X, typename R>
#define ENV const CartPole<T, TI>&, const typename CartPole<T, TI>::Parameters&
#define STATE typename CartPole<T, TI>::State
namespace rl_tools {
OP void malloc(D&, CartPole<T, TI>&) {}
OP void free(D&, CartPole<T, TI>&) {}
OP void init(D&, CartPole<T, TI>&) {}
OP void initial_parameters(D&, ENV) {}
OP void sample_initial_parameters(D&, ENV, Rest&...) {}
OP void initial_state(D&, ENV, STATE& x) { x = {}; }
OP void sample_initial_state(D& d, ENV, STATE& x, Rest&... rng) {
    for (T& v : x.s) v = random::uniform_real_distribution(d.random, T(-0.05), T(0.05), rng...);
}
OP_ON(A) T step(D&, ENV, const STATE& x, const Matrix<A>& action, STATE& next, R&) {
    const T dt = 0.02, force = get(action, 0, 0) > 0 ? 10 : -10;
    const T sn = std::sin(x.s[2]), cs = std::cos(x.s[2]);
    const T push = (force + T(0.05) * x.s[3] * x.s[3] * sn) / T(1.1);
    const T spin = (T(9.8) * sn - cs * push) / (T(0.5) * (T(4) / 3 - cs * cs / 11));
    const T accel = push - T(0.05) * spin * cs / T(1.1);
    next = {{x.s[0] + dt * x.s[1], x.s[1] + dt * accel, x.s[2] + dt * x.s[3], x.s[3] + dt * spin}};
    return dt;
}
OP_ON(A) T reward(D&, ENV, const STATE&, const Matrix<A>&, const STATE&, R&) { return 1; }
OP_ON(O) void observe(D&, ENV, const STATE& x, const typename CartPole<T, TI>::Observation&,
                      Matrix<O>& out, R&) {
    for (TI i = 0; i < 4; i++) set(out, 0, i, x.s[i]);
}
OP bool terminated(D&, ENV, const STATE& x, Rest&...) {
    return std::abs(x.s[0]) > T(2.4) || std::abs(x.s[2]) > T(0.20943951);
}
}
#undef OP
#undef OP_ON
#undef ENV
#undef STATE
