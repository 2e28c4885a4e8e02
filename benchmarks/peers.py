"""Each peer's job, to be timed as a process of its own.

python benchmarks/peers.py nfstream CAPTURE
python benchmarks/peers.py zat CONN_LOG
python benchmarks/peers.py lightgbm BAGS_CSV MODEL
"""

import sys


def nfstream(capture: str) -> None:
    """Metering alone, with packet statistics and without protocol dissection or output."""
    from nfstream import NFStreamer

    flows = NFStreamer(capture, statistical_analysis=True, n_dissections=0, n_meters=1)
    print(sum(1 for _ in flows), "flows")


def zat(conn_log: str) -> None:
    """Load, encode, and score every row with an Isolation Forest."""
    from sklearn.ensemble import IsolationForest
    from zat.dataframe_to_matrix import DataFrameToMatrix
    from zat.log_to_dataframe import LogToDataFrame

    table = LogToDataFrame().create_dataframe(conn_log)
    table["duration"] = table["duration"].dt.total_seconds()
    counts = ["id.resp_p", "duration", "orig_bytes", "resp_bytes", "orig_pkts", "resp_pkts"]
    features = table[counts].astype(float).fillna(0)
    for name in ("proto", "service", "conn_state"):
        features[name] = table[name].astype("category").array
    matrix = DataFrameToMatrix().fit_transform(features)
    print(len(IsolationForest(random_state=0).fit(matrix).score_samples(matrix)), "rows")


def lightgbm(bags_csv: str, model: str) -> None:
    """Load in single precision, and fit to the bags' labels copied onto every flow."""
    import polars as pl
    from lightgbm import LGBMClassifier

    flows = pl.scan_csv(bags_csv, infer_schema_length=10_000)
    attack = flows.select(pl.col("label") != "benign").collect(engine="streaming").to_series()
    features = flows.drop("time", "bag", "label").cast(pl.Float32)
    trees = LGBMClassifier(random_state=0, verbose=-1)
    trees.fit(features.collect(engine="streaming").to_numpy(), attack.to_numpy())
    trees.booster_.save_model(model)


if __name__ == "__main__":
    {"nfstream": nfstream, "zat": zat, "lightgbm": lightgbm}[sys.argv[1]](*sys.argv[2:])
