from stochad._core.learner import Learner

class Bandit(Learner):
    def learn_tried(self, action: int, cost: float, probability: float) -> None: ...
