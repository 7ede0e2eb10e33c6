// Sorts, filters and looks up what the page already holds. It tests nothing, and sets text only as text.
"use strict";

const byId = (id) => document.getElementById(id);

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

const styled = (className, tag, ...children) => Object.assign(element(tag, ...children), { className });

// Tables

const FOLD = 25; // rows, as in page.css

const rowsAsWritten = new Map();

function sortKey(cell) {
  if (!cell.classList.contains("n")) return cell.textContent;
  const number = parseFloat(cell.textContent.replace("−", "-").replace(/[,<>]/g, "").replace("∞", "Infinity"));
  if (Number.isNaN(number)) return cell.textContent === "no different" ? 0 : null;
  return cell.textContent.endsWith("worse") ? -number : number;
}

const collator = new Intl.Collator("en", { numeric: true });

// A column of null restores the report's own order. Gaps go last either way.
function sortTable(table, column, descending) {
  const rows = rowsAsWritten.get(table).map((row) => ({ row, key: column === null ? null : sortKey(row.cells[column]) }));
  rows.sort((a, b) => {
    if (a.key === null || b.key === null) return (a.key === null) - (b.key === null);
    const order = typeof a.key === "number" ? a.key - b.key : collator.compare(a.key, b.key);
    return descending ? -order : order;
  });
  const body = table.tBodies[0];
  if (rows.some(({ row }, place) => row !== body.rows[place])) body.append(...rows.map(({ row }) => row));
  for (const header of table.tHead.rows[0].cells) {
    header.ariaSort = header.cellIndex === column ? (descending ? "descending" : "ascending") : null;
  }
}

// A first click puts the best first or, where no figure is best, goes the way in which the column already runs.
function runsDown(table, column) {
  const sign = Number(table.tHead.rows[0].cells[column].dataset.sign);
  if (sign) return sign > 0;
  const keys = rowsAsWritten.get(table).map((row) => sortKey(row.cells[column])).filter((key) => typeof key === "number");
  return keys[0] > keys.at(-1);
}

function makeSortable(table, sort) {
  rowsAsWritten.set(table, [...table.tBodies[0].rows]);
  const count = table.tBodies[0].rows.length;
  if (count < 2) return;
  if (count > FOLD) {
    const more = styled("more", "button", `Show all ${count} rows`);
    table.classList.add("folded");
    table.parentElement.after(more);
    more.addEventListener("click", () => {
      table.classList.remove("folded");
      more.remove();
    });
  }
  for (const header of table.tHead.rows[0].cells) {
    const button = element("button", ...header.childNodes);
    button.addEventListener("click", () => {
      const column = header.cellIndex;
      sort(column, header.ariaSort ? header.ariaSort === "ascending" : runsDown(table, column));
    });
    header.append(button);
  }
}

// Pairs, as page_data.py packs them

async function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  const packed = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  for (const column of Object.values(packed.steps)) {
    for (let row = 1; row < column.length; row++) column[row] += column[row - 1];
  }
  return packed;
}

function findPair({ steps, pvalues, outcomes, written }, models, a, b) {
  const row = steps.key.indexOf(Math.min(a, b) * models + Math.max(a, b));
  if (row < 0) return null;
  const at = (name) => steps[name][row];
  const turned = a > b;
  const digits = { minimumFractionDigits: at("decimals"), maximumFractionDigits: at("decimals") };
  const write = (value) => {
    const number = (turned ? -value : value) / 10 ** at("decimals");
    return number.toLocaleString("en-US", { ...digits, signDisplay: "exceptZero" }).replace("-", "−");
  };
  const interval = (kind) => {
    const limits = [at("difference") - at(`${kind}_below`), at("difference") + at(`${kind}_above`)].map(write);
    return at(`has_${kind}`) ? (turned ? limits.reverse() : limits).join(" to ") : null;
  };
  const only = [at("right_a") - at("both_right"), at("right_b") - at("both_right")];
  const [onlyA, onlyB] = turned ? only.reverse() : only;
  const texts = written[at("key")]?.[turned ? 1 : 0];
  return {
    difference: at("has_difference") ? write(at("difference")) : (texts?.difference ?? null),
    interval: texts?.ci ?? interval("ci"),
    simultaneous: texts?.simultaneous ?? interval("simultaneous"),
    pvalue: pvalues[at("pvalue")],
    outcome: outcomes[at("outcome")][turned ? 1 : 0],
    counts: at("counted") ? [[at("both_right"), onlyA], [onlyB, at("counted") - at("both_right") - onlyA - onlyB]] : null,
  };
}

function countsTable(counts, a, b) {
  const cell = (tag, text, properties) => Object.assign(element(tag, text), properties);
  const answers = ["right", "wrong"];
  const columns = answers.map((answer) => cell("th", `${b} ${answer}`, { scope: "col", className: "n" }));
  const rows = counts.map((row, place) => {
    const numbers = row.map((count) => cell("td", count.toLocaleString("en-US"), { className: "n" }));
    return element("tr", cell("th", `${a} ${answers[place]}`, { scope: "row" }), ...numbers);
  });
  const head = element("tr", cell("th", "Samples", { scope: "col" }), ...columns);
  return element("table", element("thead", head), element("tbody", ...rows));
}

// Two models on each slice, where the run tested only other pairs there. The gaps are plain subtractions.
function untestedSlices({ slices, models, sign, unit }, a, b) {
  const [ofA, ofB] = [a, b].map((model) => slices.figures[models.indexOf(model)]);
  const digits = { minimumFractionDigits: slices.decimals, maximumFractionDigits: slices.decimals };
  const write = (value, signDisplay) => value.toLocaleString("en-US", { ...digits, signDisplay }).replace("-", "−");
  const rows = slices.sizes
    .map(([name, size], place) => ({ name, size, first: ofA[place], second: ofB[place] }))
    .filter(({ first, second }) => first !== null && second !== null)
    .sort((x, y) => sign * (y.first - y.second - x.first + x.second))
    .map(({ name, size, first, second }) => {
      const figures = [first, second].map((value) => write(value) + (unit ? "%" : ""));
      const numbers = [write(first - second, "exceptZero"), size.toLocaleString("en-US"), ...figures];
      return element("tr", element("td", name), ...numbers.map((text) => styled("n", "td", text)));
    });
  const titles = [`Difference${unit}`, "Samples", a, b].map((title) => styled("n", "th", title));
  const head = element("thead", element("tr", element("th", "Slice"), ...titles));
  return [styled("scroll", "div", element("table", head, element("tbody", ...rows))), styled("note", "p", slices.leftOut)];
}

function listContents() {
  const headings = [...document.querySelectorAll("h2, h3")].filter((heading) => !heading.closest("[hidden]"));
  const buttons = headings.map((heading) => {
    const button = element("button", heading.textContent.split(/[,:]/)[0]);
    button.addEventListener("click", () => heading.scrollIntoView());
    return button;
  });
  byId("contents").replaceChildren(...(buttons.length > 2 ? buttons : []));
}

// A stored night never changes, and on S3 its folder has a random name. So only the history knows where each one is,
// and a night asks it for its neighbours.
function linkNights() {
  const folder = decodeURIComponent(location.pathname).match(/\/date=[\d-]{10}\/([0-9a-f]{32}\/)?report\.html$/);
  if (byId("nights") && folder) {
    byId("nights").hidden = false;
    if (folder[1]) for (const link of byId("nights").children) link.setAttribute("href", `../${link.getAttribute("href")}`);
  }
  const nights = new Map(Object.entries(JSON.parse(document.querySelector("main").dataset.nights)));
  if (!nights.size) return;
  const [asked, dates] = [new URLSearchParams(location.hash.slice(1)), [...nights.keys()].sort()];
  const [before, after] = [asked.get("before"), asked.get("after")];
  const next = before ? dates.findLast((date) => date < before) : after && dates.find((date) => date > after);
  if (next) return location.replace(nights.get(next));
  if (before || after) {
    document.querySelector("h1").after(element("p", `No night is stored ${before ? "before" : "after"} ${before || after}.`));
  }
  for (const node of document.querySelectorAll("p, p > strong, li, td")) {
    for (const text of [...node.childNodes].filter((child) => child instanceof Text)) {
      const parts = text.data.split(/(\d{4}-\d\d-\d\d)/);
      const linked = (part) => (nights.has(part) ? Object.assign(element("a", part), { href: nights.get(part) }) : part);
      if (parts.length > 1) text.replaceWith(...parts.map(linked));
    }
  }
}

// The leaderboards. Their state is in the address, so that a link leads to the same view.

function explore(explorer) {
  const sections = [...document.querySelectorAll("[data-choice]")].map((node) => ({ ...JSON.parse(node.dataset.choice), node }));
  const boards = [...explorer.querySelectorAll(".board")].map((node) => ({
    ...JSON.parse(node.dataset.board),
    node,
    table: node.querySelector("table"),
  }));
  let state = new URLSearchParams(location.hash.slice(1));

  function change(values) {
    for (const [name, value] of Object.entries(values)) value ? state.set(name, value) : state.delete(name);
    history.replaceState(null, "", `#${state}`);
    show();
  }

  // Offers [value, label] choices, and returns the one that the state names, or else the fallback.
  function offer(name, choices, fallback = choices[0][0]) {
    const select = byId(name);
    const listed = JSON.stringify(choices);
    if (select.listed !== listed) select.replaceChildren(...choices.map(([value, label]) => new Option(label, value)));
    select.listed = listed;
    select.value = choices.some(([value]) => value === state.get(name)) ? state.get(name) : fallback;
    select.parentElement.hidden = choices.length < 2;
    return select.value;
  }

  function show() {
    const benchmark = offer("benchmark", [...new Map(boards.map((each) => [each.benchmark, each.benchmark || "Overall"]))]);
    const own = boards.filter((each) => each.benchmark === benchmark);
    const metric = offer("metric", own.map((each) => [each.metric, each.title]));
    const board = own.find((each) => each.metric === metric);
    for (const each of boards) each.node.hidden = each !== board;

    const column = [...board.table.tHead.rows[0].cells].findIndex((cell) => cell.textContent === state.get("sort"));
    sortTable(board.table, column < 0 ? null : column, state.has("descending"));
    filter(board);
    const choices = board.models.map((model) => [model, model]);
    const [a, b] = [offer("a", choices, board.pair[0]), offer("b", choices, board.pair.at(-1))];
    byId("link").href = `#${new URLSearchParams({ ...Object.fromEntries(state), metric, a, b })}`;
    byId("copied").textContent = "";
    byId("scope").textContent = board.scope;
    byId("duel").hidden = board.models.length < 2;
    follow(board, a, b);
    listContents();
    return showPair(board, a, b);
  }

  // Shows the sections of this choice, and says what the run has only for other choices.
  function follow(board, a, b) {
    const isPair = ({ pair }) => a !== b && pair.includes(a) && pair.includes(b);
    for (const each of sections) {
      const fits = each.benchmark === board.benchmark && (each.metric ?? board.metric) === board.metric;
      each.node.hidden = !fits || (each.pair !== null && !isPair(each));
    }
    const ofPairs = sections.filter((each) => each.pair);
    const said = [];
    if (board.benchmark && ofPairs.length) {
      said.push(styled("note", "p", "For slices, samples and the other sections that span all benchmarks, choose Overall."));
    } else if (a !== b && ofPairs.length && !ofPairs.some(isPair)) {
      const again = `run the comparison again with only these two models, and ${b} as the --baseline`;
      if (board.slices) {
        said.push(element("h3", `Slices: ${a} against ${b}`), styled("scope", "p", board.scope));
        said.push(element("p", `These gaps come without a test, and any may be noise. For tests and examples, ${again}.`));
        said.push(...untestedSlices(board, a, b));
      } else {
        said.push(styled("note", "p", `This page has no further details of this pair. For those, ${again}.`));
      }
    }
    byId("untested").replaceChildren(...said);
  }

  function filter(board) {
    const wanted = state.get("filter") ?? "";
    const bare = (text) => text.toLowerCase().replace(/[\s_.:/-]/g, ""); // so that "gpt 4" finds GPT-4
    byId("filter").value = wanted;
    const rows = [...board.node.querySelectorAll("tbody tr")];
    for (const row of rows) row.hidden = !bare(row.querySelector("td:not(.n)").textContent).includes(bare(wanted));
    for (const box of board.node.querySelectorAll(".scroll")) {
      box.hidden = !box.querySelector("tbody tr:not([hidden])");
      box.firstElementChild.classList.toggle("folded", !wanted && box.nextElementSibling?.className === "more");
    }
    const shown = rows.filter((row) => !row.hidden);
    const apart = shown.filter((row) => !board.table.contains(row)).length;
    const where = apart ? ` Not ranked overall, for a benchmark that wasn't run: ${apart}.` : "";
    byId("matches").textContent = wanted ? `Showing ${shown.length} of ${rows.length} models.${where}` : "";
    board.node.classList.toggle("filtered", wanted !== "");
  }

  let latestPair = 0;

  async function showPair(board, a, b) {
    const absent = ["a", "b"].map((name) => state.get(name)).filter((model) => model && !board.models.includes(model));
    const request = ++latestPair;
    const pairs = await (board.pairs ??= unpack(board.node.dataset.pairs));
    if (request !== latestPair) return;
    const pair = findPair(pairs, board.models.length, board.models.indexOf(a), board.models.indexOf(b));
    const notes = absent.map((model) => element("p", `${model} is not ranked here.`));
    byId("pair").replaceChildren(...notes, ...describe(pair, board, a, b));
  }

  function describe(pair, board, a, b) {
    if (!pair) return [element("p", a === b ? "Choose two different models." : "This pair was not tested.")];
    const facts = [
      [`Difference in ${board.title}${board.unit}`, pair.difference ?? "undefined"],
      [board.intervalTitle, pair.interval],
      ["Allowing for all pairs", pair.simultaneous],
      [board.pTitle, pair.pvalue],
    ];
    const note = Object.assign(element("p", board.countsNote), { className: "note" });
    const known = facts.filter(([, value]) => value !== null);
    return [
      element("p", `${a} against ${b}: `, element("strong", pair.outcome), `. ${board.direction}`),
      element("dl", ...known.map(([title, value]) => element("div", element("dt", title), element("dd", value)))),
      ...(pair.counts ? [countsTable(pair.counts, a, b), note] : []),
    ];
  }

  for (const { table } of boards) {
    const titles = [...table.tHead.rows[0].cells].map((cell) => cell.textContent);
    makeSortable(table, (column, descending) => change({ sort: titles[column], descending: descending ? "1" : "" }));
  }
  const listen = (name, others) => byId(name).addEventListener("input", () => change({ ...others(), [name]: byId(name).value }));
  for (const name of ["benchmark", "metric"]) listen(name, () => ({ sort: "", descending: "" }));
  for (const name of ["a", "b"]) listen(name, () => ({ a: byId("a").value, b: byId("b").value }));
  listen("filter", () => ({}));
  byId("link").addEventListener("click", async (event) => {
    event.preventDefault();
    state = new URLSearchParams(byId("link").hash.slice(1));
    change({});
    const copied = await navigator.clipboard?.writeText(location.href).then(() => true, () => false);
    byId("copied").textContent = copied ? "Copied." : "Copy it from the address bar.";
  });
  const arrive = () => show().then(() => (state.has("a") || state.has("b")) && byId("duel").scrollIntoView());
  addEventListener("hashchange", () => {
    state = new URLSearchParams(location.hash.slice(1));
    arrive();
  });
  explorer.querySelector(".controls").hidden = false;
  arrive();
}

if (byId("explorer")) explore(byId("explorer"));
for (const table of document.querySelectorAll(":not(#untested) > .scroll > table")) {
  if (!rowsAsWritten.has(table)) makeSortable(table, (column, descending) => sortTable(table, column, descending));
}
listContents();
linkNights();
