"""The control plane's benchmark, at a small size. It fails by itself if a browser is out of step."""

import pytest

from benchmarks.control.measuring import Load, measure


@pytest.mark.exhaustive
def test_it_times_leases_and_follows_the_feed(capfd):
    measured = measure(Load(nodes=12, sessions=24, browsers=3, leases=4, rate=2, warm_up_seconds=0), None)
    assert len(measured.lease_ms) == 4
    assert measured.cores["Server"] > 0 and measured.feed.bytes_a_second > 0
    assert capfd.readouterr().err == ""
