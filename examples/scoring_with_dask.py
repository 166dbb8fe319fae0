"""Scores a Dask frame with a frozen model, on a cluster of local processes.

It needs `pip install "dask[dataframe,distributed]"`.
"""

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.distributed import Client, LocalCluster

import stochad as sa


def with_risk(part, model):
    return part.assign(risk=model.predict_proba_many(part)[:, 1])


def main():
    rng = np.random.default_rng(0)
    orders = pd.DataFrame({"amount": rng.lognormal(size=20_000)})
    orders["shop"] = rng.choice(["north", "south"], len(orders))
    learner = sa.EStochAd(classes=[False, True], seed=0)
    learner.run(orders, (orders["amount"] > 2) & (orders["shop"] == "north"))
    model = learner.freeze()

    cluster = LocalCluster(n_workers=2, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster):
        frame = dd.from_pandas(orders, npartitions=4)
        scored = frame.map_partitions(with_risk, model, meta=with_risk(orders[:0], model)).compute()
    assert np.array_equal(scored["risk"], model.predict_proba_many(orders)[:, 1])
    print(f"{(scored['risk'] > 0.5).sum():,} of {len(scored):,} orders are at risk")


if __name__ == "__main__":
    main()
