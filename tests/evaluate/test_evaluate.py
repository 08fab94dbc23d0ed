import json
import shutil
from html.parser import HTMLParser

import cv2
import pytest
from scipy.stats import binomtest

from mailprint.evaluate.corpus import from_manifests, paired_by_manifest, paired_by_name, unpaired
from mailprint.evaluate.experiments import precision_and_recall
from mailprint.evaluate.rates import rate
from mailprint.evaluate.scores import method_result
from mailprint.evaluate.trial import Outcome
from mailprint.evaluate.wording import bound
from mailprint.runtime.errors import UserError
from mailprint.runtime.parallel import in_parallel
from mailprint.simulate.camera import photograph
from mailprint.simulate.designs import envelope
from mailprint.simulate.mail import Mail
from mailprint.simulate.profiles import PROFILES

NO_DPIS = (None, None)
HOSTILE = "<script>&'x"


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.found = []
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        self.found.append((tag, dict(attrs)))


@pytest.fixture
def folders(tmp_path):
    """Three true pairs, a stranger, a pair that is no pair, and a pair of files that are no images."""
    mail, first, second = Mail(9, 5, PROFILES["one-of-a-kind"]), tmp_path / "first", tmp_path / "second"
    first.mkdir()
    second.mkdir()
    for number, name in enumerate(("a", "b", "c", HOSTILE)):
        (first / f"{name}.jpg").write_bytes(mail.first_pass(number).image)
    for number, name in ((0, "a"), (1, "b"), (2, "c"), (7, "stranger"), (0, HOSTILE)):
        (second / f"{name}.JPEG").write_bytes(mail.second_pass(number).image)
    for folder in (first, second):
        (folder / "junk.png").write_bytes(b"junk")
    return first, second


def test_two_folders_are_scored_and_their_misses_pictured(run, folders, tmp_path):
    run("evaluate", *folders, "--pair-by-name", "--report", tmp_path / "out" / "r.html")
    figures = json.loads((tmp_path / "out" / "r.json").read_text())
    result = figures["methods"]["fingerprint"]
    counts = {name: (r["count"], r["total"]) for name, r in result["overall"].items() if isinstance(r, dict)}
    assert counts == {"identified": (3, 5), "wrong": (1, 6), "strangers_matched": (0, 1)}
    assert [(miss["lookup"], miss["status"]) for miss in result["misses"]] == [(HOSTILE, "match"), ("junk", "rejected")]
    assert [refusal["name"] for refusal in figures["refused"]] == ["junk"]
    tags = Tags((tmp_path / "out" / "r.html").read_text()).found
    assert not {"script", "link", "a"} & {tag for tag, _ in tags}
    assert [attributes["src"][:11] for tag, attributes in tags if tag == "img"] == ["data:image/"] * 4


def test_simulated_mail_gives_the_papers_experiments(run, tmp_path):
    options = "--profile mailings --letters 60 --lookups 24 --strangers 5 --gallery 0"
    output = run("evaluate", *options.split(), "--report", tmp_path / "r.html").output
    figures = json.loads((tmp_path / "r.json").read_text())
    assert "Strangers matched" in output
    assert figures["methods"]["fingerprint"]["overall"]["lookups"] == 29
    assert figures["shortlists"][-1]["top"] == figures["methods"]["graph"]["overall"]["top"]
    assert len({(result["features"], result["knn"], result["incomplete"]) for result in figures["textures"]}) == 8
    assert (tmp_path / "r.html").read_text().count('class="chart"') == 6


def test_what_simulate_writes_is_evaluated_like_the_simulation_itself(run, tmp_path):
    options = ("--letters", 8, "--lookups", 8, "--seed", 2)
    run("simulate", tmp_path / "mail", *options)
    manifests = (tmp_path / "mail" / "first.jsonl", tmp_path / "mail" / "second.jsonl")
    overall = []
    for source in (manifests, options):
        run("evaluate", *source, "--method", "fingerprint", "--report", tmp_path / "r.html")
        overall.append(json.loads((tmp_path / "r.json").read_text())["methods"]["fingerprint"]["overall"])
    assert overall[0] == overall[1]


def test_a_spreadsheet_pairs_folders_whatever_way_it_names_the_files(tmp_path):
    first = {name: tmp_path / "one" / f"{name}.jpg" for name in ("007", "b", "c")}
    second = {name: tmp_path / "two" / f"{name}.tif" for name in ("x", "y", "z")}
    rows = ["Second;First;Condition;Category", "x.tif;007;wet;gas", "y;one\\b.jpg", "y;c.jpg", ";;;", "two/z.tif;"]
    (tmp_path / "pairs.csv").write_text("\r\n".join(rows), encoding="utf-8-sig")
    corpus = paired_by_manifest(first, second, tmp_path / "pairs.csv", NO_DPIS)
    assert [(each.name, each.truth) for each in corpus.second] == [("x", ("007",)), ("y", ("b", "c")), ("z", ())]
    assert (corpus.second[0].conditions, corpus.first[0].category) == (("wet",), "gas")


@pytest.mark.parametrize(
    ("text", "complaint"), [("second,first\na,nowhere", r"line 2: .*nowhere"), ("second,frist\na,a", "column `first`")]
)
def test_a_faulty_manifest_is_refused_with_its_cause(tmp_path, text, complaint):
    (tmp_path / "pairs.csv").write_text(text)
    with pytest.raises(UserError, match=complaint):
        paired_by_manifest({"a": tmp_path / "a.jpg"}, {"a": tmp_path / "a.jpg"}, tmp_path / "pairs.csv", NO_DPIS)


def test_inputs_that_would_make_every_lookup_a_stranger_are_refused(folders, tmp_path):
    with pytest.raises(UserError, match="no file name is in both"):
        paired_by_name(unpaired({"a": tmp_path}, {"b": tmp_path}, NO_DPIS))
    (tmp_path / "1.csv").write_text("file\nfirst/a.jpg")
    (tmp_path / "2.csv").write_text("file,truth\nsecond/a.JPEG,a")
    with pytest.raises(UserError, match="'a' is not a letter"):
        from_manifests(tmp_path / "1.csv", tmp_path / "2.csv", NO_DPIS)


def test_contradictory_options_and_names_are_refused(run, folders):
    with pytest.raises(UserError, match="simulated letters"):
        run("evaluate", *folders, "--strangers", 5)
    with pytest.raises(UserError, match="--review goes with two folders that are not paired"):
        run("evaluate", *folders, "--pair-by-name", "--review", 5)
    with pytest.raises(UserError, match="--second-dpi goes with two folders"):
        run("evaluate", "--second-dpi", 300)
    shutil.copy(folders[0] / "a.jpg", folders[0] / "a.png")
    with pytest.raises(UserError, match="same name"):
        run("evaluate", *folders)


def test_scores_count_twins_strangers_and_confidence():
    def outcome(truth, status, candidates, confidence=None):
        return Outcome(0, "id", "fingerprint", "bulk", ("plain",), tuple(truth), status, tuple(candidates), confidence)

    result = method_result(
        [
            outcome("a", "match", "a", 0.9995),
            outcome("b", "ambiguous", "cb"),
            outcome("de", "ambiguous", "ed"),
            outcome("de", "match", "d", 0.9995),
            outcome("", "match", "a", 0.95),
            outcome("", "no_match", "a"),
        ]
    )
    scores = result.overall
    assert [(r.count, r.total) for r in (scores.identified, scores.wrong, scores.twins_flagged)] == [
        (1, 2),
        (2, 6),
        (1, 2),
    ]
    assert [r.count for r in scores.top] == [1, 2, 2, 2, 2]
    assert [(band.low, band.right.count, band.right.total) for band in result.calibration] == [
        (0.9, 0, 1),
        (0.999, 1, 1),
    ]
    assert [threshold.wrong.count for threshold in result.thresholds] == [2, 1, 1, 1, 0]
    assert [miss.truth for miss in result.misses] == [("d", "e"), (), ("b",)]


@pytest.mark.parametrize("count", [0, 3, 20])
def test_intervals_are_exact(count):
    ours = rate([True] * count + [False] * (20 - count))
    assert (ours.low, ours.high) == pytest.approx(tuple(binomtest(count, 20).proportion_ci()))
    assert ours.upper_bound == pytest.approx(binomtest(count, 20, alternative="less").proportion_ci().high)


def test_a_bound_is_never_rounded_down():
    assert [bound(share) for share in (0.001497, 0.0000991, 0.521, 1.0)] == ["0.15%", "0.010%", "53%", "100%"]


def test_precision_and_recall():
    assert precision_and_recall([True, False, True, True], 6) == (0.75, 0.5)


def test_workers_give_their_results_in_order():
    assert list(in_parallel(str, 205, workers=2)) == list(map(str, range(205)))


def test_compare_tells_a_second_pass_from_a_neighbour_and_from_a_bad_file(run, tmp_path):
    cover = envelope("bulk", 2)
    for name, house, seed in (("first", 38, 0), ("again", 38, 1), ("neighbour", 17, 1)):
        letter = cover.addressed(["The Occupier", f"Mill Lane {house}", "12345 Harwick"])
        (tmp_path / name).write_bytes(photograph(letter, ["flipped"] * seed, seed).image)
    (tmp_path / "junk").write_bytes(b"junk")

    same = run("compare", tmp_path / "first", tmp_path / "again")
    assert (same.exit_code, same.output[:15]) == (0, "The same letter")
    other = run("compare", tmp_path / "first", tmp_path / "neighbour", "--json", "--picture", tmp_path / "why.png")
    assert other.exit_code == 1
    assert json.loads(other.output)["evidence"]["spots"]
    assert cv2.imread(tmp_path / "why.png").shape[1] > 2000
    bad = run("compare", tmp_path / "first", tmp_path / "junk")
    assert bad.exit_code == 2
    assert "junk" in bad.output
    assert run("compare", tmp_path / "first", tmp_path / "again", "--dpi", "nan").exit_code == 2
