"""Times the output filter on answers of 20,000 characters that arrive in chunks of 4.

    python -m benchmarks.output [--against CHECKOUT]

With `--against`, the filter of another checkout, such as an earlier release, is timed in the same
run. Each figure is the least CPU time of eight rounds, taken in turns. The answers are made up.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

CHARS = 20_000
CHUNK_CHARS = 4
ROUNDS = 2
TURNS = 4
ENGLISH = (
    "The Oslo Opera House opened in 2008, and its roof slopes down to the water [1]. It cost "
    "about 4.4 billion kroner (less than was planned), and holds 1,364 people [2, 3]. "
)
CHINESE = "奥斯陆歌剧院于2008年开放，屋顶一直斜伸到水面[1]。主厅（马蹄形）可以容纳1364名观众【2】。"
SAMPLES = {
    "English": ENGLISH * 2 + "\n\n",
    "English, one line": ENGLISH,
    "Chinese": CHINESE * 3 + "\n\n",
    "code": "```python\n" + "total = rows[1] + rows[2]  # both halves\n" * 10 + "```\n",
}


def time_filter(checkout):
    """Return the seconds for each sample. Call it in a process that has imported no checkout."""
    sys.path.insert(0, str(checkout))
    if (checkout / "services" / "checks" / "output.py").exists():
        from services.checks.output import OutputFilter
    else:  # where 0.1.0 has it
        from services.answering.output import OutputFilter
    from services.records import Source

    def time_once(text):
        output = OutputFilter((), checks_citations=True)
        output.sources = [Source(index=n, title="", url=f"https://{n}.example") for n in (1, 2, 3)]
        started = time.process_time()
        for start in range(0, len(text), CHUNK_CHARS):
            output.feed(text[start : start + CHUNK_CHARS])
        output.finish()
        return time.process_time() - started

    texts = {name: (sample * CHARS)[:CHARS] for name, sample in SAMPLES.items()}
    return {name: min(time_once(text) for _ in range(ROUNDS)) for name, text in texts.items()}


def time_apart(checkout):
    command = [sys.executable, "-P", __file__, "--only", str(checkout.resolve())]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def least(timings):
    return {name: min(timing[name] for timing in timings) for name in SAMPLES}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, help="another checkout to time")
    parser.add_argument("--only", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.only:
        print(json.dumps(time_filter(arguments.only)))
        return
    checkouts = list(filter(None, [Path(__file__).parent.parent, arguments.against]))
    turns = [[time_apart(checkout) for checkout in checkouts] for _ in range(TURNS)]
    ours = least([turn[0] for turn in turns])
    theirs = least([turn[1] for turn in turns]) if arguments.against else {}
    for name, seconds in ours.items():
        row = f"{name:<18} {seconds * 1000:6.1f} ms"
        if theirs:
            row += f"  against {theirs[name] * 1000:6.1f} ms: {seconds / theirs[name]:.2f}"
        print(row)


if __name__ == "__main__":
    main()
