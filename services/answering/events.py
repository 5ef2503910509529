"""What a mode reports while it answers. The page, the CLI, the API and runs all read these."""

from collections.abc import Generator, Iterator
from typing import Any, TypeVar

from services.records import Answer, Notice, Record, Search, Source, Step, Text, Verdict

T = TypeVar("T")


class SearchDone(Record):
    search: Search


class Sources(Record):
    """Every source that the model has been given so far. Only these can be cited."""

    sources: tuple[Source, ...]


class Done(Record):
    answer: Answer


class Verdicts(Record):
    verdicts: tuple[Verdict, ...]


class Remember(Record):
    """A value that later turns of the conversation find in `history.state`."""

    key: str
    value: str


Event = Step | SearchDone | Sources | Text | Notice | Verdicts | Remember | Done
Events = Iterator[Event]


def apply_event(answer: Answer, event: Event) -> Answer:
    """Return the answer as it stands after one more event."""
    match event:
        case Step():
            return answer.replace(steps=(*answer.steps, event))
        case Notice():
            return answer.replace(notices=(*answer.notices, event))
        case SearchDone():
            return answer.replace(searches=(*answer.searches, event.search))
        case Sources():
            return answer.replace(sources=event.sources)
        case Text():
            return answer.replace(answer=("" if event.restart else answer.answer) + event.text)
        case Verdicts():
            return answer.replace(verdicts=event.verdicts)
        case Remember():
            return answer.replace(state=answer.state | {event.key: event.value})
        case Done():
            return event.answer


def final_answer(events: Events) -> Answer:
    [answer] = [event.answer for event in events if isinstance(event, Done)]
    return answer


def drain(step: Generator[Any, None, T]) -> T:
    """Run a step without an audience, and return its value."""
    while True:
        try:
            next(step)
        except StopIteration as end:
            return end.value
