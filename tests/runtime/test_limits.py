import asyncio

import pytest

from offhook.runtime.limits import MemoryLimiter, Rate, RateWindow

pytestmark = pytest.mark.usefixtures("virtual_time")

ONE_A_MINUTE = Rate(1, 60)


async def test_no_span_admits_more_than_the_count_and_the_wait_is_exact():
    window = RateWindow(Rate(3, 60))
    assert window.take() == 0
    await asyncio.sleep(50)
    assert [window.take() for _ in range(4)] == pytest.approx([0, 0, 10, 10])
    await asyncio.sleep(11)
    assert [window.take() for _ in range(2)] == pytest.approx([0, 49])


async def test_a_count_of_zero_admits_nobody():
    assert RateWindow(Rate(0, 60)).take() == 60


async def test_keys_and_rates_are_counted_apart():
    limiter = MemoryLimiter()
    asks = [("a", ONE_A_MINUTE), ("b", ONE_A_MINUTE), ("a", Rate(1, 5))]
    assert [await limiter.take(*ask) for ask in asks * 2] == pytest.approx([0, 0, 0, 60, 60, 5])


async def test_a_flood_of_keys_displaces_only_idle_keys_of_its_own_rate():
    limiter = MemoryLimiter(max_keys=10)
    await limiter.take("guesser", Rate(1, 3600))
    for key in ("idle", "insistent"):
        await limiter.take(key, ONE_A_MINUTE)
    for n in range(100):
        await limiter.take(f"stranger {n}", ONE_A_MINUTE)
        assert await limiter.take("insistent", ONE_A_MINUTE) > 0
    assert await limiter.take("guesser", Rate(1, 3600)) > 0
    assert await limiter.take("idle", ONE_A_MINUTE) == 0
