import polars as pl

import tocsin


def test_drift_is_told_once_as_it_begins_and_once_as_it_ends(site, office, baseline):
    day = tocsin.read(office[0]).drop("source", "record", "uid", strict=False)
    log = site.logs / "flows.csv"

    def write(number, factor):
        later = pl.col("time") + pl.duration(weeks=number)
        rows = day.with_columns(later, pl.col("duration") * factor)
        with log.open("ab") as stream:
            rows.write_csv(stream, include_header=not number)

    def told():
        site.catch_up()
        return [line.split(":")[0] for line in site.said if line.startswith("Drift")]

    write(0, 1)
    site.start(baseline)
    assert told() == []
    write(1, 5)
    assert told() == ["Drift"]
    site.watcher.save()
    site.start(baseline)
    assert site.said[-1].startswith("The flows still differ from what the model model-0 learned")
    write(2, 5)
    assert told() == ["Drift"]
    assert site.watcher.result().drift[0].shifts[0].feature == "duration"
    write(3, 1)
    write(4, 1)
    assert told() == ["Drift", "Drift has ended"]
    assert site.watcher.result().drift == ()
