"""Regret bounds as functions, for losses in [0, 1].

Theorem numbers are those of Lazaric and Munos (2012), "Learning with stochastic inputs and
adversarial outputs". `alpha` is the chance that a bound fails, and `dimension` is the VC dimension,
which is d + 1 for halfspaces in d features. *Mixture* regret averages over the learner's draws.

Example:
    >>> from stochad import Halfspaces, bounds
    >>> round(bounds.theorem_3(10_000, dimension=3))
    30737
    >>> round(bounds.epochs(Halfspaces(), 10_000, width=2))
    1261
"""

import math
from bisect import bisect_left
from collections.abc import Iterator

from stochad._base.checks import finite_number, open_fraction, positive_number, whole_number
from stochad._base.limits import BLOCK_RATE, MAX_CLASSES, SHORTEST_BLOCK
from stochad.spaces.base import NamedSpace

__all__ = [
    "adahedge",
    "agnostic_online",
    "auxiliary_sample",
    "bandit",
    "bbq",
    "coverage",
    "draws",
    "epochs",
    "erm",
    "exp4",
    "exp4_ix",
    "fixed_share",
    "gap",
    "grid_gap",
    "hallucination",
    "hedge",
    "known_inputs",
    "lemma_6",
    "perceptron",
    "regression",
    "sample_size",
    "theorem_3",
    "tracking",
]

_MOST_ROUNDS = 2**62


def draws(rounds: int, alpha: float = 0.05) -> float:
    """How far realised loss can pass mixture loss. Add it, and its `alpha`, to a mixture bound.

    Args:
        rounds: The number of rounds.
        alpha: The chance that the bound fails.

    Returns:
        The bound on total regret, not a mean.

    Raises:
        ValueError: An argument is not valid.
    """
    return math.sqrt(_rounds(rounds) * -math.log(open_fraction("alpha", alpha)) / 2)


def hedge(rounds: int, experts: int, eta: float | None = None) -> float:
    """Theorem 1: the mixture regret of exponential weights, on every sequence.

    `eta` defaults to the best rate, sqrt(8 ln(experts) / rounds).

    Args:
        rounds: The number of rounds.
        experts: The number of experts.
        eta: The learning rate. None is the best for these rounds.

    Returns:
        The bound on total regret, not a mean.

    Raises:
        ValueError: An argument is not valid.
    """
    rounds = _rounds(rounds)
    log_experts = _log_experts(experts)
    if eta is None:
        return math.sqrt(rounds * log_experts / 2)
    eta = positive_number("eta", eta)
    return log_experts / eta + eta * rounds / 8


def adahedge(rounds: int, experts: int) -> float:
    """The mixture regret of AdaHedge, on every sequence.

    Args:
        rounds: The number of rounds.
        experts: The number of experts.

    Returns:
        The bound on total regret, not a mean.

    Raises:
        ValueError: An argument is not valid.
    """
    log_experts = _log_experts(experts)
    return math.sqrt(_rounds(rounds) * log_experts) + 4 / 3 * log_experts + 2


def fixed_share(rounds: int, experts: int, switches: int) -> float:
    """The mixture regret of tuned fixed share, to any sequence of experts with `switches` changes.

    The share is switches / (rounds - 1), and the rate is 4 / rounds times this bound.

    Args:
        rounds: The number of rounds.
        experts: The number of experts.
        switches: How often the best expert may change.

    Returns:
        The bound on total regret, not a mean.

    Raises:
        ValueError: An argument is not valid.
    """
    steps = _rounds(rounds) - 1
    switches = whole_number("switches", switches, 0, steps)
    timing = sum(count * math.log(steps / count) for count in (switches, steps - switches) if count)
    return math.sqrt(rounds * ((switches + 1) * _log_experts(experts) + timing) / 2)


def exp4_ix(rounds: int, experts: int, actions: int, alpha: float = 0.05) -> float:
    """The realised regret of Exp4-IX, against an adaptive adversary too.

    The rate is sqrt(2 ln(experts) / (rounds * actions)).

    Args:
        rounds: The number of rounds.
        experts: The number of experts.
        actions: The number of actions.
        alpha: The chance that the bound fails.

    Returns:
        The bound on total regret, not a mean.

    Raises:
        ValueError: An argument is not valid.
    """
    scale = math.sqrt(2 * _rounds(rounds) * whole_number("actions", actions, 2))
    confidence = math.log(2) - math.log(open_fraction("alpha", alpha))
    root = math.sqrt(_log_experts(experts))
    return 2 * scale * root + (scale / root + 1) * confidence if root else 0.0


def exp4(rounds: int, experts: int, actions: int) -> float:
    """The expected regret of Exp4, against losses fixed in advance.

    The rate is that of `exp4_ix`, and min(1/2, sqrt(actions ln(experts) / rounds)) of the
    probability is spread evenly.

    Args:
        rounds: The number of rounds.
        experts: The number of experts.
        actions: The number of actions.

    Returns:
        The bound on total regret, not a mean.

    Raises:
        ValueError: An argument is not valid.
    """
    rounds = _rounds(rounds)
    complexity = whole_number("actions", actions, 2) * _log_experts(experts)
    gamma = min(0.5, math.sqrt(complexity / rounds))
    return math.sqrt(rounds * complexity / 2) * (1 + 1 / (1 - gamma)) + gamma * rounds


def known_inputs(rounds: int, dimension: int, alpha: float = 0.05) -> float:
    """Lemma 2: realised regret when all inputs are known in advance, i.i.d. or not.

    Args:
        rounds: The number of rounds.
        dimension: The VC dimension.
        alpha: The chance that the bound fails.

    Returns:
        The bound on total regret, not a mean.

    Raises:
        ValueError: An argument is not valid.
    """
    rounds = _rounds(rounds)
    return math.sqrt(rounds * _log_patterns(rounds, dimension) / 2) + draws(rounds, alpha)


def auxiliary_sample(rounds: int, sample: int, dimension: int, alpha: float = 0.05) -> float:
    """Theorem 2: realised regret with a grid on `sample` >= `rounds` separate inputs.

    It is proved for a sample of about `rounds` inputs, and not for one that is far larger.

    Args:
        rounds: The number of rounds.
        sample: The number of separate inputs.
        dimension: The VC dimension.
        alpha: The chance that the bound fails.

    Returns:
        The bound on total regret, not a mean.

    Raises:
        ValueError: An argument is not valid.
    """
    rounds = _rounds(rounds)
    sample = whole_number("sample", sample, rounds, _MOST_ROUNDS)
    learning = (1 + 8 * math.sqrt(2)) * math.sqrt(rounds * _log_patterns(sample, dimension) / 2)
    return learning + 9 * draws(rounds, open_fraction("alpha", alpha) / 12)


def theorem_3(rounds: int, dimension: int, alpha: float = 0.05) -> float:
    """The realised regret of `EStochAd.paper`, with the paper's constants.

    It exceeds `rounds` until about 54,000 rounds even for thresholds. `epochs` is far smaller.

    Args:
        rounds: The number of rounds.
        dimension: The VC dimension.
        alpha: The chance that the bound fails.

    Returns:
        The bound on total regret, not a mean.

    Raises:
        ValueError: An argument is not valid.
    """
    rounds = _rounds(rounds)
    confidence = math.log(12 * rounds.bit_length()) - math.log(open_fraction("alpha", alpha))
    learning = (18 + 17 * math.sqrt(2)) * math.sqrt(rounds * _log_patterns(rounds, dimension))
    return learning + 9 * (2 + math.sqrt(2)) * math.sqrt(rounds * confidence)


def regression(
    rounds: int, dimension: int, alpha: float = 0.05, *, lipschitz: float = 1.0, span: float = 1.0
) -> float:
    """Theorem 6: regret for functions into a range of length `span`, in the loss's own units.

    `dimension` is the pseudo-dimension. `lipschitz` is 1 for absolute loss and 2 * span for squared
    loss. The constant is 49 / (sqrt(2) - 1), which the paper misprints as a product. It is for the
    paper's cover radius; a radius of span / sqrt(t) has the same rate with other constants.

    Args:
        rounds: The number of rounds.
        dimension: The pseudo-dimension.
        alpha: The chance that the bound fails.
        lipschitz: The steepest slope of the loss in the prediction.
        span: The length of the range.

    Returns:
        The bound on total regret, not a mean.

    Raises:
        ValueError: An argument is not valid.
    """
    rounds = _rounds(rounds)
    dimension = whole_number("dimension", dimension, 1)
    scale = positive_number("lipschitz", lipschitz) * positive_number("span", span)
    terms = (
        dimension * math.log(rounds),
        math.log(12 * math.e * rounds.bit_length()) - math.log(open_fraction("alpha", alpha)),
        math.log(24) + dimension * math.log(4.5 * math.e**2),
    )
    return 49 / (math.sqrt(2) - 1) * scale * sum(math.sqrt(rounds * term) for term in terms)


def erm(rounds: int, dimension: int, alpha: float = 0.05) -> float:
    """The realised regret of online ERM with two classes, if the labels are i.i.d. too.

    The paper gives only the rate. These constants follow from Massart's lemma and McDiarmid's
    inequality at each round. Against adversarial labels ERM has no bound below `rounds`.

    Args:
        rounds: The number of rounds.
        dimension: The VC dimension.
        alpha: The chance that the bound fails.

    Returns:
        The bound on total regret, not a mean.

    Raises:
        ValueError: An argument is not valid.
    """
    rounds = _rounds(rounds)
    confidence = math.log(rounds + 1) - math.log(open_fraction("alpha", alpha))
    complexity = math.sqrt(_log_patterns(rounds, dimension)) + math.sqrt(confidence)
    return 1 + 3 * math.sqrt(2 * rounds) * complexity


def lemma_6(rounds: int, dimension: int, alpha: float = 0.05) -> float:
    """Online ERM's regret on i.i.d. labels, with the paper's constants.

    A step of its proof drops a factor of 2, so rely on `erm`.

    Args:
        rounds: The number of rounds.
        dimension: The VC dimension.
        alpha: The chance that the bound fails.

    Returns:
        The bound on total regret, not a mean.

    Raises:
        ValueError: An argument is not valid.
    """
    rounds = _rounds(rounds)
    confidence = math.log(2 * rounds) - math.log(open_fraction("alpha", alpha))
    patterns = _log_patterns(2 * rounds, dimension)
    return 2 * math.sqrt(2 * rounds * patterns) + 2 * math.sqrt(2 * rounds * confidence)


def perceptron(hinge_loss: float, norm: float, radius: float = 1.0) -> float:
    """The Perceptron's mistakes, beside a vector of this `norm` and hinge loss, on any inputs.

    Args:
        hinge_loss: The vector's total hinge loss.
        norm: Its length.
        radius: The longest input's length.

    Returns:
        A number of mistakes.

    Raises:
        ValueError: An argument is not valid.
    """
    loss = finite_number("hinge_loss", hinge_loss)
    if loss < 0:
        raise ValueError(f"hinge_loss must be at least 0, not {hinge_loss!r}")
    size = (positive_number("norm", norm) * positive_number("radius", radius)) ** 2
    return loss + size + math.sqrt(loss * size)


def agnostic_online(rounds: int, littlestone: int) -> float:
    """The rate of Agnostic Online Learning, without constants, for this Littlestone dimension.

    Args:
        rounds: The number of rounds.
        littlestone: The Littlestone dimension.

    Returns:
        The bound on total regret, not a mean.

    Raises:
        ValueError: An argument is not valid.
    """
    rounds = _rounds(rounds)
    dimension = whole_number("littlestone", littlestone, 0)
    return dimension + math.sqrt(rounds * dimension * math.log(rounds))


def hallucination(rounds: int, dimension: int) -> float:
    """The rate of Kakade and Kalai's learner on known inputs, without constants.

    Args:
        rounds: The number of rounds.
        dimension: The VC dimension.

    Returns:
        The bound on total regret, not a mean.

    Raises:
        ValueError: An argument is not valid.
    """
    rounds = _rounds(rounds)
    return rounds**0.75 * math.sqrt(whole_number("dimension", dimension, 1) * math.log(rounds))


def bbq(rounds: int, width: int, margin: float, close_rounds: int, kappa: float = 0.5) -> float:
    """The rate of BBQ, without constants, if `close_rounds` have a margin under `margin`.

    Args:
        rounds: The number of rounds.
        width: The number of features.
        margin: The margin, between 0 and 1.
        close_rounds: The rounds with a smaller margin.
        kappa: How fast the threshold for a query falls.

    Returns:
        The bound on total regret, not a mean.

    Raises:
        ValueError: An argument is not valid.
    """
    margin = open_fraction("margin", margin)
    kappa = open_fraction("kappa", kappa)
    close = margin * whole_number("close_rounds", close_rounds, 0, _rounds(rounds))
    return (
        close
        + margin ** (-2 / kappa)
        + whole_number("width", width, 1) * math.log(rounds) / margin**2
    )


def gap(sampled: int, others: int, events: int, delta: float) -> int:
    """On how many of `others` inputs a hypothesis can differ from its stand-in in a grid.

    The grid is built on `sampled` inputs, exchangeable with the others. With probability
    1 - `delta` the answer holds for all hypotheses at once, so it bounds what the grid's best loses
    to the space's best, whatever the losses.

    Args:
        sampled: The number of inputs in the grid.
        others: The number of inputs outside it.
        events: How many sets of inputs might separate two hypotheses: at most the number of pairs
            of label patterns on all the inputs. It may be any size.
        delta: The chance of failure.

    Returns:
        A number of rounds.

    Raises:
        ValueError: An argument is not valid.

    Example:
        >>> gap(1000, 1000, events=1001, delta=0.05)
        14
    """
    sampled = whole_number("sampled", sampled, 0, _MOST_ROUNDS)
    others = whole_number("others", others, 0, _MOST_ROUNDS)
    log_delta = math.log(open_fraction("delta", delta))
    if whole_number("events", events, 0) == 0:
        return 0
    allowed = log_delta - math.log(events)

    def rare(differing: int) -> bool:
        # The chance that differing + 1 given inputs all miss the sample is symmetric in the two
        # counts, and the shorter product rounds less.
        few, many = sorted((differing + 1, sampled))
        total = sampled + others
        return _log_falling(total - many, few) - _log_falling(total, few) <= allowed

    return bisect_left(range(others), True, key=rare)


def sample_size(rounds: int, dimension: int, c: float = 1.0) -> int:
    """How many past inputs a grid needs to keep the paper's rate through an epoch of `rounds`.

    It is c * sqrt(n V ln(e n / V)), for any constant `c`, or `rounds` while that is below V.

    Args:
        rounds: The number of rounds.
        dimension: The VC dimension.
        c: The constant in `sample_size`.

    Returns:
        A number of inputs.

    Raises:
        ValueError: An argument is not valid.

    Example:
        >>> sample_size(4096, dimension=3)
        318
    """
    rounds = _rounds(rounds)
    c = positive_number("c", c)
    if rounds < whole_number("dimension", dimension, 1):
        return rounds
    return math.ceil(min(c * math.sqrt(rounds * _log_patterns(rounds, dimension)), _MOST_ROUNDS))


def epochs(
    space: NamedSpace,
    rounds: int,
    alpha: float = 0.05,
    *,
    width: int,
    classes: int = 2,
    max_experts: int | None = None,
    c: float | None = None,
    paper: bool = False,
) -> float:
    """The mixture regret of `EStochAd(space)` on i.i.d. inputs, with any number of classes.

    It adds `hedge` and `gap` over the epochs. It stands in for Theorem 4, for which the paper gives
    no constants, and with two classes it is far below Theorem 3.

    Args:
        space: The space that the learner plays, and that regret is measured to.
        rounds: The number of rounds played.
        alpha: The chance of failure.
        width: The number of features.
        classes: The number of classes.
        max_experts: The learner's budget. By default grids hold all past inputs.
        c: If given, grids are also thinned to `sample_size` with this constant.
        paper: Whether the rate is the paper's, which is half the best and costs a quarter more.

    Returns:
        The bound on total regret, not a mean.

    Raises:
        ValueError: An argument is not valid.
    """
    return sum(
        min(played, (1.25 if paper else 1) * hedge(length, experts) + missed)
        for played, length, experts, missed, _ in _epochs(
            space, rounds, open_fraction("alpha", alpha), width, classes, max_experts, c
        )
    )


def grid_gap(
    space: NamedSpace,
    rounds: int,
    alpha: float = 0.05,
    *,
    width: int,
    classes: int = 2,
    max_experts: int | None = None,
    c: float | None = None,
) -> int:
    """The part of `epochs` that comes from playing grids in place of the whole space.

    Args:
        space: The hypotheses to compete with.
        rounds: The number of rounds.
        alpha: The chance that the bound fails.
        width: The number of features.
        classes: The number of classes.
        max_experts: The learner's budget, if it has one.
        c: The constant in `sample_size`.

    Returns:
        A number of rounds.

    Raises:
        ValueError: An argument is not valid.
    """
    return sum(
        min(played, missed)
        for played, _, _, missed, _ in _epochs(
            space, rounds, open_fraction("alpha", alpha), width, classes, max_experts, c
        )
    )


def bandit(
    space: NamedSpace,
    rounds: int,
    alpha: float = 0.05,
    *,
    width: int,
    actions: int = 2,
    max_experts: int | None = None,
    c: float | None = None,
) -> float:
    """The realised regret of `BanditEStochAd(space)` on i.i.d. inputs; arguments as in `epochs`.

    It adds `exp4_ix` and `gap` over the epochs, and stands in for Theorem 5, for which the paper
    gives no constants. It is not for `.paper`, whose Exp4 has a bound in expectation only.

    Args:
        space: The hypotheses to compete with.
        rounds: The number of rounds.
        alpha: The chance that the bound fails.
        width: The number of features.
        actions: The number of actions.
        max_experts: The learner's budget, if it has one.
        c: The constant in `sample_size`.

    Returns:
        The bound on total regret, not a mean.

    Raises:
        ValueError: An argument is not valid.
    """
    actions = whole_number("actions", actions, 2, MAX_CLASSES)
    total = 0.0
    for played, length, experts, missed, delta in _epochs(
        space, rounds, open_fraction("alpha", alpha) / 2, width, actions, max_experts, c
    ):
        # The grid may be smaller than `experts`, and Exp4-IX's bound is largest at one end.
        learning = max(exp4_ix(length, size, actions, delta) for size in (min(2, experts), experts))
        total += min(played, learning + missed)
    return total


def tracking(
    space: NamedSpace,
    rounds: int,
    switches: int,
    alpha: float = 0.05,
    *,
    width: int,
    classes: int = 2,
    max_experts: int | None = None,
) -> float:
    """The mixture regret of `EStochAd(space, tracking=True)` to a hypothesis that switches.

    It is for i.i.d. inputs, and holds for all sequences of hypotheses at once. Its order is
    sqrt(n (k + 1) V ln n) for k switches, but its constants are large.

    Args:
        space: The space that the learner plays, and that the hypotheses come from.
        rounds: The number of rounds played.
        switches: How often the hypothesis may change.
        alpha: The chance of failure.
        width: The number of features.
        classes: The number of classes.
        max_experts: The learner's budget. By default no grid is thinned by one.

    Returns:
        The bound on total regret, not a mean. It is at most `rounds`.

    Raises:
        ValueError: An argument is not valid.

    Example:
        >>> from stochad import Thresholds
        >>> round(tracking(Thresholds(), 10**8, switches=3, width=1) / 10**8, 2)
        0.05
    """
    rounds = _rounds(rounds)
    capacity = _capacity(space, rounds, width, classes, max_experts)
    stretches = whole_number("switches", switches, 0, rounds - 1) + 1
    # Fewer blocks than this ever start.
    delta = open_fraction("alpha", alpha) / rounds
    total = adahedge(rounds, 2) + stretches * SHORTEST_BLOCK
    length = SHORTEST_BLOCK
    while length <= 2 * rounds:
        sampled = min(length // 2, sample_size(length, space.dimension(width, classes)), capacity)
        experts = space.patterns(sampled, width, classes)
        by_pool = (BLOCK_RATE + 1 / BLOCK_RATE) / 2 * hedge(length, experts)
        by_bet = 2 * math.sqrt(length * math.log(rounds + length))
        by_grid = gap(sampled, length, space.gap_events(sampled, length, width, classes), delta)
        reaching = stretches if length == SHORTEST_BLOCK else min(stretches, 4 * rounds // length)
        total += 2 * reaching * min(length, by_pool + by_bet + by_grid)
        length *= 2
    return min(total, rounds)


def _capacity(
    space: NamedSpace, rounds: int, width: int, classes: int, max_experts: int | None
) -> int:
    """The most inputs in a grid, once the arguments have been checked."""
    if not isinstance(space, NamedSpace):
        raise ValueError(f"space must be a named space, such as Halfspaces(), not {space!r}")
    width = whole_number("width", width, 1)
    classes = whole_number("classes", classes, 2, MAX_CLASSES)
    space.check_shape(width, classes)
    if max_experts is None:
        return rounds
    return space.capacity(whole_number("max_experts", max_experts, 1), width, classes)


def _epochs(
    space: NamedSpace,
    rounds: int,
    alpha: float,
    width: int,
    classes: int,
    max_experts: int | None,
    c: float | None,
) -> Iterator[tuple[int, int, int, int, float]]:
    """For each epoch: rounds played, its length, its most experts, its gap, its share of alpha."""
    rounds = _rounds(rounds)
    capacity = _capacity(space, rounds, width, classes, max_experts)
    for epoch in range(rounds.bit_length()):
        length = 2**epoch
        sampled = min(length - 1, capacity)
        if c is not None:
            sampled = min(sampled, sample_size(length, space.dimension(width, classes), c))
        delta = alpha / ((epoch + 1) * (epoch + 2))
        missed = gap(sampled, length, space.gap_events(sampled, length, width, classes), delta)
        played = min(length, rounds - length + 1)
        yield played, length, space.patterns(sampled, width, classes), missed, delta


def _rounds(rounds: int) -> int:
    return whole_number("rounds", rounds, 1, _MOST_ROUNDS)


def _log_experts(experts: int) -> float:
    return math.log(whole_number("experts", experts, 1))


def _log_patterns(inputs: int, dimension: int) -> float:
    """Sauer's lemma, which needs inputs >= dimension. Below that, e^inputs is still a bound."""
    dimension = min(inputs, whole_number("dimension", dimension, 1))
    return dimension * math.log(math.e * inputs / dimension)


def _log_falling(top: int, count: int) -> float:
    """ln(top (top - 1) ... (top - count + 1))."""
    rest = top - count
    if rest < 1000:
        return math.lgamma(top + 1) - math.lgamma(rest + 1)
    # Stirling's series, subtracted by hand: two lgammas near 2^40 would cancel to 3 decimals.
    leading = (rest + 0.5) * math.log1p(count / rest) + count * (math.log(top) - 1)
    return leading + (1 / top - 1 / rest) / 12


def coverage(n: int, levels: int, delay: int = 0, escapes: int = 0) -> float:
    """How far the share of targets below a regressor's quantile can be from its level.

    Args:
        n: The rounds.
        levels: How many quantiles it serves.
        delay: The most rounds learned between serving a row and learning it.
        escapes: The targets that fell beyond a quantile that was put past all earlier ones. With
            `target_range` there are none, and without it at most 32 (delay + 1).

    Returns:
        The bound b, which holds for any targets, and is at most 1.

    Raises:
        ValueError: An argument is not valid.
    """
    n = whole_number("n", n, 1)
    levels = whole_number("levels", levels, 1)
    delay = whole_number("delay", delay, 0)
    escapes = whole_number("escapes", escapes, 0)
    start = 10 + math.sqrt(n * (1 + delay)) + delay + 1
    return min(1.0, math.sqrt(levels) * (math.sqrt(start**2 + n * (1 + 2 * delay)) + escapes) / n)
