"""Each figure shows what its legend says, on the side where it belongs."""

from xml.etree import ElementTree

import numpy as np
import polars as pl

import discordant
from contest import Contest, from_counts
from discordant.tasks.report.document import Figure, cut
from discordant.tasks.report.examples import side_by_side
from discordant.tasks.report.outline import subject
from discordant.tasks.report.result import document_of
from discordant.tasks.report.svg import Axis
from discordant.tasks.report.tradeoff import pareto_front

WAVE = np.sin(np.arange(400))


def charts(result):
    return {block.name: block for block in cut(document_of(result).blocks) if isinstance(block, Figure)}


def meaning(chart, colour):
    return dict(chart.legend)[colour]


def test_the_matrix_and_the_bars():
    drawn = charts(from_counts(700, 120, 60, 120).compare(baseline="old"))
    matrix, (bar,) = drawn["pair_matrix"], drawn["fixed_broken"].rows
    said = {pair: (meaning(matrix, cell.colour), cell.text) for pair, cell in matrix.cells.items()}
    assert said == {("new", "old"): ("row is ahead", "+6.0"), ("old", "new"): ("row is behind", "−6.0")}
    assert (bar.label, bar.fixed, bar.broken) == ("new", 120, 60)
    broken, fixed = ElementTree.fromstring(drawn["fixed_broken"].svg()).findall("{*}rect")[1:]
    assert float(broken.get("x")) < float(fixed.get("x")) and float(fixed.get("width")) == 2 * float(
        broken.get("width")
    )


def test_slices_and_the_gate_where_lower_is_better():
    part = np.where(np.arange(400) < 100, "rare", "usual")
    losses = {"new": 2 + np.where(part == "rare", 0.5, -0.5) + WAVE / 4, "old": 2 + np.roll(WAVE, 1) / 4}
    frames = {name: pl.DataFrame({"id": range(400), "loss": loss, "part": part}) for name, loss in losses.items()}
    settings = {"score_column": "loss", "lower_is_better": "loss", "baseline": "old", "margin": 0.1}
    result = discordant.compare(frames, gate_slice="part", resamples=99, **settings)
    slices, gate = charts(result)["slices"], charts(result)["gate"]
    assert {row.label: meaning(slices, row.colour) for row in slices.rows} == {
        "usual": "new is ahead",
        "rare": "new is behind",
    }
    assert "old has the worse loss overall, but the better in 1 of 2 slices" in result._repr_markdown_()
    assert {rule.label: rule.value for rule in gate.rules} == {"limit": 0.1, "no change": 0}
    assert [row.label for row in gate.rows if meaning(gate, row.colour) == "fail"] == ["new, part: rare"]
    assert "wholly left of the limit" in gate.subtitle


def test_the_mistakes_that_grew_are_told_from_those_that_shrank():
    truth = np.arange(300) % 3
    new, old = truth.copy(), truth.copy()
    new[:60:3], old[1:30:3] = 2, 0
    text = Contest(truth, {"new": new, "old": old}).compare(baseline="old")._repr_markdown_()
    assert "- More: 0 taken for 2 (20 against 0).\n- Fewer: 1 taken for 0 (0 against 10)." in text


def test_the_kappa_matrix_has_a_scale_in_its_cells_own_colours():
    matrix = charts(Contest.simulate({"a": 0.9, "b": 0.8, "c": 0.7}).compare())["kappa_matrix"]
    assert [step.text for step in matrix.scale] == ["0.00", "0.20", "0.40", "0.60", "0.80", "1.00"]
    for cell in [*matrix.cells.values(), *matrix.scale[1:]]:
        assert abs(cell.strength - float(cell.text)) < 0.006 and f">{cell.text}<" in matrix.svg()


def test_noise_in_a_slice_is_no_headline():
    contest = from_counts(700, 120, 60, 120)
    broken = np.flatnonzero(~contest.right("new") & contest.right("old"))
    contest.columns["part"] = np.where(np.isin(np.arange(1_000), [*range(50), *broken[:2]]), "small", "large")
    result = contest.compare(baseline="old", slice="part", metric="accuracy")
    assert result.tables["slices"].filter(slice="small")["winner"].to_list() == [None]
    section = result._repr_markdown_().split("### Slices: new against old\n\n")[1].split("\n#")[0]
    assert section.startswith("**new and old differ by more than noise in 1 of 2 slices.** new is ahead in large.")
    assert "| small" not in section


def test_a_pass_says_so_if_the_model_is_really_worse():
    said = "really worse, but within the limit"
    assert said in from_counts(7_000, 100, 200, 700).compare(baseline="old", margin=0.03, metric="accuracy").verdict
    assert said not in from_counts(7_000, 100, 105, 700).compare(baseline="old", margin=0.03, metric="accuracy").verdict


def test_the_rater_who_agrees_least_is_told_its_own_classes():
    truth = np.arange(400) % 4
    places = np.arange(400) // 4
    ratings = {f"rater{k}": np.where((truth == 0) & (places % 5 == k), 1, truth) for k in range(5)}
    ratings["odd"] = np.where((truth == 2) & (places < 40), 3, truth)
    frames = {name: pl.DataFrame({"id": range(400), "label": own}) for name, own in ratings.items()}
    verdict = discordant.agreement(frames, resamples=19).verdict
    assert "odd agrees least" in verdict and '"2" and "3" are confused most, in 66.7% of its disagreements' in verdict


def test_an_axis_of_shares_ends_at_100_per_cent():
    assert max(Axis.around([0.98, 0.98], 0, 100).ticks()) <= 1 and max(Axis.around([1, 1], 0, 100).ticks()) <= 1


def test_two_texts_are_whole_and_differ_only_in_what_is_marked():
    rng = np.random.default_rng(0)
    for _ in range(100):
        texts = ["".join(rng.choice(["a ", "bc ", "3.5 ", "\n", "*", " ", "模"], rng.integers(12))) for _ in range(2)]
        sides = side_by_side(*texts)
        assert sides == texts
        if any(marked for side in sides for _, marked in side.parts):
            first, second = ("".join(text for text, marked in side.parts if not marked).split() for side in sides)
            assert "".join(first) == "".join(second)
    assert side_by_side("It is 3.5 m.", "It is 3.7 m.")[0].parts == [("It is ", False), ("3.5 ", True), ("m.", False)]
    assert side_by_side("@ada", "@-ada")[0].parts == [("@ada", False)]


def test_a_title_names_the_data_but_no_person_and_no_query():
    cases = {
        ("/srv/mmlu/predictions/a.csv", "/srv/mmlu/labels.csv"): "mmlu: x",
        ("s3://bucket/runs/support.csv",): "support: x",
        ("/home/ada/a.csv", "/home/ada/b.csv"): "x",
        ("select * from db.answers",): "x",
        ("a", "b"): "x",
    }
    assert {inputs: subject(inputs, "x") for inputs in cases} == cases


def test_the_pareto_front_is_the_naive_one():
    rng = np.random.default_rng(0)
    for _ in range(50):
        gains = {str(place): tuple(rng.integers(5, size=2).tolist()) for place in range(8)}
        beaten = {a for a, x in gains.items() for y in gains.values() if y != x and y[0] >= x[0] and y[1] >= x[1]}
        assert set(pareto_front(gains)) == gains.keys() - beaten
