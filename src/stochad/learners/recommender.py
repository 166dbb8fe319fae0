"""A contextual bandit whose actions are items that have features, and come and go."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Self

from stochad._base import draws
from stochad._base.seeds import Seed, key_from
from stochad._base.types import Floats, State
from stochad.checkpoint import Saveable
from stochad.data.offers import by_position, checked_probability, scaled_reward
from stochad.learners.frozen import FrozenModel, frozen_from
from stochad.learners.predictors.items import ItemPredictor


class Recommender(Saveable, draws.Drawing, saved_as="Recommender"):
    """Chooses one of the items on offer, or a page of them, and learns from the rewards.

    One model predicts reward from the context, the item's id and features, and their products, so
    a new item starts from what is known of items like it. Features may be any cells that `Auto`
    takes. There may be any number of items in all, and 10,000 in an offer.

    Args:
        seed: Fixes every random choice.
        reward_range: The least and the greatest reward.
        experts: Your own policies, to join the mix. Each takes `(x, items)` and returns an id, or
            a dict from id to probability.

    Raises:
        ValueError: An argument is not valid.

    Examples:
        >>> import stochad as sa
        >>> recommender = sa.Recommender(seed=0)
        >>> offer = {"boots": {"price": 80}, "hat": {"price": 15}}
        >>> item, probability = recommender.choose({"age": 31}, offer)
        >>> recommender.learn({"age": 31}, item, 1.0, probability, offer)
        >>> probability, recommender.rounds
        (0.5, 1)
    """

    def __init__(
        self,
        *,
        seed: Seed = None,
        reward_range: tuple[float, float] = (0.0, 1.0),
        experts: Sequence[Any] = (),
    ) -> None:
        self._predictor = ItemPredictor(key_from(seed), reward_range, experts, {})
        draws.note_seed(self, seed is not None)

    @property
    def rounds(self) -> int:
        """How many rewards have been learned."""
        return self._predictor.rounds

    @property
    def reward_range(self) -> tuple[float, float]:
        """The least and the greatest reward."""
        return self._predictor.reward_range

    def __repr__(self) -> str:
        return f"<{self._predictor!r}>"

    def policy(self, x: Any, items: Any) -> Floats:
        """The distribution that `choose` draws from. It changes nothing.

        Args:
            x: The context: a dict, a sequence, one cell or None.
            items: A list of ids, or a dict from id to a row of features.

        Returns:
            A probability for each item, in the order of the offer.

        Raises:
            ValueError: The offer is empty, too large or repeats an id, or a cell is not valid.
        """
        return self._predictor.policy(x, items)

    def scores(self, x: Any, items: Any) -> Floats:
        """The reward that each item is expected to earn, alone or first on a page.

        Args:
            x: The context: a dict, a sequence, one cell or None.
            items: A list of ids, or a dict from id to a row of features.

        Returns:
            A number for each item, in the order of the offer. Nothing is added for exploring.

        Raises:
            ValueError: The offer is empty, too large or repeats an id, or a cell is not valid.
        """
        return self._predictor.scores(x, items)

    def choose(self, x: Any, items: Any) -> tuple[Any, float]:
        """Draw an item to show.

        Args:
            x: The context: a dict, a sequence, one cell or None.
            items: A list of ids, or a dict from id to a row of features.

        Returns:
            The item's id, and the true probability with which it was drawn.

        Raises:
            ValueError: The offer is empty, too large or repeats an id, or a cell is not valid.
        """
        return self._predictor.choose(x, items)

    def learn(self, x: Any, item: Any, reward: float, probability: float, items: Any) -> None:
        """Learn one reward. It may come late, out of order, or from another policy's log.

        Args:
            x: The context in which the item was shown.
            item: Its id.
            reward: What it earned, within `reward_range`.
            probability: The chance that it had of being shown, above 0.
            items: The offer that it was chosen from.

        Raises:
            ValueError: An argument is not valid, or the item was not offered. Nothing has changed.
        """
        self.learn_page(x, [item], [reward], [probability], items)

    def choose_page(self, x: Any, items: Any, size: int) -> tuple[list[Any], Floats]:
        """Draw a page of distinct items, from one scoring of the offer.

        Args:
            x: The context: a dict, a sequence, one cell or None.
            items: A list of ids, or a dict from id to a row of features.
            size: The positions on the page, at most 100.

        Returns:
            The ids by position, and an array of shape (size,): the true chance that each item had
            of being at its position, whatever else was on the page.

        Raises:
            ValueError: The page is larger than the offer, or an argument is not valid.
        """
        return self._predictor.choose_page(x, items, size)

    def learn_page(self, x: Any, page: Any, rewards: Any, probabilities: Any, items: Any) -> None:
        """Learn a page's rewards, and what each position adds to them. Each counts as a round.

        Args:
            x: The context in which the page was shown.
            page: Its ids, by position.
            rewards: What each position earned, within `reward_range`.
            probabilities: The chance that each item had of being at its position, above 0.
            items: The offer that it was chosen from.

        Raises:
            ValueError: The rewards or probabilities do not fit the page, an item is on it twice or
                was not offered, or an argument is not valid. Nothing has changed.
        """
        page = by_position("page", page)
        rewards = by_position("rewards", rewards, len(page))
        probabilities = by_position("probabilities", probabilities, len(page))
        low, high = self.reward_range
        scaled = [scaled_reward(reward, low, high) for reward in rewards]
        self._predictor.learn(x, items, page, scaled, list(map(checked_probability, probabilities)))

    def guarantee(self) -> str:
        """Say what is proved, and what is only measured.

        Returns:
            A few sentences.
        """
        mixed = (
            " Its mix with your policies has none either." if self._predictor.mix.experts else ""
        )
        return (
            "Each probability is the true chance of the draw, and every offered item has some, so "
            "its log can be evaluated. No regret bound is proved: inverse gap weighting has one "
            f"only if the model of reward is right, and this model is only measured.{mixed}"
        )

    def reseed(self, seed: Seed = None) -> None:
        """Make new draws from here on.

        Args:
            seed: A whole number fixes the draws, in copies too. With None they come from the
                operating system, and afresh in each loaded, copied or forked recommender.
        """
        self._draw_from(key_from(seed))
        draws.note_seed(self, seed is not None)

    def _draw_from(self, key: int) -> None:
        self._predictor.draw_from(key)

    def freeze(self, seed: Seed = None) -> FrozenModel:
        """Make a model to ship. The recommender is unchanged.

        Args:
            seed: Fixes the model's draws. With None, each process makes its own.

        Returns:
            A model with `choose`, `choose_page`, `policy`, `scores` and `save`.

        Raises:
            ValueError: Nothing has been learned, or it mixes in your own policies.
        """
        return frozen_from(self._predictor, self._predictor.mix.experts, seed)

    def _supplied_objects(self) -> dict[str, Any]:
        return self._predictor.supplied_objects()

    def _saved_state(self) -> State:
        return {"predictor": self._predictor.state(), "is_seeded": draws.is_seeded(self)}

    @classmethod
    def _from_saved_state(cls, state: State, supplied: Mapping[str, Any]) -> Self:
        learner = cls.__new__(cls)
        learner._predictor = ItemPredictor.restored(state["predictor"], supplied)
        draws.note_seed(learner, state["is_seeded"] is True)
        return learner
