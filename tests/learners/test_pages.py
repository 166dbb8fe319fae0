import pickle
from collections import Counter
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit

import stochad as sa

LIKING = np.linspace(0.6, 0.05, 12)
OFFER = list(range(12))


def taught(pages, looked_at=(1, 0.6, 0.3), seed=0, **options):
    """A recommender, and the log that it made."""
    rng, recommender, log = np.random.default_rng(seed), sa.Recommender(seed=seed, **options), []
    for _ in range(pages):
        page, probabilities = recommender.choose_page(None, OFFER, len(looked_at))
        clicks = rng.random(len(page)) < LIKING[page] * looked_at
        recommender.learn_page(None, page, clicks, probabilities, OFFER)
        log.append((page, clicks, probabilities))
    return recommender, log


@given(st.integers(1, 12), st.integers(1, 12), st.integers(0, 20))
def test_a_page_holds_distinct_items_of_the_offer(offered, size, pages):
    offer, size = OFFER[:offered], min(size, offered)
    page, probabilities = taught(pages)[0].choose_page(None, offer, size)
    assert len(set(page) & set(offer)) == size == len(probabilities)
    assert ((probabilities > 0) & (probabilities <= 1)).all()


def test_a_new_recommender_shows_every_item_alike():
    assert sa.Recommender().choose_page(None, OFFER, 5)[1] == pytest.approx([1 / 12] * 5)


@pytest.mark.parametrize("experts", [[], [lambda x, items: {7: 0.3, 8: 0.7}]])
def test_a_probability_is_the_item_s_whole_chance_at_its_position(experts):
    recommender, draws = taught(15, experts=experts)[0], 30_000
    counts, claimed = Counter(), {}
    for _ in range(draws):
        page, probabilities = recommender.choose_page(None, OFFER, 3)
        for cell, probability in zip(enumerate(page), probabilities, strict=True):
            counts[cell] += 1
            assert claimed.setdefault(cell, probability) == probability
    assert set(claimed) == set(product(range(3), OFFER))
    for cell, chance in claimed.items():
        assert abs(counts[cell] - draws * chance) < 4.5 * np.sqrt(draws * chance)


@pytest.mark.parametrize("looked_at", [(1, 0.6, 0.3), (0.3, 1, 0.6)])
def test_the_best_items_go_where_they_are_seen(looked_at):
    _, log = taught(4000, looked_at)
    earned = np.mean([LIKING[page] @ looked_at for page, *_ in log[2000:]])
    assert earned > 0.96 * LIKING[:3] @ sorted(looked_at, reverse=True)


def test_an_item_is_not_blamed_for_its_position(rng):
    recommender = sa.Recommender(seed=0)
    for _ in range(4000):
        page = ["worse", "better"] if rng.random() < 0.9 else ["better", "worse"]
        rates = expit(logit([{"worse": 0.2, "better": 0.3}[item] for item in page]) - [0, 1.5])
        chances = [0.9 if page[0] == "worse" else 0.1] * 2
        recommender.learn_page(None, page, rng.random(2) < rates, chances, page)
    worse, better = recommender.scores(None, ["worse", "better"])
    assert better - worse == pytest.approx(0.1, abs=0.05)


def test_a_saved_or_frozen_recommender_serves_pages():
    recommender = taught(1500)[0]
    copy, frozen = pickle.loads(pickle.dumps([recommender, recommender.freeze(0)]))
    assert copy.choose_page(None, OFFER, 3)[0] == recommender.choose_page(None, OFFER, 3)[0]
    assert frozen.scores(None, OFFER) == pytest.approx(recommender.scores(None, OFFER), abs=0.01)
    assert np.mean([frozen.choose_page(None, OFFER, 3)[0] for _ in range(50)]) < 2.5


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"page": [0, 1, 2], "rewards": [0] * 3, "probabilities": [1] * 3}, "the offer has 2"),
        ({"rewards": [1]}, "the page has 2 items, but rewards has 1"),
        ({"rewards": 1}, "rewards must be a list"),
        ({"rewards": [1, 7]}, "the reward is 7"),
        ({"probabilities": [0.5, 0.5, 0.5]}, "but probabilities has 3"),
        ({"probabilities": [0.5, 0]}, "the probability is 0"),
        ({"page": [1, 1]}, "1 is on the page twice"),
        ({"page": [1, 5]}, "5 was not among"),
        ({"page": {0, 1}}, "page must be a list"),
        ({"page": [], "rewards": [], "probabilities": []}, "1 to 100 items, not 0"),
        ({"items": {0: None, 1: {"size": np.inf}}}, "'size' of the item 1"),
    ],
)
def test_a_bad_page_changes_nothing(changes, words):
    recommender = taught(5)[0]
    before = pickle.dumps(recommender)
    good = {"page": [0, 1], "rewards": [1, 0], "probabilities": [0.5, 0.5], "items": [0, 1]}
    with pytest.raises(ValueError, match=words):
        recommender.learn_page(None, **good | changes)
    with pytest.raises(ValueError, match="a page of 3 needs that many items, but the offer has 2"):
        recommender.choose_page(None, [0, 1], 3)
    assert pickle.dumps(recommender) == before


@pytest.mark.filterwarnings("ignore:The log seems")
def test_the_interval_for_a_page_covers_though_its_clicks_come_together(rng):
    looked_at, wanted, found = np.array([1, 0.8, 0.6]), [0, 1, 2], []
    for _ in range(200):
        pages = np.where(rng.random((400, 1)) < 0.5, wanted, [3, 4, 5])
        clicks = rng.random((400, 1)) < LIKING[pages] * looked_at  # one draw for a whole page
        one = sa.evaluate(lambda x: wanted, None, pages, clicks, np.full((400, 3), 0.5))
        found.append([one.low <= LIKING[wanted] @ looked_at <= one.high, one.high - one.low])
    covered, width = np.mean(found, axis=0)
    assert covered >= 0.93
    assert width < 0.5


def test_a_recommender_is_evaluated_on_a_log_of_pages(rng):
    recommender, own = taught(1500)
    pages = rng.permuted(np.tile(OFFER, (3000, 1)), axis=1)[:, :3]
    clicks = rng.random(pages.shape) < LIKING[pages] * (1, 0.6, 0.3)
    one = sa.evaluate(
        recommender.freeze(), None, pages, clicks, np.full(pages.shape, 1 / 12), OFFER
    )
    assert one.logged_value < one.low < LIKING[:3] @ (1, 0.6, 0.3) < one.high
    with pytest.raises(ValueError, match="learned this log"):
        sa.evaluate(recommender, None, *map(list, zip(*own, strict=True)), OFFER)
    with pytest.raises(ValueError, match="row 1: the page has 1 items, but 2 rewards"):
        sa.evaluate(recommender, None, [[0, 1], [0]], [[0, 1]] * 2, [[0.5, 0.5]] * 2, OFFER)
