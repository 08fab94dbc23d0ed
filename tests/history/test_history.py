"""The history is made of events alone, in either database."""

import random
from contextlib import contextmanager

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import func, select

from mailprint.history import tables, writer
from mailprint.history.database import migrate, open_database
from mailprint.history.report import make_report
from mailprint.history.search import find_letter, find_letters, list_cases
from mailprint.messages.events import Corrected, Forgotten, LookupAnswered, PieceStored, PieceUpdated, event_id
from mailprint.messages.questions import FindLetters, ListCases, MakeReport
from mailprint.runtime.clock import now_ms
from mailprint.runtime.settings import load_settings

MINUTE, HOUR = 60_000, 3_600_000
START = now_ms() // HOUR * HOUR - 10 * HOUR


def at(minute):
    return {"captured_at": START + minute * MINUTE, "recorded_at": START + minute * MINUTE}


def fed(piece_id, minute, machine="inward", **fields):
    expires_at = at(minute)["recorded_at"] + 2 * HOUR
    fields |= {"machine": machine, "regions": 3, "expires_at": expires_at, **at(minute)}
    return PieceStored(event_id=event_id("stored", piece_id), piece_id=piece_id, **fields)


def updated(piece_id, minute, **fields):
    return PieceUpdated(event_id=event_id(piece_id, minute), piece_id=piece_id, revision=minute, **at(minute), **fields)


def looked(lookup_id, minute, *fitting, machine="outward", **fields):
    status = ("no_match", "match", "ambiguous")[min(len(fitting), 2)]
    fields |= {"piece_id": fitting[0]} if status == "match" else {}
    candidates = [{"piece_id": name, "score": 1.0, "fits": True, "metadata": {"of": name}} for name in fitting]
    fields |= {"status": status, "candidates": candidates, "method": "fingerprint", "machine": machine, **at(minute)}
    return LookupAnswered.model_validate({"event_id": event_id(lookup_id), "lookup_id": lookup_id, **fields})


def corrected(lookup_id, number, minute, piece_id, previous):
    fields = {"piece_id": piece_id, "previous_piece_id": previous, "at": at(minute)["recorded_at"], "number": number}
    return Corrected(
        event_id=event_id(lookup_id, number),
        correction_id=f"c{number}",
        corrects=lookup_id,
        captured_at=START,
        **fields,
    )


class History:
    def __init__(self, url):
        self.engine = open_database(url)
        migrate(self.engine)
        self.writer = writer.Writer(self.engine, load_settings(retention="2h", history="24h"))

    def write(self, *events):
        self.writer.write([(event.routing_key, event.to_map()) for event in events])

    def ask(self, function, question):
        with self.engine.begin() as connection:
            return function(connection, question)

    def journey(self, piece_id):
        letter = self.ask(find_letter, piece_id)
        return letter and letter.journey(piece_id)

    def find(self, **conditions):
        return [letter.piece_id for letter in self.ask(find_letters, FindLetters(**conditions)).letters]

    def report(self, **fields):
        return self.ask(make_report, MakeReport(**{"since": START, "until": START + 10 * HOUR} | fields))

    def rows(self, *names):
        with self.engine.begin() as connection:
            return [connection.scalar(select(func.count()).select_from(tables.TABLES.tables[name])) for name in names]


@pytest.fixture(params=["sqlite", "postgresql"])
def new_history(request, tmp_path):
    @contextmanager
    def opened(name="history"):
        is_file = request.param == "sqlite"
        found = History(
            f"sqlite:///{tmp_path}/{name}.db" if is_file else request.getfixturevalue("postgres").new_database()
        )
        yield found
        found.engine.dispose()

    return opened


@pytest.fixture
def history(new_history):
    with new_history() as found:
        yield found


STORY = [
    fed("jammed", 1, metadata={"job": "J1", "grams": 20}, tray="T1"),
    updated("jammed", 2, changes={"postcode": "01067", "grams": None}),
    looked("first", 3, "jammed"),
    fed("again", 4, metadata={"bin": 4}, replaces="jammed", previous_feed="jammed", after_revision=2),
    fed("twin", 5, metadata={"job": "J2"}),
    updated("jammed", 6, changes={"bin": 6}),
    looked("doubt", 7, "again", "twin"),
    corrected("doubt", 1, 8, "twin", None),
    corrected("doubt", 2, 9, "again", "twin"),
    updated("again", 10, closed=True),
    looked("return", 11, reason="unknown", why="closed", closest="again"),
]


def test_the_migrations_make_the_tables(history):
    with history.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.TABLES) == []


def test_a_journey_shows_everything_in_order_by_either_id(history):
    history.write(*STORY)
    for piece_id in ("jammed", "again"):
        journey = history.journey(piece_id)
        kinds = "fed changed sighted fed changed one_of_several corrected delivered returned"
        assert [step.kind for step in journey.steps] == kinds.split()
        assert (journey.metadata, journey.closed, journey.tray) == (
            {"job": "J1", "postcode": "01067", "bin": 6},
            True,
            "T1",
        )
        assert {each.lookup_id for each in journey.sightings} == {"first", "doubt"}
    assert history.journey("twin").sightings == []


def test_repeats_and_the_order_of_arrival_change_nothing(new_history):
    outcomes = []
    for seed in range(6):
        events, rng = STORY * (2 if seed else 1), random.Random(seed)
        if seed:
            rng.shuffle(events)
        with new_history(seed) as history:
            while events:
                size = rng.choice([1, 1, 4])
                history.write(*events[:size])
                events = events[size:]
            reports = [history.report(by=by) for by in ("machine", "job")]
            outcomes.append(
                (history.journey("again"), history.journey("twin"), reports, history.rows("letters", "tags"))
            )
    assert outcomes == [outcomes[0]] * 6


def test_a_separated_feed_is_a_letter_of_its_own_again(history):
    history.write(*STORY[:4])
    assert (history.find(), history.report().total.stored) == (["again"], 1)
    history.write(updated("again", 5, separate=True))
    assert (history.find(), history.report().total.stored) == (["again", "jammed"], 2)
    assert (history.journey("again").metadata, history.find(where={"job": "J1"})) == ({"bin": 4}, ["jammed"])


def test_letters_are_found_by_every_condition(history):
    odd = {"note\x00'\"%": "a\x00b" + "é" * 5000, "grams": 20, "urgent": True}
    history.write(
        fed("unseen", 1, metadata={"job": "J1"}, tray="T1"),
        fed("seen", 2, metadata={"job": "J1", **odd}),
        fed("late", 3, machine="other", metadata={"job": "J2"}),
        fed("closed", 4, metadata={"job": "J1"}),
        looked("look", 5, "seen"),
        *(updated(name, 6, due=START + HOUR) for name in ("late", "closed")),
        updated("closed", 7, closed=True),
    )
    states = {state: history.find(state=state) for state in ("open", "unseen", "seen", "overdue", "closed")}
    assert list(states.values()) == [["late", "seen", "unseen"], ["late", "unseen"], ["seen"], ["late"], ["closed"]]
    assert history.find(where={"job": "J1"}, state="open") == ["seen", "unseen"]
    assert history.find(where=odd | {"grams": "20", "urgent": "true"}) == history.find(machine="outward") == ["seen"]
    assert history.find(where={"note\x00'\"%": "a\x00b" + "é" * 4999}) == []
    assert (history.find(tray="T1"), history.find(machine="other")) == (["unseen"], ["late"])
    assert history.find(since=START + 2 * MINUTE, until=START + 4 * MINUTE) == ["late", "seen"]


def test_pages_list_each_letter_once(history):
    history.write(*(fed(f"letter-{number}", number // 10, metadata={"job": "J"}) for number in range(35)))
    found, after = [], None
    for size in (8, 8, 8, 8, 3):
        page = history.ask(find_letters, FindLetters(where={"job": "J"}, limit=8, after=after))
        assert len(page.letters) == size
        found, after = found + [letter.piece_id for letter in page.letters], page.next
    assert (len(set(found)), after) == (35, None)


def test_a_report_totals_a_period_by_machine_key_and_time(history):
    history.write(*STORY, fed("later", 90))
    total = history.report(until=START + HOUR).total
    assert (total.stored, total.seen_again, total.delivered, total.lookups) == (2, 1, 1, 3)
    assert (total.identified, total.between_passes_s, total.to_delivery_s) == (0.3333, 60, 540)
    groups = {
        by: [(row.group, row.stored, row.lookups) for row in history.report(by=by).groups] for by in ("machine", "job")
    }
    assert groups == {
        "machine": [("inward", 3, 0), ("outward", 0, 3)],
        "job": [("J1", 1, 2), ("J2", 1, 1), (None, 1, 0)],
    }
    assert [row.stored for row in history.report(by="hour").groups] == [2, 1]


def test_an_overdue_letter_is_announced_once_for_each_due(history):
    history.write(
        fed("late", 1), fed("in time", 1), *(updated(name, 2, due=START + HOUR) for name in ("late", "in time"))
    )
    history.write(updated("in time", 3, closed=True))
    assert history.writer.overdue(START + HOUR) == []
    (event,) = history.writer.overdue(now_ms())
    history.write(event, event)
    assert (event.piece_id, history.writer.overdue(now_ms()), history.report().total.overdue) == ("late", [], 1)
    history.write(updated("late", 4, due=START + 2 * HOUR))
    assert [event.due for event in history.writer.overdue(now_ms())] == [START + 2 * HOUR]


def test_a_lookup_waits_for_a_person_until_it_is_corrected(history):
    history.write(*STORY[:7], looked("stranger", 8, reason="unknown", why="never_seen"))
    waiting = history.ask(list_cases, ListCases()).cases
    assert [(case.lookup_id, case.candidates) for case in waiting] == [("stranger", []), ("doubt", ["again", "twin"])]
    history.write(STORY[7])
    assert [case.lookup_id for case in history.ask(list_cases, ListCases()).cases] == ["stranger"]


def test_a_forgotten_letter_leaves_only_counts_and_does_not_come_back(history, tmp_path):
    history.write(*STORY)
    before = history.report().total
    history.write(*(Forgotten(event_id=name, piece_id=name, at=START + 20 * MINUTE) for name in ("jammed", "again")))
    assert not any(b"01067" in file.read_bytes() for file in tmp_path.iterdir())
    history.write(*STORY[:6], updated("again", 21, changes={"postcode": "01067"}))
    assert (history.journey("again"), history.find(), history.rows("feeds")) == (None, ["twin"], [1])
    assert history.report().total == before
    history.write(fed("again", 200))
    assert [step.kind for step in history.journey("again").steps] == ["fed"]


def test_an_id_that_is_used_again_is_another_letter(history):
    history.write(fed("a", 1, metadata={"job": "old"}), updated("a", 150, changes={"late": 1}))
    overtaken = fed("a", 202, metadata={"job": "new"}).model_copy(update={"captured_at": START + 200 * MINUTE})
    history.write(updated("a", 201, changes={"early": 1}), overtaken, looked("look", 203, "a"))
    assert (history.journey("a").metadata, len(history.journey("a").sightings)) == ({"job": "new", "early": 1}, 1)
    assert (history.find(), history.find(where={"job": "old", "late": "1"})) == (["a", "a"], ["a"])


def test_journeys_expire_and_counts_stay_for_a_year(history, monkeypatch):
    history.write(*STORY)
    before = history.report().total
    monkeypatch.setattr(writer, "now_ms", lambda: START + 25 * HOUR)
    history.writer.expire()
    history.write(*STORY)
    assert (history.rows("feeds", "letters", "tags", "cases"), history.report().total) == ([0] * 4, before)
    monkeypatch.setattr(writer, "now_ms", lambda: START + 367 * 24 * HOUR)
    history.writer.expire()
    assert history.rows("counts") == [0]


def test_a_search_for_overdue_letters_does_not_go_through_the_others(tmp_path):
    history, steps = History(f"sqlite:///{tmp_path}/history.db"), []
    history.write(*(fed(f"letter-{number}", 1) for number in range(2000)), updated("letter-7", 2, due=START + HOUR))
    with history.engine.begin() as connection:
        connection.connection.driver_connection.set_progress_handler(lambda: steps.append(1), 1)
        found = find_letters(connection, FindLetters(state="overdue"))
    history.engine.dispose()
    assert ([letter.piece_id for letter in found.letters], len(steps) < 2000) == (["letter-7"], True)
