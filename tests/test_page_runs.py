"""How the page shares the processor: its runs take turns, and a reply is read in bursts."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context
from types import SimpleNamespace

import pytest

from pages.widgets import runs, streaming
from services.chat import live
from services.records import Answer
from tests.fakes.server import wait_until


def run_page(drawn):
    with runs.in_turn():
        drawn.set()


def test_a_run_waits_for_the_one_before_it_even_if_that_fails(monkeypatch):
    monkeypatch.setattr(runs, "_TURN_S", 3600)
    drawn = threading.Event()
    with pytest.raises(ZeroDivisionError), runs.in_turn():
        threading.Thread(target=run_page, args=(drawn,), daemon=True).start()
        wait_until(runs._next_in_line.locked)
        assert not drawn.is_set()
        raise ZeroDivisionError
    assert drawn.wait(30)


def test_a_run_that_hangs_stops_no_other():
    others = [threading.Event() for _ in range(5)]
    with ThreadPoolExecutor(5) as pool, runs.in_turn():
        pool.map(run_page, others)
        assert all(drawn.wait(30) for drawn in others)


def test_an_answer_that_starts_its_text_again_is_waited_for_and_not_spun_on():
    answer = Answer(question="How long?", mode="agent")
    events = {"has_text": threading.Event(), "done": threading.Event()}
    events["has_text"].set()
    context, steps = Context(), []
    context.run(streaming._steps.set, steps)
    context.run(
        streaming.show_live, SimpleNamespace(answer=answer, sources=(), quotes="", **events)
    )
    assert steps[0]() is events["done"]


def delays_s(monkeypatch, job, gap_s):
    """Return how late each of 100 tokens is passed on, and at how many moments."""
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    monkeypatch.setattr(live, "time", clock)

    def arriving():
        for number in range(100):
            clock.now = max(clock.now, number * gap_s)
            yield number

    passed = [(number, clock.now) for number in live.in_bursts(arriving(), job)]
    assert [number for number, _ in passed] == list(range(100))
    return [at - number * gap_s for number, at in passed], len({at for _, at in passed})


def test_an_answer_is_read_once_for_each_redraw_after_its_first_words(monkeypatch):
    delays, moments = delays_s(monkeypatch, "answer", gap_s=0.02)
    assert delays[:10] == [0] * 10
    assert max(delays) < live.REDRAW_EVERY_S
    assert moments <= 10 + 16  # under 2 s, at eight a second


@pytest.mark.parametrize(("job", "gap_s"), [("plan", 0.02), ("answer", 0), ("answer", 0.5)])
def test_a_rewrite_an_instant_reply_and_a_slow_one_are_not_held_up(monkeypatch, job, gap_s):
    assert delays_s(monkeypatch, job, gap_s)[0] == [0] * 100
