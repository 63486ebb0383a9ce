from csa_dist.search import pace


def test_the_time_left_follows_this_sittings_trials_or_the_time_limit(monkeypatch):
    clock = iter([0, 100, 110, 0, 10, 0, 10])
    monkeypatch.setattr(pace.time, "monotonic", lambda: next(clock))
    resumed = pace.Pace(done=3, total=10)
    assert [resumed.count(), resumed.count()] == ["[4 of 10]", "[5 of 10, 0:00:50 left]"]
    assert pace.Pace(0, 10, seconds=25).count() == "[1 of 10, 0:00:15 left]"
    assert pace.Pace(0, None, seconds=5).count() == "[1]"
