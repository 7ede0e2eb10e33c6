"""`history.md`: what the stored nights say together. It is made from the store alone, and can be made again."""

import io
import json
from collections.abc import Iterator, Sequence
from functools import partial

from discordant.configs.nightly import PREVIOUS
from discordant.configs.presenting import ReportOptions
from discordant.configs.words import capital, counted, joined, listed, sentences, share
from discordant.tasks.io.faults import reported
from discordant.tasks.io.output import CUMULATIVE_FILE, HISTORY_FILE, MARK, REPORT_FILE, STATUS_FILE
from discordant.tasks.report.decision import decision_paragraphs
from discordant.tasks.report.document import Block, Bullets, Document, Paragraph, Top, rows_to_build, section
from discordant.tasks.report.files import PAGE_FILE, SUMMARY_FILE, document_or_outcome, page_files
from discordant.tasks.report.history.pool import pool_blocks, pool_extent, run_opening
from discordant.tasks.report.history.tables import nights_table, over_time, test_set_changes, units_of, values_tables
from discordant.tasks.report.junit import JUNIT_FILE, junit_xml
from discordant.tasks.report.markdown import summary_markdown
from discordant.tasks.report.status import standing_of
from discordant.tasks.results.history import History, NightSummary, Regression, candidates_seen, pinned_night
from discordant.tasks.results.night import EARLY_LABELS

HISTORY_PAGE = "history.html"
OPTIONAL_FILES = (CUMULATIVE_FILE, SUMMARY_FILE, HISTORY_PAGE, JUNIT_FILE)  # which only some settings bring
MOST_REGRESSIONS = 20
NO_BASELINE_YET = "No night has been held against a baseline yet."


def history_files(history: History, asked: ReportOptions) -> dict[str, bytes]:
    """Return the content of each file that stands beside the nights."""
    verdict = history.pool.latest.verdict if history.pool else None
    document = document_or_outcome(partial(history_page, history, asked.top), verdict)
    rendered = page_files(document, asked, HISTORY_FILE, HISTORY_PAGE, [])
    markdown = rendered.pop(HISTORY_FILE)
    files = {name: content + f"<!-- {MARK} -->\n".encode() for name, content in rendered.items()}
    if history.pool:
        buffer = io.BytesIO()
        history.pool.table.write_parquet(buffer, metadata={"note": MARK})
        files[CUMULATIVE_FILE] = buffer.getvalue()
        files[SUMMARY_FILE] = f"{summary_markdown(document)}\n<!-- {MARK} -->\n".encode()
        if "junit" in asked.format:
            files[JUNIT_FILE] = junit_xml(history.settings.name, history.pool.latest) + f"<!-- {MARK} -->\n".encode()
    files[HISTORY_FILE] = markdown
    with reported(f"{STATUS_FILE} is out of date"):
        standing = standing_of(history, HISTORY_PAGE if HISTORY_PAGE in files else HISTORY_FILE)
        files[STATUS_FILE] = json.dumps(standing.as_dict() | {"note": MARK}, indent=2).encode() + b"\n"
    return files


def history_page(history: History, top: Top) -> Document:
    """Build the history: the latest decision, then the regressions and the nights."""
    nights, pool = history.nights, history.pool
    opening = [*_decision(history), *(_news(history) if nights else ()), Paragraph(_extent(history))]
    body = section("All nights together", pool_blocks(pool, top) if pool else [])
    body += section("Regressions", _all_regressions(history.regressions, nights, top))
    body += section("Over time", over_time(history, top) if nights else [])
    body += section("Nights", nights_table(history, top))
    if nights:
        body += section(f"{capital(nights[-1].metrics[0].title)} by night", values_tables(history, top))
    standing = standing_of(history, HISTORY_PAGE)
    return Document(
        f"{history.settings.name}: history",
        opening,
        list(_warnings(history)),
        body,
        outcome="fail" if standing.regressed else standing.outcome,
        nights={str(night.date): _report_path(night) for night in nights},
    )


def _report_path(night: NightSummary) -> str:
    """Return the way from the history to a night's report."""
    return f"{night.folder.partition('/')[2]}/{PAGE_FILE if night.has_page else REPORT_FILE}"


def _decision(history: History) -> Sequence[Block]:
    """Return the pool's, the run's or, unless a later night is waiting, damaged or lost, the latest night's."""
    if pool := history.pool:
        return [*decision_paragraphs(pool.latest), *pool_extent(pool, max(pool.decisions))]
    if history.run and (opening := run_opening(history.run)):
        return opening
    latest, others = history.nights[-1] if history.nights else None, [*history.pending, *history.damaged, *history.lost]
    if not (latest and latest.decision) or any(date > latest.date for date in others):
        return []
    return decision_paragraphs(latest.decision, f"That is the latest night, {latest.date}.")


def _warnings(history: History) -> Iterator[str]:
    told = [date for reason in history.pool.latest.reasons for date in reason.dates] if history.pool else []
    if damaged := [date for date in history.damaged if date not in told]:
        yield f"Damaged in the store, and left out: {listed(damaged)}. Run those nights again."
    if history.outdated:
        yield (
            f"The stored baselines of {listed(history.outdated)} have changed since, and those nights couldn't be "
            "judged again. A backfill brings them up to date, or says why it can't."
        )
    partial = [night.coverage for night in history.nights if night.coverage is not None and night.coverage < 1]
    if partial:
        yield (
            f"On {counted(len(partial), 'night')} only some samples have a label, at the least {share(min(partial))}. "
            + EARLY_LABELS
        )


def _news(history: History) -> Iterator[Block]:
    nights, found = history.nights, history.regressions
    ongoing = [regression for regression in found if not regression.ended and regression.model in nights[-1].models]
    yield from (_regression(regression, nights) for regression in ongoing[:3] or found[:1])
    if found or (history.pool and history.pool.latest.verdict != "pass"):
        return
    if not any(night.checks for night in nights):
        undirected = any({"higher", "lower"} & set(night.verdicts.values()) for night in nights)
        hint = "To find regressions, set higher_is_better or lower_is_better."
        yield Paragraph(hint, "Nothing says which way is better.") if undirected else Paragraph("", NO_BASELINE_YET)
        return
    failed = [night for night in nights if {"fail", "behind"} & set(night.verdicts.values())]
    unsure = 0 if history.pool else sum(night.verdict == "inconclusive" for night in nights)
    text = sentences(
        f"The gate was inconclusive on {counted(unsure, 'night')}." if unsure else "",
        f"A model looked worse than its baseline on {counted(len(failed), 'night')}, most recently {failed[-1].date}. "
        "Over many nights chance alone does that, so it takes more to show a regression."
        if failed
        else "",
    )
    worse = history.pool and any(check.high is not None and check.high < 0 for check in history.pool.latest.checks)
    yield Paragraph(text, f"No regression {'beyond the limit ' if worse else ''}has been shown.")


def _all_regressions(found: Sequence[Regression], nights: Sequence[NightSummary], top: Top) -> Iterator[Block]:
    most = rows_to_build(top, 0) or MOST_REGRESSIONS
    if len(found) > 1:
        yield Bullets([str(_regression(regression, nights)) for regression in found[:most]])
    if len(found) > most:
        yield Paragraph(f"These are the latest {most:,} of {len(found):,}.")


def _regression(found: Regression, nights: Sequence[NightSummary]) -> Paragraph:
    """Say when a regression began, how large it is, and whether it has ended."""
    model, began, check = found.model, found.began, found.check
    metric = next(metric for metric in began.metrics if metric.name == check.metric)
    units, interval = units_of(metric, nights), (check.low, check.high)
    margin = "" if check.margin is None else f"; the limit is {units.amount(check.margin)}"
    where = f" where {check.slice_by} is {check.slice}" if check.slice_by else ""
    parts = [
        f"That night its {metric.title}{where} differed from that of {check.baseline} by "
        f"{units.gap(check.difference, *interval)}{units.unit} (interval {units.gap_range(*interval)}{margin})."
    ]
    lead = f"{model} regressed on {began.date}."
    if began.baseline == PREVIOUS:
        parts.append("Later nights are held against their own previous run, so a pass doesn't show a recovery.")
        return Paragraph(sentences(*parts), lead)

    if found.nights > 1:
        mean = units.gap(found.mean_difference, *interval) + units.unit
        parts.append(f"Over its {found.nights:,} nights up to {found.last}, the mean difference was {mean}.")
    if good := found.before or pinned_night(found, nights):
        before, after = good.point(metric.name, model), began.point(metric.name, model)
        step = ""
        if before and after and not check.slice_by and good.test_set == began.test_set:
            step = f", from which it went from {units.value(before.estimate)} to {units.value(after.estimate)}"
        parts.append(f"Its last good night was {good.date}{step}.")
    else:
        lead = f"{model} has been worse than its baseline since {began.date}, with no fall to be seen."
    if found.doubt:
        parts.append(f"It may have begun on any night from {found.doubt[0]} to {found.doubt[1]}.")
    if found.found > began.date:
        parts.append(f"The evidence sufficed on {found.found}.")
    if found.ended:
        parts.append(f"It was clear again on {found.ended}.")
    elif found.nights > 1:
        parts.append("No recovery has been shown.")
    return Paragraph(sentences(*parts), lead)


def _extent(history: History) -> str:
    """Return what the store holds, and what kind of evidence that is."""
    nights, settings = history.nights, history.settings
    waiting = [str(date) for date, pending in sorted(history.pending.items()) if not pending.final]
    parts = ["The store has no night yet."]
    if nights:
        parts = [f"The store has {counted(len(nights), 'night')}, from {nights[0].date} to {nights[-1].date}."]
    if waiting:
        parts.append(f"Waiting for labels: {joined(waiting, most=4, noun='later nights')}.")
    if history.forgotten:
        parts.append(f"Removed with forget: {listed(history.forgotten, most=4)}.")
    if dropped := sum(not night.outcomes for night in nights):
        parts.append(f"keep_days has dropped the samples of {counted(dropped, 'night')}.")
    if not nights:
        return sentences(*parts)

    latest, changes = nights[-1], test_set_changes(nights)
    if history.pool:
        starts = history.pool.starts
        for start in sorted(filter(None, set(starts.values()) or {settings.since})):
            models = [model for model in starts if starts[model] == start]
            whose = f" of {joined(models)}" if len(models) < len(starts) else ""
            parts.append(f"The pool{whose} starts on {start}.")
    else:
        if latest.verdict and not _decision(history):
            parts.append(f"The verdict of {latest.date} is: {latest.verdict}.")
        if changes is None:
            parts.append("The test set changes on most nights. If their samples are new, accumulate pools them.")
        else:
            seen, on = candidates_seen(nights, latest.test_set)
            if changes:
                parts.append(f"The test set changed on {changes[-1]}.")
            parts.append(f"This test set has seen {counted(seen, 'different candidate')} on {counted(on, 'night')}.")
            if seen > 1:
                parts.append(
                    "Its nights are not fresh evidence, and the best of many candidates looks better on it than it is."
                )
    return sentences(*parts)
