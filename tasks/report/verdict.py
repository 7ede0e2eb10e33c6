"""The report's opening: the answer, in plain words."""

from discordant.configs.errors import counted
from discordant.tasks.report.document import Block, Grid, Paragraph
from discordant.tasks.report.phrases import about, joined, level
from discordant.tasks.report.view import MetricView, Row, View, swapped

GATE_ROWS = 8
SEVERITY = {"fail": 0, "inconclusive": 1, "pass": 2}


def opening(view: View) -> list[Block]:
    if view.run.get("gate"):
        return [*_gate(view), Paragraph(basis(view))]
    lead, rest = standing(view)
    return [Paragraph(f"{rest} {basis(view)}", lead)]


def standing(view: View) -> tuple[str, str]:
    """The verdict's bold start, and the rest of it."""
    metric, leader = view.first, view.first.standings[0]
    if leader["estimate"] is None:
        return f"No model has a value for {metric.title}", ": it is undefined on this test set."
    if len(view.models) == 1:
        interval = metric.units.value_range(leader["ci_low"], leader["ci_high"])
        return f"{leader['model']} has {_score(metric, leader)}", f" ({view.interval} {interval})."
    lead, rest = _against_baseline(view) if view.baselines else _among_all(view)
    return lead, rest + other_metrics(view)


def _score(metric: MetricView, row: Row) -> str:
    value = metric.units.value(row["estimate"])
    return f"{value} {metric.title}" if metric.units.percent and metric.sign > 0 else f"{metric.title} {value}"


def _size(view: View, row: Row) -> str:
    metric = view.first
    return f"{metric.gap(row)}{metric.units.unit}, {view.interval} {metric.gap_range(row)}"


def importance(metric: MetricView, row: Row) -> str:
    """What a margin says about a significant gap."""
    margin = metric.facts["margin"]
    if margin is None or not row["significant"] or row["exceeds_margin"]:
        return ""
    if row["exceeds_margin"] is False:
        return ", but by less than matters"
    return f", but {'probably' if abs(row['difference']) < margin else 'perhaps'} by less than matters"


def _among_all(view: View) -> tuple[str, str]:
    metric, (leader, *others) = view.first, view.models
    rows = {model: swapped(row) for model, row in metric.against(leader).items()}
    close = [model for model in others if rows[model]["winner"] != leader]
    score, beaten = _score(metric, metric.standings[0]), len(others) - len(close)
    if not close:
        caveat = importance(metric, rows[others[0]])
        margin = f" The margin is {metric.units.amount(metric.facts['margin'])}." if caveat else ""
        rest = f" It is also ahead of the other {counted(beaten - 1, 'model')}." if beaten > 2 else ""
        rest = f" It is also ahead of {others[1]}." if beaten == 2 else rest
        return (
            f"{leader} leads with {score}, and is ahead of {others[0]}{caveat}",
            f" ({_size(view, rows[others[0]])}).{margin}{rest}",
        )

    tied = [row["model"] for row in metric.standings if row["rank"] == 1]
    untied = [model for model in close if model not in tied]
    if len(tied) > 1:
        lead = f"{joined(tied)} share the lead with {score}" + (
            f", and can't be told apart from {joined(untied, word='or')}" if untied else ""
        )
    else:
        lead = f"{leader} leads with {score}, but can't be told apart from {joined(close, word='or')}"
    named = f"{leader} against {close[0]}: " if len(close) > 1 or len(tied) > 1 else ""
    subject = leader if len(tied) > 1 else "It"
    rest = f" {subject} is ahead of the other {beaten:,} models." if beaten > 1 else ""
    rest = f" {subject} is ahead of {next(model for model in others if model not in close)}." if beaten == 1 else rest
    return lead, f" ({named}{_size(view, rows[close[0]])}).{rest}"


def _against_baseline(view: View) -> tuple[str, str]:
    metric, rows = view.first, view.focus_pairs
    scores = {row["model"]: metric.units.value(row["estimate"]) for row in metric.standings}
    if len(rows) == 1:
        model, baseline, winner = rows[0]["model_a"], rows[0]["model_b"], rows[0]["winner"]
        relation = "can't be told apart from" if winner is None else "is ahead of" if winner == model else "is behind"
        lead = f"{model} {relation} the baseline {baseline} on {metric.title}{importance(metric, rows[0])}"
        return lead, f": {scores[model]} against {scores[baseline]} ({_size(view, rows[0])})."

    ahead = [row["model_a"] for row in rows if row["winner"] == row["model_a"]]
    behind = [row["model_a"] for row in rows if row["winner"] == row["model_b"]]
    unclear = [row["model_a"] for row in rows if row["winner"] is None]
    target = f"the baseline {view.reference}" if view.reference in scores else "the baseline"
    lead = f"{joined(ahead) or 'No model'} {'are' if len(ahead) > 1 else 'is'} ahead of {target} on {metric.title}"
    best = min(rows, key=lambda row: view.models.index(row["model_a"]))
    rest = (
        f". The best candidate, {best['model_a']}, has {scores[best['model_a']]} against {scores[best['model_b']]} "
        f"({_size(view, best)})."
    )
    rest += f" {joined(unclear)} can't be told apart from the baseline." if unclear else ""
    rest += f" {joined(behind)} {'are' if len(behind) > 1 else 'is'} behind the baseline." if behind else ""
    return lead, rest


def other_metrics(view: View) -> str:
    """Says so where another metric tells the opposite story."""
    leader, sentences = view.models[0], []
    for metric in view.metrics[1:]:
        rows = metric.against(leader)
        better = [row["model"] for row in metric.standings if rows.get(row["model"], {}).get("winner") == row["model"]]
        if better:
            sentences.append(f" On {metric.title}, though, {leader} is behind {joined(better)}.")
    return "".join(sentences[:2])


def basis(view: View) -> str:
    """What the verdict rests on."""
    data, settings = view.data, view.settings
    text = counted(data["samples"], "sample")
    if clusters := data["clusters"]:
        text += f" in {counted(clusters['count'], 'cluster')}"
    lacking = any(model["missing"] for model in data["models"].values())
    if data["aligned_by"] == "position":
        text += ", paired by position, which nothing can check"
    else:
        text += f", {'' if lacking else 'all '}matched by id"
    if data["dropped"]:
        text += f"; {data['dropped']:,} more were dropped"
    elif lacking:
        text += "; missing ones count as wrong"
    if data["tasks"]:
        text += f". Each of the {data['tasks']:,} values of {settings['average_over']} weighs the same"
    runs = [model["runs"] for model in data["models"].values()]
    if max(runs) > 1:
        text += ". This covers the noise of the test set and that between runs" + (
            ", for the models that have several" if min(runs) == 1 else ""
        )
    return text + "."


def _gate(view: View) -> list[Block]:
    gate, checks = view.run["gate"], view.tables["gate"].to_dicts()
    by_verdict = {
        verdict: [model for model in view.models if gate["candidates"].get(model) == verdict] for verdict in SEVERITY
    }
    failed, unsure, passed = by_verdict.values()
    against = view.reference
    sentences = [
        f"{joined(failed)} {'are' if len(failed) > 1 else 'is'} worse than {against} by more than the margin."
        if failed
        else "",
        f"For {joined(unsure)}, a loss against {against} of more than the margin is neither shown nor ruled out."
        if unsure
        else "",
        f"For {joined(passed)}, a loss against {against} of more than the margin is ruled out." if passed else "",
    ]
    if gate["verdict"] == "inconclusive" and view.settings["on_inconclusive"]:
        sentences.append(f"By the settings, that counts as a {view.settings['on_inconclusive']}.")
    checks.sort(key=lambda row: (SEVERITY[row["verdict"]], row["slice"] is not None, view.models.index(row["model"])))
    header = [
        "Candidate",
        "Metric",
        ">Difference",
        f">{level(checks[0]['confidence_level'])} interval",
        ">Margin",
        "Verdict",
    ]
    blocks: list[Block] = [
        Paragraph(" " + " ".join(filter(None, sentences)), f"Gate: {gate['verdict']}."),
        Grid(header, [_gate_row(view, row) for row in checks[:GATE_ROWS]]),
    ]
    if len(checks) > GATE_ROWS:
        blocks.append(
            Paragraph(f"These are the {GATE_ROWS} most severe of {len(checks):,} checks; gate.parquet has all.")
        )
    return blocks


def _gate_row(view: View, row: Row) -> list[str]:
    metric = view.metric(row["metric"])
    where = f" where {row['slice_by']} is {row['slice']}" if row["slice_by"] else ""
    note = row["note"]
    if row["verdict"] == "inconclusive":
        needed = row["samples_needed"]
        hopeless = needed is None or needed > 1000 * row["n"]
        note = (
            "more samples alone are unlikely to settle it"
            if hopeless
            else f"about {about(needed)} samples would settle it"
        )
    return [
        row["model"],
        metric.title + (" (lower is better)" if metric.sign < 0 else "") + where,
        metric.gap(row) + metric.units.unit,
        metric.gap_range(row),
        metric.units.amount(row["margin"]),
        row["verdict"] + (f": {note}" if note else ""),
    ]
