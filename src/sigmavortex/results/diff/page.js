"use strict";
// A run's text reaches the page only through `element`, which makes text nodes and never parses markup.

const PAGE_LENGTH = 50;
const PREVIEW_LENGTH = 120;
const SIDES = ["a", "b"];
const SIDEWAYS = { ArrowLeft: -1, ArrowRight: 1 };
const TITLE = document.title;
const byId = (id) => document.getElementById(id);
const listing = JSON.parse(byId("listing").textContent);
const fateWords = new Map(listing.fateWords);
const inWords = (fate) => fateWords.get(fate) ?? fate;
// The list is usable before the chunks at the end of the file have been read.
const fileIsRead = new Promise((resolve) => addEventListener("DOMContentLoaded", resolve));

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children.flat().filter((child) => child !== null && child !== undefined && child !== false));
  return made;
}

const isNarrow = () => matchMedia("(max-width: 40rem)").matches;
const note = (text) => element("p", "note", text);
const joined = (...parts) => parts.filter(Boolean).join(" · ");

// The address holds all that the page shows. A control only changes the address, and `render` follows it.

const readAddress = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

function addressWith(changes) {
  const entries = Object.entries({ ...readAddress(), page: null, ...changes }).filter(([, value]) => value);
  return `#${new URLSearchParams(entries)}`.replaceAll("%2F", "/");
}

// With `replace`, Back skips the present address, so that it need not undo every key that was pressed.
function go(changes, { replace = false } = {}) {
  location[replace ? "replace" : "assign"](addressWith(changes));
}

// The list of questions

const unaccented = (text) => text.normalize("NFKD").replace(/\p{Mn}/gu, "").toLowerCase();
const questions = listing.questions.map((question, place) => ({
  ...question,
  place,
  key: `${question.dataset}/${question.id}`,
  words: unaccented([question.id, question.text, ...question.gold, ...question.answers].join("\n")),
}));
let matching = questions;
let page = 1;
let opened;

// Adds a menu of the values that the questions have. `name` stands for it in the address.
function addFilter(name, title, valuesOf) {
  const counts = new Map();
  for (const value of questions.flatMap(valuesOf)) {
    if (value !== null) counts.set(value, (counts.get(value) ?? 0) + 1);
  }
  const values = [...counts.keys()].sort();
  const options = values.map((value) => new Option(`${value} (${counts.get(value).toLocaleString("en")})`, value));
  const menu = element("select", "", new Option("Any", ""), options);
  menu.setAttribute("aria-label", title);
  menu.setAttribute("autocomplete", "off");
  menu.addEventListener("input", () => go({ [name]: menu.value }));
  const label = element("label", "", title, menu);
  label.hidden = values.length < 2;
  byId("filters").append(label);
  return { name, menu, values, valuesOf };
}

const filters = [
  addFilter("outcome", "Outcome", (question) => [question.outcome]),
  addFilter("dataset", "Data set", (question) => [question.dataset]),
  addFilter("type", "Question type", (question) => [question.type]),
  ...listing.labels.map((label, side) =>
    addFilter(`lost_${SIDES[side]}`, `Where ${label} lost its gold`, (question) => question.losses[side]),
  ),
];

function render() {
  const address = readAddress();
  for (const { name, menu, values } of filters) menu.value = values.includes(address[name]) ? address[name] : "";
  if (byId("search").value !== (address.words ?? "")) byId("search").value = address.words ?? "";
  const chosen = filters.map(({ menu, valuesOf }) => [menu.value, valuesOf]).filter(([value]) => value);
  const words = unaccented(address.words ?? "").split(/\s+/);
  matching = questions.filter(
    (question) =>
      chosen.every(([value, valuesOf]) => valuesOf(question).includes(value)) &&
      words.every((word) => question.words.includes(word)),
  );
  const before = opened;
  opened = questions.find(({ key }) => key === address.question) ?? questions.find(({ id }) => id === address.question);
  const wanted = parseInt(address.page) || Math.floor(matching.indexOf(opened) / PAGE_LENGTH) + 1;
  page = Math.max(1, Math.min(wanted, Math.ceil(matching.length / PAGE_LENGTH)));
  document.body.classList.toggle("reading", Boolean(address.question));
  showList();
  showMoves();
  if (opened && opened !== before) openQuestion(opened);
  if (opened) return;
  const lacking = address.question && element("p", "warning", `This page has no question ${address.question}.`);
  byId("question").replaceChildren(lacking || "");
  document.title = TITLE;
}

function showList() {
  const first = (page - 1) * PAGE_LENGTH;
  const shown = matching.slice(first, first + PAGE_LENGTH);
  const [from, to, all] = [first + 1, first + shown.length, matching.length].map((count) => count.toLocaleString("en"));
  byId("count").textContent = shown.length ? `${from}–${to} of ${all}` : "No question matches.";
  byId("previous").disabled = page === 1;
  byId("next").disabled = first + PAGE_LENGTH >= matching.length;
  const list = byId("list");
  const hadFocus = list.contains(document.activeElement);
  list.replaceChildren(...shown.map(listEntry));
  const current = list.querySelector("[aria-current]");
  if (hadFocus) current?.focus({ preventScroll: true });
  if (current) current.scrollIntoView({ block: "nearest" });
  else list.scrollTop = 0;
}

function listEntry(question) {
  const facts = joined(`${listing.metric} ${question.scores.join(" and ")}`, question.dataset);
  const entry = element(
    "a",
    "",
    element("span", "", question.text || question.id),
    element("span", "note", element("b", question.winner, question.outcome), ` · ${facts}`),
  );
  return Object.assign(entry, {
    href: addressWith({ question: question.key }),
    ariaCurrent: question === opened ? "true" : null,
  });
}

// The question that stands `step` places from the open one. With none open, the next is the first of the page.
function neighbour(step) {
  const place = matching.indexOf(opened);
  return place >= 0 ? matching[place + step] : step > 0 ? matching[(page - 1) * PAGE_LENGTH] : undefined;
}

function move(step) {
  if (neighbour(step)) go({ question: neighbour(step).key });
}

function showMoves() {
  byId("earlier").disabled = !neighbour(-1);
  byId("later").disabled = !neighbour(1);
  byId("close").href = addressWith({ question: null, page: page > 1 && page });
}

// Up and down still scroll the page, unless the list has the focus.
function moveByKey(event) {
  const keys = event.target.closest("#list") ? { ...SIDEWAYS, ArrowUp: -1, ArrowDown: 1 } : SIDEWAYS;
  const isModified = event.altKey || event.ctrlKey || event.metaKey || event.shiftKey;
  if (!keys[event.key] || isModified || event.target.closest("input, select")) return;
  event.preventDefault();
  move(keys[event.key]);
}

// One question

async function readDetails(place) {
  await fileIsRead;
  const packed = byId(`chunk-${Math.floor(place / listing.questionsPerChunk)}`).textContent;
  const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
  const chunk = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  return chunk[place % listing.questionsPerChunk];
}

async function openQuestion(question) {
  const { systems, passages, goldIds } = await readDetails(question.place);
  if (opened !== question) return;
  const passageOf = new Map(passages.map(([id, title, text, sourceId]) => [id, { title, text, sourceId }]));

  // A passage that the run did not store goes by `name`.
  function showPassage(id, { number, remark, open = false, name = id } = {}) {
    const { title, text, sourceId } = passageOf.get(id) ?? {};
    const heading = `${number ? `${number}. ` : ""}${title || text?.slice(0, 60) || name}`;
    const remarks = joined(goldIds.includes(id) && "gold", remark, sourceId && `corpus id ${sourceId}`);
    const summary = element("summary", "", heading, element("span", "note", remarks));
    const body = text === undefined ? note("The run does not hold this passage's text.") : element("p", "text", text);
    return Object.assign(element("details", goldIds.includes(id) ? "gold" : "", summary, body), { open });
  }

  // Each part is a row of the grid, so that the two systems' parts stand side by side.
  const cells = systems.map((system, side) => showAnswer(system, side));
  for (const [title, show] of PARTS) {
    const contents = systems.map((system) => show(system, showPassage));
    if (contents.some((content) => content.length)) {
      cells.push(...contents.map((content, side) => showPart(title, side, content)));
    }
  }
  byId("question").replaceChildren(
    note(joined(question.dataset, question.id, question.type)),
    element("h2", "text", question.text),
    element("p", "", question.gold.length > 0 && `Gold answers: ${question.gold.join(" | ")}`),
    element("div", "sides", cells),
  );
  document.title = `${question.text || question.id} · ${TITLE}`;
  if (byId("moving").getBoundingClientRect().top < 0) byId("moving").scrollIntoView();
}

function showPart(title, side, content) {
  const heading = element("h4", "", title);
  heading.dataset.system = listing.labels[side];
  return element("section", "", heading, content.length ? content : note("None is stored."));
}

function showAnswer(system, side) {
  const status = { abstained: "It abstained.", failed: "It failed.", selected: "No reader ran." }[system.status];
  return element(
    "section",
    "",
    element("h3", SIDES[side], listing.labels[side]),
    system.answer === null ? element("p", "", status) : element("p", "answer text", system.answer),
    system.refusal && element("p", "", system.refusal),
    system.error && element("p", "warning", system.error),
    system.reply !== system.answer && system.reply && folded("The whole reply", system.reply),
    note(system.scores.join(", ")),
  );
}

const folded = (heading, text) => element("details", "", element("summary", "", heading), element("p", "text", text));

function showGold(system, showPassage) {
  if (!system.candidates.length && !system.gold.some(({ fate }) => fate)) return [];
  return system.gold.map(({ name, passage_id, rank, outcome }) =>
    showPassage(passage_id, { name, remark: joined(outcome, rank ? `rank\u00a0${rank}` : !outcome && "not ranked") }),
  );
}

function showContext(system, showPassage) {
  if (system.context?.length === 0) return [note("The context is empty.")];
  return (system.context ?? []).map((id, place) => showPassage(id, { number: place + 1, open: !isNarrow() }));
}

function showStages({ stages }) {
  if (!stages.length) return [];
  const hasGold = stages.some((stage) => stage.is_gold_sum !== null);
  let left = stages.reduce((sum, stage) => sum + stage.rank_count, 0);
  let goldLeft = stages.reduce((sum, stage) => sum + stage.is_gold_sum, 0);
  const rows = [["search", left, goldLeft]];
  for (const stage of stages.filter(({ dropped_by }) => dropped_by !== null)) {
    left -= stage.rank_count;
    goldLeft -= stage.is_gold_sum;
    rows.push([inWords(stage.dropped_by), left, goldLeft]);
  }
  const row = (tag, cells) => element("tr", "", cells.slice(0, hasGold ? 3 : 2).map((cell) => element(tag, "", cell)));
  const headings = row("th", ["After", "Candidates left", "Gold left"]);
  return [element("div", "scrolling", element("table", "", headings, rows.map((cells) => row("td", cells))))];
}

function showCandidates(system, showPassage) {
  return system.candidates.map(({ rank, passage_id, dropped_by, scores }) =>
    showPassage(passage_id, { number: rank, remark: joined(dropped_by && `dropped: ${inWords(dropped_by)}`, scores) }),
  );
}

// Each sample's steps are folded under its answer, and the first sample is open.
function showSteps(system, showPassage) {
  const shown = [];
  let sample = null;
  for (const step of system.steps) {
    if (step.kind === "sample") {
      const summary = element("summary", "", element("b", "", `${step.heading}: `), step.text);
      sample = Object.assign(element("details", "sample", summary), { open: sample === null });
      shown.push(sample);
    } else if (sample) sample.append(showStep(step, showPassage));
    else shown.push(showStep(step, showPassage));
  }
  return shown;
}

function showStep({ kind, heading, text, passage_ids, dropped_ids }, showPassage) {
  const name = element("b", "", `${heading}: `);
  if (kind === "search") {
    const found = [...passage_ids, ...dropped_ids].map((id, place) =>
      showPassage(id, { number: place + 1, remark: place >= passage_ids.length && "dropped" }),
    );
    const count = `${passage_ids.length} ${dropped_ids.length ? "kept" : "found"}`;
    return element("details", "", element("summary", "", name, text, element("span", "note", count)), found);
  }
  if (kind === "reply") return element("div", "step", element("b", "", heading), element("p", "text", text));
  const preview = element("span", "preview", text.length > PREVIEW_LENGTH ? `${text.slice(0, PREVIEW_LENGTH)}…` : text);
  return element("details", "", element("summary", "", name, preview), element("p", "text", text));
}

const PARTS = [
  ["Gold passages", showGold],
  ["Context", showContext],
  ["Stages", showStages],
  ["The best-ranked and the gold candidates", showCandidates],
  ["Searches and reader calls", showSteps],
];

byId("search").addEventListener("input", ({ target }) => {
  go({ words: target.value }, { replace: "words" in readAddress() });
});
byId("previous").addEventListener("click", () => go({ page: page - 1 }));
byId("next").addEventListener("click", () => go({ page: page + 1 }));
byId("earlier").addEventListener("click", () => move(-1));
byId("later").addEventListener("click", () => move(1));
addEventListener("keydown", moveByKey);
addEventListener("hashchange", render);
render();
