"""`mailprint demo`."""

import statistics
import time
from collections import Counter
from typing import Annotated

import typer

from mailprint.cli.batch import describe, progress_bar
from mailprint.cli.output import show_table
from mailprint.cli.up import interrupt_once
from mailprint.client import Client
from mailprint.local.machine import default_workers
from mailprint.local.system import temporary_system
from mailprint.messages.events import LookupAnswered
from mailprint.messages.requests import FirstPass
from mailprint.runtime.parallel import in_parallel
from mailprint.simulate.mail import Mail

EXAMPLES = 10
MOST_WORKERS = 4


def is_right(answer: LookupAnswered, truth: tuple[str, ...]) -> bool:
    if len(truth) == 1:
        return answer.piece_id == truth[0]
    if truth:
        return set(truth) <= {candidate.piece_id for candidate in answer.candidates if candidate.fits}
    return answer.status != "match"


def command(
    letters: Annotated[int, typer.Option(min=10, max=5000, help="How many letters to store, and to look up.")] = 200,
    seed: Annotated[int, typer.Option(min=0, help="Another seed draws other letters.")] = 1,
) -> None:
    """Start a system in a temporary folder, send simulated letters through both passes, and stop it."""
    mail = Mail(letters=letters, seed=seed)
    with progress_bar() as progress:
        firsts = list(progress.track(in_parallel(mail.first_pass, letters), letters, description="Drawing letters"))
        seconds = list(progress.track(in_parallel(mail.lookup, letters), letters, description="Drawing second passes"))

    interrupt_once()
    with temporary_system(min(default_workers(), MOST_WORKERS)) as system, Client(system.endpoints.amqp_url) as client:
        start = time.perf_counter()
        requests = (
            FirstPass(piece_id=each.piece_id, image=each.image, dpi=each.dpi, metadata={"to": each.address[-1]})
            for each in firsts
        )
        stored = sum(answer.status == "stored" for answer in client.ask_all(requests))
        print(
            f"First pass: {stored} of {letters} letters stored, {letters / (time.perf_counter() - start):.0f} a second."
        )

        answers, round_trips = [], []
        for second in seconds:
            start = time.perf_counter()
            answers.append(client.lookup(second.image, dpi=second.dpi))
            round_trips.append(time.perf_counter() - start)

    pairs = list(zip(seconds, answers, strict=True))
    print(f"Second pass: {letters} lookups, one at a time. The first {EXAMPLES}:\n")
    show_table(
        ["Letter", "Seen", "Status", "Answer"],
        [
            (second.kind if second.truth else "stranger", " ".join(second.conditions), answer.status, describe(answer))
            for second, answer in pairs[:EXAMPLES]
        ],
    )
    asked = Counter(min(len(second.truth), 2) for second in seconds)
    right = Counter(min(len(second.truth), 2) for second, answer in pairs if is_right(answer, second.truth))
    wrong = sum(answer.status == "match" and answer.piece_id not in second.truth for second, answer in pairs)
    print(
        f"\nIdentified          {right[1]} of {asked[1]} stored letters",
        f"Turned away         {right[0]} of {asked[0]} strangers",
        f"Flagged ambiguous   {right[2]} of {asked[2]} identical twins",
        f"Wrong matches       {wrong}",
        f"Round trip          {statistics.median(round_trips) * 1000:.1f} ms (median, broker included)",
        "\nThese letters and their camera are simulated. For your own: mailprint up, then send and lookup.",
        sep="\n",
    )
