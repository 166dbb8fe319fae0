"""The sentences that state what is proved of a learner, and on what assumptions."""

from stochad import bounds
from stochad._core.categories.lane import MOST_COLUMNS, CategoryLane
from stochad.guarantees.tallies import MARGIN
from stochad.lanes.hinge import HalfHingeLane
from stochad.lanes.lineup import Lineup
from stochad.lanes.tracking import TrackingLane
from stochad.spaces.base import LOST_RATE, ProofSpace
from stochad.spaces.halfspaces import Halfspaces
from stochad.spaces.linear import LinearCover
from stochad.spaces.regression.cover import Cover, CoverGrid

_FEEDBACK_ASSUMPTIONS = {
    "classify": (
        "the labels cannot see the draw that is scored, the order of learning does not depend on "
        "the rows"
    ),
    "bandit": (
        "each action was drawn with the probability given, after its round's losses were fixed, "
        "whether and when its loss is reported does not depend on it "
        "(for logged rows the loss is the logging policy's)"
    ),
    "regress": "the targets cannot see a draw, the order of learning does not depend on the rows",
}
_UNITS_AND_DELAY = (
    "These bounds count losses scaled to [0, 1], and need each label before the next prediction."
)


def guarantee(lineup: Lineup, rounds: int) -> str:
    """What is promised in advance, and whether a budget has weakened it in `rounds` rounds."""
    cold = lineup.cold
    recipe = lineup.recipe
    shortfalls = _shortfalls(lineup) if recipe.proves_rate else []
    sentences = []
    if recipe.proves_rate:
        sentences.append(_cold_claim(lineup, rounds, weakened=bool(shortfalls)))
    for member in lineup.members:
        if isinstance(member.lane, HalfHingeLane):
            sentences.append(_hinge_claim(member.lane))
        if isinstance(member.lane, CategoryLane) and lineup.kind == "classify":
            sentences.append(_cells_claim(member.lane))
        if isinstance(member.lane, TrackingLane):
            sentences.append(_tracking_claim(member.lane))
    if not sentences:
        sentences.append("No rate is proved under this feedback.")
    elif len(lineup.members) > 1:
        sentences.append(f"Mixing lanes adds at most {_overhead(lineup)}.")
    growth = lineup.settings.growth
    if growth != 2:
        sentences.append(
            f"With growth={growth:g} the order of a rate is unchanged, but the constants in "
            "stochad.bounds are not proved."
        )
    sentences += shortfalls
    cover = cold.plan.space
    if isinstance(cover, Cover):
        sentences += _conditions(cover)
        if isinstance(cold.grid, CoverGrid) and cold.grid.shortfall:
            sentences.append(cold.grid.shortfall)
        if cover.purpose.targets.stated is None:
            sentences.append("This counts from the round at which the learned range last grew.")
            if len(lineup.members) > 1:
                sentences.append("The mix does not start again there, so it is not proved of it.")
    if lineup.kind == "classify":
        sentences.append(_UNITS_AND_DELAY)
    sentences.append(recipe.measured(lineup.kind, lineup.lane.outputs))
    return " ".join(sentences).strip()


def either(narrow: Lineup, wide: Lineup) -> str:
    """For a learner whose first row will choose its lanes."""
    return f"With one or two features: {guarantee(narrow, 0)} With more: {guarantee(wide, 0)}"


def _cold_claim(lineup: Lineup, rounds: int, weakened: bool) -> str:
    if lineup.settings.eta is not None:
        rate = "depends on your eta, and has no proved rate"
    elif weakened:
        rate = f"would, on the paper's grid, be {_rate(lineup)}"
    else:
        rate = f"is {_rate(lineup)}"
    claim = f"regret against {lineup.recipe.comparator(lineup.cold.plan.space)} {rate}"
    return f"Assuming {_of_inputs(lineup, rounds)}, and whatever the feedback, {claim}."


def _tracking_claim(lane: TrackingLane) -> str:
    if not isinstance(lane.plan.space, ProofSpace):
        return (
            "If its grids are complete and its VC dimension d is finite, then for i.i.d. inputs, "
            "regret against a hypothesis that switches k times is O(sqrt(n (k + 1)) d log n)."
        )
    claim = (
        "For i.i.d. inputs, regret against a hypothesis that switches k times is "
        "O(sqrt(n (k + 1) d log n)) with high probability, for all k at once; see bounds.tracking."
    )
    length = lane.first_short_block()
    if length:
        claim += f" A budget {LOST_RATE} for stretches of about {length:,} rounds or more."
    return claim


def _hinge_claim(lane: HalfHingeLane) -> str:
    c = lane.scale
    if lane.outputs <= 2:
        rival = "half the hinge loss"
        excess = f"sqrt(n) (|u|^2 / {4 * c:g} + {c / 2:g})"
    else:
        rival = "the simplex hinge loss"
        excess = f"sqrt(2 n) (|u|^2 / {2 * c:g} + {c:g})"
    return (
        f"For any inputs and labels, the expected loss in n rounds is at most {rival} of any "
        f"{lane.rules}, plus {excess} + {lane.wait}. That is not 0/1 regret."
    )


def _cells_claim(lane: CategoryLane) -> str:
    return (
        "For any inputs and labels, expected regret against every rule that gives one of m classes "
        "to each of a column's K categories is at most sqrt(n m) (sqrt(K + 1) + 1) + 2 sqrt(n C), "
        "where C columns hold categories or whole numbers. That covers the first "
        f"{lane.most_categories:,} categories in each of the first {MOST_COLUMNS} such columns."
    )


def assumptions(lineup: Lineup, rounds: int) -> str:
    """What a certificate assumes."""
    text = f"It assumes that {_FEEDBACK_ASSUMPTIONS[lineup.kind]}, and {_of_inputs(lineup, rounds)}"
    space = lineup.cold.plan.space
    conditions = _conditions(space) if isinstance(space, Cover) else []
    if isinstance(space, Halfspaces):
        conditions.append(MARGIN)
    return " ".join([text.rstrip(".") + ".", *conditions])


def _of_inputs(lineup: Lineup, rounds: int) -> str:
    plan = lineup.cold.plan
    if not isinstance(plan.space, ProofSpace) or (
        isinstance(plan.space, Cover) and not plan.space.approximates
    ):
        return "nothing of the inputs"
    if plan.known is not None and rounds <= len(plan.known):
        return "only that the inputs are the known ones, in any order"
    if plan.unlabelled is not None:
        return "that the inputs and the unlabelled rows are i.i.d. from one source"
    return "that the inputs are i.i.d."


def _rate(lineup: Lineup) -> str:
    plan = lineup.cold.plan
    if isinstance(plan.space, LinearCover) and plan.space.descends:
        return f"{plan.space.rate} times the largest loss as measured; descent has no full proof"
    if isinstance(plan.space, Cover):
        return f"{plan.space.rate} times the largest loss, with high probability"
    if not plan.bandit:
        return "O(sqrt(n d log n)) with high probability"
    rate = "O(sqrt(n m d log n)) for m actions"
    if plan.paper:
        return f"{rate}, in expectation, if the losses do not react to its play"
    sense = "with high probability" if len(lineup.members) == 1 else "in expectation"
    return f"{rate}, {sense}, if each loss is learned before the next choice"


def _overhead(lineup: Lineup) -> str:
    """What the mix can add in n rounds to the cold lane's bound."""
    size = sum(member.prior for member in lineup.members)
    if lineup.kind == "classify":
        constant = 2 + lineup.recipe.rests_cold_lane
        return f"sqrt(n ln {size}) + (4/3) ln {size} + {constant} in expectation"
    if lineup.kind == "regress":
        return (
            f"sqrt(n log2(2n) ln {size}) + ((4/3) ln {size} + 2) log2(2n) times a lane's largest "
            "loss, in expectation"
        )
    return (
        f"sqrt(m n) + 2 sqrt(n (4 + 3 m ln {size})) + 15 m eta n in expectation, for m actions and "
        "the cold lane's mean rate eta, if each draw gets its feedback before the next"
    )


def _shortfalls(lineup: Lineup) -> list[str]:
    """A sentence for each way in which this run has fallen short of the paper's rate."""
    lane = lineup.cold
    space = lineup.cold.plan.space
    sentences = []
    strays = lane.stray_rounds()
    if strays:
        sentences.append(f"{strays:,} inputs were not among the known ones; each can add 1.")
    if not isinstance(space, ProofSpace):
        thinned = [epoch for epoch in lane.epochs(scored=False) if epoch.used < epoch.available]
        if thinned:
            sentences.append(
                f"The budget ({lineup.recipe.budget_name(thinned[-1])}) has thinned the grid to "
                f"{thinned[-1].used:,} of {thinned[-1].available:,} past inputs."
            )
        return sentences
    for epoch in lane.epochs(scored=False):
        if epoch.used == epoch.available:
            continue
        dimension = space.dimension(lane.width, epoch.outputs)
        needed = min(epoch.available, bounds.sample_size(epoch.length, dimension))
        if epoch.used < needed:
            sentences.append(
                f"The budget ({lineup.recipe.budget_name(epoch)}) {LOST_RATE}: "
                f"an epoch of {epoch.length:,} rounds had a grid on {epoch.used:,} inputs, "
                f"where the rate needs {needed:,}. Regret gains a term of order n d log(n) / s for "
                "s inputs; the certificate includes it."
            )
            break
    return sentences


def _conditions(cover: Cover) -> list[str]:
    sentences = [f"The comparison is with {cover.members()}."]
    loss = cover.purpose.targets.loss
    departures = cover.purpose.targets.departures
    if departures:
        sentences.append(
            f"In {departures:,} rounds the loss function was steeper than the learner's own or "
            "lacked its shape, so no rate is proved."
        )
    if loss.function is not None:
        if loss.convex or cover.needs_convex_loss:
            sentences.append("Your loss is taken to be Lipschitz and convex in the prediction.")
        else:
            sentences.append("Your loss is taken to be Lipschitz; predictions are drawn.")
    return sentences
