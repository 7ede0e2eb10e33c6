// Sorts, filters and looks up what the page already holds. It computes no statistic, and sets text only as text.
"use strict";

const byId = (id) => document.getElementById(id);

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

// Tables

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

// A first click goes the way in which the column already runs, so that the best scores come first.
function runsDown(table, column) {
  const keys = rowsAsWritten.get(table).map((row) => sortKey(row.cells[column])).filter((key) => typeof key === "number");
  return keys[0] > keys.at(-1);
}

function makeSortable(table, sort) {
  rowsAsWritten.set(table, [...table.tBodies[0].rows]);
  if (table.tBodies[0].rows.length < 2) return;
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

// The leaderboards. Their state is in the address, so that a link leads to the same view.

function explore(explorer) {
  const figures = explorer.querySelectorAll(".board-figures");
  const boards = [...explorer.querySelectorAll(".board")].map((node, place) => ({
    ...JSON.parse(node.dataset.board),
    node,
    figures: figures[place],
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
    for (const each of boards) each.node.hidden = each.figures.hidden = each !== board;

    const column = [...board.table.tHead.rows[0].cells].findIndex((cell) => cell.textContent === state.get("sort"));
    sortTable(board.table, column < 0 ? null : column, state.has("descending"));
    filter(board);
    byId("link").href = `#${state}`;
    byId("duel").hidden = board.models.length < 2;
    if (board.models.length > 1) showPair(board);
  }

  function filter(board) {
    const wanted = state.get("filter") ?? "";
    byId("filter").value = wanted;
    const rows = [...board.node.querySelectorAll("tbody tr")];
    for (const row of rows) {
      row.hidden = !row.querySelector("td:not(.n)").textContent.toLowerCase().includes(wanted.trim().toLowerCase());
    }
    const shown = rows.filter((row) => !row.hidden);
    const apart = shown.filter((row) => !board.table.contains(row)).length;
    const where = apart ? ` Not ranked overall, in the second table: ${apart}.` : "";
    byId("matches").textContent = wanted ? `Showing ${shown.length} of ${rows.length} models.${where}` : "";
    board.node.classList.toggle("filtered", wanted !== "");
  }

  let latestPair = 0;

  async function showPair(board) {
    const choices = board.models.map((model) => [model, model]);
    const [a, b] = [offer("a", choices, board.pair[0]), offer("b", choices, board.pair[1])];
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
      [`${explorer.dataset.confidence} interval`, pair.interval],
      ["Allowing for all pairs", pair.simultaneous],
      [explorer.dataset.pTitle, pair.pvalue],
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
  for (const name of ["benchmark", "metric", "filter", "a", "b"]) {
    byId(name).addEventListener("input", (event) => change({ [name]: event.target.value }));
  }
  addEventListener("hashchange", () => {
    state = new URLSearchParams(location.hash.slice(1));
    show();
  });
  explorer.querySelector(".controls").hidden = false;
  show();
  if (state.has("a") || state.has("b")) byId("duel").scrollIntoView({ block: "end" });
}

if (byId("explorer")) explore(byId("explorer"));
for (const table of document.querySelectorAll(".scroll > table")) {
  if (!rowsAsWritten.has(table)) makeSortable(table, (column, descending) => sortTable(table, column, descending));
}
