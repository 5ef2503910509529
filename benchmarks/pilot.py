"""The Operations page after two weeks of a busy pilot: 100 people and 50,000 logged questions.

python -m benchmarks.pilot
"""

import os
import random
import statistics
import tempfile
import time
from datetime import UTC, datetime, timedelta

from services.operations.counting import FAILURES, fold_question
from services.operations.question_log import QuestionLog
from services.records import Answer, Search
from services.runtime.current import current_runtime
from services.spending.ledger import Entry, caller_label, day
from tests.fakes.page import Page

PEOPLE, QUESTIONS, DAYS = 100, 50_000, 14
WORDINGS = ("What does plan {} cost this year, and what changed?", "第 {} 号产品的最新价格是多少？")


def fill(runtime):
    """Write the rows directly. Each answer has 8 kB of text, in place of its sources."""
    chance, start = random.Random(1), time.time() - (DAYS - 1) * 86400
    outcomes = ["answered"] * 95 + [*FAILURES]
    entries = []
    with runtime.db.transaction() as db:
        for person in range(PEOPLE):
            db.execute(
                "INSERT INTO conversations (id, visitor, title, updated_at) VALUES (?, ?, '', '')",
                (str(person), str(person)),
            )
        for number in range(1, QUESTIONS + 1):
            at, person = start + number * (DAYS - 1) * 86400 / QUESTIONS, chance.randrange(PEOPLE)
            date, caller = datetime.fromtimestamp(at, UTC).date().isoformat(), f"visitor:{person}"
            question = chance.choice(WORDINGS).format(int(chance.paretovariate(0.1)) % 10**6)
            rating, label = chance.choice([None] * 16 + [1, 1, 1, 0]), caller_label(caller)
            search = Search(query=question[:20], origin="primary")
            answer = Answer(question=question, mode="fast", answer="x" * 8000, searches=(search,))
            db.execute(
                "INSERT INTO turns (id, conversation, created_at, record) VALUES (?, ?, ?, ?)",
                (number, str(person), date, answer.model_dump_json()),
            )
            db.execute(
                "INSERT INTO asked (id, day, caller, outcome, turn, rating) "
                "VALUES (?, ?, ?, ?, ?, ?)",
                (number, date, caller, chance.choice(outcomes), number, rating),
            )
            db.execute(
                "INSERT INTO question_log VALUES (?, ?, ?, 'fast', ?, ?, '', ?, ?)",
                (number, number, at, number % 3 == 0, rating, fold_question(question), question),
            )
            if number > QUESTIONS - 20_000:
                db.execute(
                    "INSERT INTO searches VALUES (NULL, ?, ?, '…', 'folder', 'primary', 5, ?)",
                    (at, label, chance.random()),
                )
            entries.append(Entry(date, label, "model", "writer", True, 1, 0, 0.002))
            entries.append(Entry(date, label, "model", "planner", True, 1, 0, 0.0002))
            entries.append(Entry(date, label, "search", "tavily", True, 1, 0, 0.002))
    runtime.ledger.add(*entries, Entry(day(4), "validation", "model", "writer", False, 900, 0, 9))


def seconds(action):
    started = time.process_time()
    action()
    return time.process_time() - started


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(FOOTNOTE_DATA_DIR=folder, FOOTNOTE_PROVIDERS="folder")
        fill(runtime := current_runtime())
        views = {
            "overview": {},
            "log": {"view": "log"},
            "search of the log": {"view": "log", "log_words": "价格"},
            "search details, 7 days": {"view": "searches", "period": 168},
        }
        for name, state in views.items():
            page = Page("operations", **state)
            median = statistics.median(seconds(page.run) for _ in range(5))
            print(f"{name}: {median:.2f} s of processor time")
        export = seconds(lambda: QuestionLog(runtime.db).as_workbook("en", timedelta()))
        print(f"export: {export:.1f} s of processor time")
        runtime.close()


if __name__ == "__main__":
    main()
