"""One replicate of a setting of the calibration study, through the public API or the command."""

import contextlib
import io
import json
import tempfile
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl

import discordant
from discordant.cli import main
from discordant.flows import compare as pipeline
from discordant.stats.caching import cached_property
from discordant.stats.gate import Check, Measurements, gate
from worlds import World, names

RESAMPLES = 399
STUDY_S_OWN = ("--seed", "No adjustment was made")  # words of the warnings that its shortcuts bring

# The metric, the rate, its value in this replicate, and whether the report warned.
Outcome = tuple[str, str, float, bool]


def warned(warnings: list[str]) -> bool:
    return any(not any(words in text for words in STUDY_S_OWN) for text in warnings)


def warned_of(result: discordant.Comparison, metric: str) -> bool:
    """A warning that names only other metrics is no excuse."""
    titles = {each["name"]: each["title"] for each in result.run["metrics"]}
    general = [text for text in result.warnings if not any(title in text for title in titles.values())]
    return warned([*general, *(text for text in result.warnings if titles[metric] in text)])


def holds(row: dict, value: float, limits: str = "ci") -> bool:
    low, high = row[f"{limits}_low"], row[f"{limits}_high"]
    return low is not None and low <= value <= high


def each_alone(asked: mock.Mock, slices: bool) -> list[Check]:
    """Put each candidate's measurements to the gate by themselves, as if it were the only one, with one check."""
    measurements, options = asked.call_args.args
    own = [each for each in measurements.checks if bool(each.criterion.slice) == slices]
    return [gate(Measurements([each]), options).checks[0] for each in own]


class Comparing:
    """Equal models, and a ladder whose last model is worse than its first by exactly the gate's margin."""

    def __init__(self, world: World) -> None:
        self.world, self.name, self.cost = world, world.name, world.cost

    @cached_property
    def ladder(self) -> np.ndarray:
        """Best first. With two models a twin of the best joins them, so that one run serves for both questions."""
        world = self.world
        if world.models == 2:
            return np.array([world.best, world.twin or world.best, world.worst])
        return np.linspace(world.best, world.worst, world.models)

    @cached_property
    def truths(self) -> dict[str, dict[str, float]]:
        models = dict(zip(names(len(self.ladder)), self.ladder, strict=True))
        return {
            metric: {name: self.world.true_value(metric, model) for name, model in models.items()}
            for metric in self.world.metrics
        }

    def simulate(self, rng: np.random.Generator) -> list[Outcome]:
        world, (best, second, *_, worst) = self.world, names(len(self.ladder))
        asks = {"baseline": best, "margin": {name: abs(true[best] - true[worst]) for name, true in self.truths.items()}}
        if world.slices:
            asks["gate_slice"] = "slice=part-0"
        if world.models == 2:  # unadjusted, each of the two pairs gets the verdict that it would get alone
            asks |= {"pairs": "baseline", "adjust": "none"}
        with mock.patch.object(pipeline, "gate", wraps=gate) as asked:
            result = self._compare(self.ladder, rng, **asks)
        passes = [check for check in each_alone(asked, bool(world.slices)) if check.verdict == "pass"]
        equal = result if world.models == 2 else self._compare(np.array([world.best] * world.models), rng)
        outcomes = []
        for metric, true in self.truths.items():
            board, pairs = (self._rows(result, table, metric) for table in ("leaderboard", "pairs"))
            gaps = [true[row["model_a"]] - true[row["model_b"]] for row in pairs]
            passed = {check.criterion.model for check in passes if check.criterion.metric == metric}
            rates = {
                "Model's interval": np.mean([holds(row, true[row["model"]]) for row in board]),
                "Pair's interval": np.mean(list(map(holds, pairs, gaps))),
                "Wrong passes": worst in passed,
                "Finds the gap": any(row["winner"] == best for row in pairs if row["model_a"] == worst),
                "Passes an equal": second in passed,
            }
            equals = self._rows(equal, "pairs", metric)
            if world.models == 2:
                equals = [row for row in equals if row["model_a"] == second]
            else:
                del rates["Passes an equal"]
                rates["All pairs at once"] = all(map(holds, pairs, gaps, ["simultaneous"] * len(gaps)))
            if world.models > 2 and not world.slices:
                rank = {name: place for place, name in enumerate(true, 1)}
                rates["Rank ranges"] = all(holds(row, rank[row["model"]], "rank") for row in board)
                # Among equal models it is hardest: the first is as much the best as any.
                rates["Keeps the best"] = equal.leaderboard.filter(metric=metric, model=best)["could_be_best"].item()
            outcomes += [(metric, rate, float(value), warned_of(result, metric)) for rate, value in rates.items()]
            won = any(row["significant"] for row in equals)
            outcomes.append((metric, "False wins", won, warned_of(equal, metric)))
        return outcomes

    def _compare(self, models: np.ndarray, rng: np.random.Generator, **settings) -> discordant.Comparison:
        settings |= {"resamples": RESAMPLES, "seed": rng.integers(2**31).item()} | self.world.all_settings()
        return discordant.compare(*self.world.draw(models, rng), explain=False, workers=1, **settings)

    def _rows(self, result: discordant.Comparison, table: str, metric: str) -> list[dict]:
        if not self.world.slices:
            return [row for row in result.tables[table].to_dicts() if row["metric"] == metric]
        rows = result.tables[{"leaderboard": "slice_metrics", "pairs": "slices"}.get(table, table)].to_dicts()
        every = self.world.models > 2
        return [row for row in rows if row["metric"] == metric and row["slice"] and (every or row["slice"] == "part-0")]


@dataclass(frozen=True)
class Rating:
    """Five raters of two classes, and a candidate: first one as good as they are, then one that errs twice as often."""

    name: str
    items: int
    positives: float
    accuracy: float = 0.9
    cost: int = 1

    def simulate(self, rng: np.random.Generator) -> list[Outcome]:
        equal, worse = (self._measure(accuracy, rng) for accuracy in (self.accuracy, 2 * self.accuracy - 1))
        right, wrong = self.accuracy, 1 - self.accuracy
        said = self.positives * right + (1 - self.positives) * wrong
        kappa = 1 - right * wrong / (said * (1 - said))
        rows, verdict = equal.coefficients.rows_by_key("coefficient", named=True), equal.run["summary"]["candidate"]
        rates = {
            "False wins": verdict in ("better", "worse"),
            "Falsely better": verdict == "better",
            "Kappa's interval": holds(rows["fleiss_kappa"][0], kappa),
            "Finds the gap": worse.run["summary"]["candidate"] == "worse",
        }
        return [("kappa", rate, float(value), warned(equal.warnings)) for rate, value in rates.items()]

    def _measure(self, candidate: float, rng: np.random.Generator) -> discordant.Agreement:
        truth = rng.random(self.items) < self.positives
        accuracies = dict.fromkeys("abcde", self.accuracy) | {"judge": candidate}
        ratings = {name: np.where(truth ^ (rng.random(self.items) > own), "y", "n") for name, own in accuracies.items()}
        seed = rng.integers(2**31).item()
        return discordant.agreement(ratings, candidate="judge", resamples=RESAMPLES, seed=seed, workers=1)


@dataclass(frozen=True)
class Scoring:
    """`discordant scores`: first on equal models, then with the first model better by `gap`."""

    name: str
    design: str
    gap: float
    models: int = 2
    flags: tuple[str, ...] = ()
    cost: int = 1

    def simulate(self, rng: np.random.Generator) -> list[Outcome]:
        (equal, warnings), (unequal, _) = self._run(0, rng), self._run(self.gap, rng)
        found = unequal.filter(model_a=names(2)[0], model_b=names(2)[1])["winner"].item() == names(1)[0]
        rates = {"False wins": equal["significant"].any(), "Finds the gap": found}
        return [("score", rate, float(value), warned(warnings)) for rate, value in rates.items()]

    def _run(self, gap: float, rng: np.random.Generator) -> tuple[pl.DataFrame, list[str]]:
        lead = gap * (np.arange(self.models) == 0)
        table = self._data_sets(lead, rng) if self.design == "datasets" else self._folds(lead, rng)
        with tempfile.TemporaryDirectory() as name, contextlib.redirect_stdout(io.StringIO()):
            folder = Path(name)
            table.write_csv(folder / "scores.csv")
            arguments = ["scores", folder / "scores.csv", "--design", self.design, "--out", folder / "out", *self.flags]
            arguments += [word for model in names(self.models) for word in ("--models", model)]
            with contextlib.redirect_stderr(io.StringIO()):
                main(list(map(str, arguments)))
            record = json.loads((folder / "out" / "run.json").read_text(encoding="utf-8"))
            return pl.read_parquet(folder / "out" / "pairs.parquet"), record["warnings"]

    def _data_sets(self, lead: np.ndarray, rng: np.random.Generator) -> pl.DataFrame:
        scores = rng.uniform(0.6, 0.9, 25) + lead[:, None] + rng.normal(0, 0.02, (self.models, 25))
        columns = dict(zip(names(self.models), scores.round(3), strict=True))
        return pl.DataFrame({"dataset": [f"set-{number}" for number in range(25)], **columns})

    def _folds(self, lead: np.ndarray, rng: np.random.Generator) -> pl.DataFrame:
        """Each model learns the two classes' means of five features of its own, on 300 samples."""
        sign, rows = rng.choice([-1, 1], 300), []
        features = rng.normal(size=(self.models, 300, 5)) + (0.3 + lead)[:, None, None] * sign[:, None]
        folds = 2 if self.design == "5x2cv" else 10
        for repeat in range(5):
            fold_of = rng.permutation(300) % folds
            for fold in range(folds):
                test = fold_of == fold
                direction = np.einsum("mnf,n->mf", features[:, ~test], sign[~test])
                right = np.einsum("mnf,mf->mn", features[:, test], direction) * sign[test] > 0
                rows.append((repeat, fold, *right.mean(axis=1)))
        return pl.DataFrame(rows, ["repeat", "fold", *names(self.models)], orient="row")
