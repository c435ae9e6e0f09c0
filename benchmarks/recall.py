"""Recall of long-term memory among 10,000 entries, with the real embedding model.

The data is generated here: each of 25 kinds of fact is stated for each of 400 invented services. A query asks for one
fact of one service in other words, so its 424 nearest rivals share either the service or the kind of fact.

    python benchmarks/recall.py
"""

import argparse
import os
import random
import re
import sqlite3
import statistics
import tempfile
import time
from collections.abc import Callable
from itertools import product

from crewboard.memory import LongTerm
from crewboard.memory.longterm import Lesson

REGIONS = """amber arctic atlas bamboo cedar cobalt coral delta ember falcon
    glacier harbor indigo juniper lotus maple nova orchid quartz willow"""
TRADES = """billing booking catalog chat checkout delivery forum gallery inventory ledger
    loyalty mailing payroll podcast recipe rental survey ticketing tutoring voting"""
# A statement, and a question that it answers.
FACTS = [
    ("{} locks an account after {n} failed logins", "how many wrong passwords before {} blocks a user?"),
    ("{} sessions expire after {n} idle minutes", "when does {} sign out someone who is inactive?"),
    ("{} keeps its logs for {n} days", "what is the retention period of diagnostic output in {}?"),
    ("{} rejects uploads over {n} MB", "what is the biggest file that I can send to {}?"),
    ("{} allows {n} requests a second from one client", "what is the rate limit of {}?"),
    ("{} stores money as integer cents, never floats", "which data type should prices have in {}?"),
    ("{} saves all timestamps in UTC", "which time zone do dates use in {}?"),
    ("{} is never deployed on Fridays", "may we release {} just before the weekend?"),
    ("{} hashes passwords with argon2", "how are user credentials protected at rest in {}?"),
    ("{} returns {n} items on each page", "how is pagination sized in {}?"),
    ("{} retries a failed webhook {n} times", "what if a callback from {} cannot be delivered?"),
    ("{} code is indented with tabs", "what is the whitespace convention in the source of {}?"),
    ("{} needs {n} percent test coverage", "how much of {} must the unit suite exercise?"),
    ("{} is backed up every {n} hours", "how often are snapshots of the data of {} taken?"),
    ("{} treats e-mail addresses as case-insensitive", "do capital letters matter in a user's mail address in {}?"),
    ("{} marks rows as deleted and never removes them", "does {} really erase records?"),
    ("{} runs on PostgreSQL {n}", "which database is behind {}?"),
    ("{} caches responses for {n} seconds", "how stale can an answer from {} be?"),
    ("{} is translated into German and Japanese", "which languages does {} support?"),
    ("{} pull requests need two approvals", "how many reviewers must sign off a change to {}?"),
    ("{} pages the on-call engineer when errors pass {n} percent", "at what point does {} raise an alert?"),
    ("{} identifies records by UUID", "what kind of primary key does {} use?"),
    ("{} must work with a screen reader", "what are the accessibility requirements of {}?"),
    ("{} is published under the MIT licence", "on what legal terms can others reuse {}?"),
    ("{} rotates its API keys every {n} days", "how frequently are the secrets of {} replaced?"),
]
# Requests that no entry bears on: anything recalled for them is noise in a prompt.
VERBS = ("write a function that computes", "build a command-line tool for", "explain", "write tests for", "speed up")
SUBJECTS = (
    "prime factors", "Roman numerals", "the shortest path in a maze", "matrix determinants", "sudoku solutions",
    "the phases of the moon", "chess openings", "word anagrams", "polygon areas", "musical chord names",
    "DNA reverse complements", "Morse code", "bowling scores", "planetary orbits", "Huffman trees",
    "colour gradients", "poker hands", "rhyming words", "tide heights", "the game of life",
)  # fmt: skip


def by_word(texts: list[str]) -> Callable[[str], list[str]]:
    """The baseline: BM25 over stemmed words."""
    db = sqlite3.connect(":memory:")
    db.execute("CREATE VIRTUAL TABLE entries USING fts5(text, tokenize = porter)")
    db.executemany("INSERT INTO entries VALUES (?)", [(text,) for text in texts])

    def search(query: str) -> list[str]:
        terms = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", query))
        return [text for (text,) in db.execute("SELECT text FROM entries(?) ORDER BY rank LIMIT 3", (terms,))]

    return search


def by_meaning(project: str, texts: list[str]) -> Callable[[str], list[str]]:
    memory = LongTerm(project)
    began = time.perf_counter()
    memory.add_all([Lesson(text) for text in texts], "benchmark")
    added = time.perf_counter()
    memory.recall("anything")
    print(f"{len(texts)} entries: added in {added - began:.2f} s, first recall {time.perf_counter() - added:.1f} s")
    return lambda query: [entry.text for entry in memory.recall(query)]


def seconds(search: Callable[[str], list[str]], query: str) -> float:
    began = time.perf_counter()
    search(query)
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--queries", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    chance = random.Random(options.seed)
    pairs = [
        (statement.format(service, n=chance.randint(2, 90)), question.format(service))
        for region, trade, (statement, question) in product(REGIONS.split(), TRADES.split(), FACTS)
        for service in [f"the {region} {trade} service"]
    ]
    texts = [text for text, _ in pairs]
    asked = chance.sample(pairs, options.queries)
    unrelated = [f"{verb} {subject}" for verb, subject in product(VERBS, SUBJECTS)]

    with tempfile.TemporaryDirectory() as home:
        os.environ["CREW_HOME"] = home
        small, large = by_meaning("small", texts[:100]), by_meaning("large", texts)
        print("\n| search | right entry first | in the top 3 | unrelated requests that recall something |")
        print("|---|---|---|---|")
        for name, search in [("by meaning", large), ("by word (BM25)", by_word(texts))]:
            found = [(text, search(question)) for text, question in asked]
            first = statistics.fmean(hits[:1] == [text] for text, hits in found)
            near = statistics.fmean(text in hits for text, hits in found)
            noise = statistics.fmean(bool(search(request)) for request in unrelated)
            print(f"| {name} | {first:.0%} | {near:.0%} | {noise:.0%} |")
        timings = [(seconds(small, question), seconds(large, question)) for _, question in asked[:30]]
        few, many = (statistics.median(column) for column in zip(*timings, strict=True))
        print(f"\na recall: {many * 1000:.0f} ms, {many / few:.1f} times as long as among 100 entries")


if __name__ == "__main__":
    main()
