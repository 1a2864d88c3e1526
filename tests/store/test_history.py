from types import SimpleNamespace

import pytest

from logitd.store.history import thin
from logitd.store.settings import StoreSettings

MINUTE, HOUR, FULL_TABLES = 60_000, 3_600_000, 27 * 2**20


def points_over(days, interval, settings):
    points = []
    for now in range(0, days * 24 * HOUR, interval):
        points = thin(points, now - interval, now, settings)
        yield now, [now - point.version for point in points]
        points.append(SimpleNamespace(version=now - interval, size=FULL_TABLES))


@pytest.mark.parametrize("interval", [10_000, 10 * MINUTE])
def test_points_thin_with_age_within_the_budget_and_reach_back_a_day(interval):
    for now, ages in points_over(5, interval, StoreSettings()):
        assert len(ages) * FULL_TABLES <= 256 * 2**20
        if now > 25 * HOUR:
            assert 24 * HOUR <= ages[0] < 72 * HOUR
            for wanted in (20 * MINUTE, HOUR, 6 * HOUR):
                assert any(wanted <= age < 12 * wanted for age in ages)


@pytest.mark.parametrize("settings", [{"history_hours": 0}, {"history_megabytes": 20}])
def test_no_time_or_no_room_keeps_none(settings):
    assert not any(ages for _, ages in points_over(1, HOUR, StoreSettings(**settings)))
