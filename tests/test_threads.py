import re
import threading

import pytest

from services.common.errors import FootnoteError
from services.common.threads.pools import BACKGROUND, Pool, relay
from services.common.threads.single_flight import SingleFlight
from services.common.threads.stopping import Stop
from tests.conftest import ROOT
from tests.fakes.clock import FakeClock
from tests.fakes.server import wait_until


def test_a_stop_reaches_its_children_and_not_its_parent():
    parent = Stop()
    first, second = Stop(parent), Stop(parent)
    grandchild = Stop(first)
    first.set()
    assert [stop.is_set() for stop in (parent, second, grandchild)] == [False, False, True]
    parent.set()
    assert second.is_set()


def test_the_child_of_a_stop_that_is_set_starts_out_set():
    with Stop() as parent:
        pass
    assert Stop(parent).is_set()


def test_a_child_never_outlasts_its_parents_deadline():
    child = Stop(Stop(None, 5, clock := FakeClock()), 60)
    assert child.check() == 5
    clock.advance(5)
    with pytest.raises(TimeoutError):
        child.check()


def test_a_full_pool_queues_its_work_and_starts_no_more_threads():
    pool, release = Pool("small", 2), threading.Event()
    futures = [pool.submit(lambda: release.wait(20) and threading.get_ident()) for _ in range(9)]
    release.set()
    assert len({future.result(20) for future in futures}) <= 2


def test_a_full_pool_that_may_not_queue_refuses_and_so_cannot_deadlock():
    pool = Pool("nested", 2, may_queue=False)
    assert pool.submit(lambda: pool.submit(str, 1).result(20)).result(20) == "1"
    assert pool.wait_until_idle(20)
    with pytest.raises(FootnoteError, match="too busy"):
        pool.submit(lambda: pool.submit(pool.submit, str).result(20)).result(20)


def test_an_exception_that_nobody_asks_for_is_logged_without_its_text(caplog):
    pool = Pool("forgetful", 1)
    pool.submit({}.__getitem__, "a secret")
    assert pool.wait_until_idle(20)
    assert "KeyError" in caplog.text
    assert "secret" not in caplog.text


def test_relay_raises_what_a_producer_raises():
    def produce():
        yield 1
        raise FootnoteError("Broken.")

    items = relay([produce], Stop())
    assert next(items) == 1
    with pytest.raises(FootnoteError, match="Broken"):
        next(items)


def test_relay_ends_at_a_stop_while_its_producer_is_silent():
    stop, release = Stop(), threading.Event()
    items = BACKGROUND.submit(list, relay([lambda: [stop.set(), release.wait(20)]], stop))
    assert items.result(20) == []
    release.set()


def test_a_shared_call_is_stopped_only_when_its_last_asker_leaves():
    flights, first, second, stops = SingleFlight(), Stop(), Stop(), []
    flights.join("key", stops.append, first)
    flights.join("key", stops.append, second)
    [call] = wait_until(lambda: stops)
    first.set()
    assert not call.is_set()
    second.set()
    assert call.is_set()


def test_only_the_pools_start_threads():
    starts = re.compile(r"threading\.(Thread|Timer)\(|ThreadPoolExecutor\(")
    sources = [*ROOT.glob("services/**/*.py"), *ROOT.glob("pages/**/*.py")]
    found = [path.name for path in sources if starts.search(path.read_text(encoding="utf-8"))]
    assert found == ["pools.py"]
