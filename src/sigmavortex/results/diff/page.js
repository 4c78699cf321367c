"use strict";
// A run's text reaches the page only through `element`, which makes text nodes and never parses markup.

const PAGE_LENGTH = 50;
const LETTERS = ["A", "B"];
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

const note = (text) => element("p", "note", text);
const joined = (...parts) => parts.filter(Boolean).join(" · ");

// The list of questions

const questions = listing.questions.map((question, place) => ({
  ...question,
  place,
  words: [question.id, question.text, ...question.gold, ...question.answers].join("\n").toLowerCase(),
}));
let matching = questions;
let first = 0;
let opened = null;

// Adds a menu of the values that the questions have, and returns the test that a question must pass.
function addFilter(title, valuesOf) {
  const counts = new Map();
  for (const value of questions.flatMap(valuesOf)) {
    if (value !== null) counts.set(value, (counts.get(value) ?? 0) + 1);
  }
  const values = [...counts.keys()].sort();
  const options = values.map((value) => element("option", "", `${value} (${counts.get(value).toLocaleString("en")})`));
  const menu = element("select", "", element("option", "", "Any"), options);
  menu.setAttribute("aria-label", title);
  const label = element("label", "", title, menu);
  label.hidden = values.length < 2;
  byId("filters").append(label);
  return (question) => menu.selectedIndex === 0 || valuesOf(question).includes(values[menu.selectedIndex - 1]);
}

const filters = [
  addFilter("Outcome", (question) => [question.outcome]),
  addFilter("Data set", (question) => [question.dataset]),
  addFilter("Question type", (question) => [question.type]),
  ...LETTERS.map((letter, side) => addFilter(`Where ${letter} lost its gold`, (question) => question.losses[side])),
];

function applyFilters() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  matching = questions.filter(
    (question) => filters.every((passes) => passes(question)) && words.every((word) => question.words.includes(word)),
  );
  showPage(0);
}

function showPage(start) {
  first = start;
  const shown = matching.slice(first, first + PAGE_LENGTH);
  const [from, to, all] = [first + 1, first + shown.length, matching.length].map((count) => count.toLocaleString("en"));
  byId("count").textContent = shown.length ? `${from}–${to} of ${all}` : "No question matches.";
  byId("previous").disabled = first === 0;
  byId("next").disabled = first + PAGE_LENGTH >= matching.length;
  byId("list").replaceChildren(...shown.map(listEntry));
  byId("list").scrollTop = 0;
}

function listEntry(question) {
  const winner = { "A wins": "a", "B wins": "b" }[question.outcome] ?? "";
  const facts = joined(`${listing.metric} ${question.scores.join(" and ")}`, question.dataset);
  const entry = element(
    "button",
    "",
    element("span", "", question.text || question.id),
    element("span", "note", element("b", winner, question.outcome), ` · ${facts}`),
  );
  entry.ariaCurrent = question === opened ? "true" : null;
  entry.addEventListener("click", () => {
    for (const other of byId("list").children) other.ariaCurrent = other === entry ? "true" : null;
    openQuestion(question);
  });
  return entry;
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
  opened = question;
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
      const withTitle = (content) => [element("h4", "", title), ...(content.length ? content : [note("None is stored.")])];
      cells.push(...contents.map((content) => element("section", "", withTitle(content))));
    }
  }
  byId("question").replaceChildren(
    note(joined(question.dataset, question.id, question.type)),
    element("h2", "text", question.text),
    element("p", "", question.gold.length > 0 && `Gold answers: ${question.gold.join(" | ")}`),
    element("div", "sides", cells),
  );
  if (byId("question").getBoundingClientRect().top < 0) byId("question").scrollIntoView();
}

function showAnswer(system, side) {
  const status = { abstained: "It abstained.", failed: "It failed.", selected: "No reader ran." }[system.status];
  return element(
    "section",
    "",
    element("h3", LETTERS[side].toLowerCase(), `${LETTERS[side]}: ${listing.labels[side]}`),
    system.answer === null ? element("p", "", status) : element("p", "answer text", system.answer),
    system.error && element("p", "warning", system.error),
    system.reply !== system.answer && system.reply && folded("The whole reply", system.reply),
    note(system.scores.join(", ")),
  );
}

const folded = (heading, text) => element("details", "", element("summary", "", heading), element("p", "text", text));

function showGold(system, showPassage) {
  if (!system.candidates.length && !system.gold.some(({ fate }) => fate)) return [];
  return system.gold.map(({ name, passage_id, rank, fate }) => {
    const outcome = fate && (fate === "kept" ? inWords(fate) : `lost: ${inWords(fate)}`);
    return showPassage(passage_id, { name, remark: joined(outcome, rank ? `rank ${rank}` : !fate && "not ranked") });
  });
}

function showContext(system, showPassage) {
  if (system.context?.length === 0) return [note("The context is empty.")];
  return (system.context ?? []).map((id, place) => showPassage(id, { number: place + 1, open: true }));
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
  return [element("table", "", row("th", ["After", "Candidates left", "Gold left"]), rows.map((cells) => row("td", cells)))];
}

function showCandidates(system, showPassage) {
  return system.candidates.map(({ rank, passage_id, dropped_by, scores }) =>
    showPassage(passage_id, { number: rank, remark: joined(dropped_by && `dropped: ${inWords(dropped_by)}`, scores) }),
  );
}

function showTraces(system, showPassage) {
  return system.traces.map((trace) => {
    const isSearch = trace.kind === "search";
    const heading = isSearch ? "Search: " : `Reply${trace.truncated ? ", cut off" : ""}: `;
    const summary = element("summary", "", element("b", "", `${trace.step}. ${heading}`), isSearch ? trace.query : trace.reply);
    const body = isSearch
      ? (trace.passage_ids ?? []).map((id, place) => showPassage(id, { number: place + 1 }))
      : [note("The prompt:"), element("p", "text", trace.prompt), trace.reasoning && folded("Reasoning", trace.reasoning)];
    return element("details", "", summary, body);
  });
}

const PARTS = [
  ["Gold passages", showGold],
  ["Context", showContext],
  ["Stages", showStages],
  ["The best-ranked and the gold candidates", showCandidates],
  ["Searches and reader calls", showTraces],
];

byId("filters").addEventListener("input", applyFilters);
byId("previous").addEventListener("click", () => showPage(first - PAGE_LENGTH));
byId("next").addEventListener("click", () => showPage(first + PAGE_LENGTH));
showPage(0);
