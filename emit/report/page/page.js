"use strict";

// A generated line names its source lines in data-from. The chosen line is the page's fragment, so
// that an address can be shared, and Back returns to the table that was left.
const byId = (id) => document.getElementById(id);
const linesIn = (pane) => [...byId(pane).querySelectorAll(".lines > div")];
const isGenerated = (line) => byId("generated").contains(line);
const isSupport = (line) => line.classList.contains("support");
const counterparts = new Map();
const hint = byId("status").textContent;
let runs = [];
let position = 0;
let summary = "";

function link(line, other) {
  if (!counterparts.has(line)) counterparts.set(line, []);
  counterparts.get(line).push(other);
  line.classList.add("linked");
}

// Neighbouring statements get hues far apart. A generated line takes that of its last source.
function connectLines() {
  for (const line of linesIn("generated")) {
    for (const id of line.dataset.from?.split(" ") ?? []) {
      link(line, byId(id));
      link(byId(id), line);
    }
  }
  let hue = 73;
  let before = [];
  for (const line of linesIn("source").filter((each) => counterparts.has(each))) {
    const own = counterparts.get(line);
    const continuesStatement = own[0] === before[0] && own.at(-1) === before.at(-1);
    if (!continuesStatement) hue = (hue + 137) % 360;
    for (const each of [line, ...own]) each.style.setProperty("--hue", hue);
    line.tabIndex = 0;
    before = own;
  }
}

const keywords =
  "use|import|const|fn|record|pipeline|schedule|in|out|inout|border|cached|let|var|return|" +
  "type|append|require|break|for|reverse|while|do|if|else|static|inline|enum|struct|typedef|restrict|__\\w+";
const types = "[uif](?:8|16|32|64)|bool|void|float|double|u?(?:char|short|int|long)|\\w+_t|HVX_\\w+";
const token = new RegExp(
  "(?<comment>//.*|/\\*.*?\\*/)|" +
  '(?<literal>"(?:\\\\.|[^"\\\\])*"|\\b\\d\\w*(?:\\.\\d\\w*)?)|' +
  `(?<keyword>#\\w+|\\b(?:${keywords})\\b)|(?<type>\\b(?:${types})\\b)`, "g");

function colour(line) {
  const text = line.textContent;
  const parts = [];
  let end = 0;
  for (const match of text.matchAll(token)) {
    const span = document.createElement("span");
    span.className = Object.keys(match.groups).find((kind) => match.groups[kind]);
    span.textContent = match[0];
    parts.push(text.slice(end, match.index), span);
    end = match.index + match[0].length;
  }
  line.replaceChildren(...parts, text.slice(end));
}

function setClass(name, lines) {
  for (const line of document.querySelectorAll(`.lines > .${name}`)) line.classList.remove(name);
  for (const line of lines) line.classList.add(name);
}

// Scrolls the line's pane, unless the line is well within it already.
function reveal(line) {
  const pane = line.closest(".pane");
  const view = pane.getBoundingClientRect();
  const { top, bottom } = line.getBoundingClientRect();
  const heading = line.closest(".file").firstElementChild.offsetHeight;
  if (top < view.top + heading || bottom > view.bottom) {
    pane.scrollTop += top - view.top - Math.max(heading, view.height / 3);
  }
}

// The places to step through: runs of adjacent lines, without mere support if there are others.
function runsOf(lines) {
  const stops = lines.every(isSupport) ? lines : lines.filter((line) => !isSupport(line));
  const found = [];
  for (const line of stops) {
    if (found.length > 0 && found.at(-1).at(-1) === line.previousElementSibling) {
      found.at(-1).push(line);
    } else {
      found.push([line]);
    }
  }
  return found;
}

function visit(place) {
  position = (place + runs.length) % runs.length;
  setClass("current", runs[position]);
  reveal(runs[position][0]);
  byId("status").textContent =
    summary + (runs.length > 1 ? `; place ${position + 1} of ${runs.length}.` : ".");
}

function nameOf(line) {
  const file = line.closest(".file").firstElementChild.textContent.split("/").at(-1);
  return `${file}:${line.id.split("-")[1]}`;
}

function summarise(line, others) {
  if (isGenerated(line)) {
    const verb = isSupport(line) ? "supports" : "comes from";
    return `${nameOf(line)} ${verb} ${others.map(nameOf).join(", ")}`;
  }
  const support = others.filter(isSupport).length;
  const count = `${others.length} generated line${others.length === 1 ? "" : "s"}`;
  return `${nameOf(line)} has ${count}${support > 0 ? `, ${support} in support` : ""}`;
}

function choose(line) {
  const others = counterparts.get(line) ?? [];
  setClass("chosen", line ? [line] : []);
  setClass("lit", line ? [line, ...others] : []);
  setClass("current", []);
  runs = runsOf(others);
  byId("previous").disabled = byId("next").disabled = runs.length < 2;
  if (others.length > 0) {
    summary = summarise(line, others);
    visit(0);
  } else {
    byId("status").textContent = line ? `${nameOf(line)} has no line of its own opposite.` : hint;
  }
}

function followAddress() {
  const line = byId(location.hash.slice(1));
  if (!line?.matches(".lines > div")) return;
  choose(line);
  reveal(line);
  scrollTo(0, 0);
}

function pick(line) {
  history.replaceState(null, "", line ? `#${line.id}` : "#code");
  choose(line);
}

byId("code").addEventListener("click", (event) => {
  const line = event.target.closest(".lines > div");
  if (line && getSelection().isCollapsed) pick(line);
});
byId("previous").addEventListener("click", () => visit(position - 1));
byId("next").addEventListener("click", () => visit(position + 1));
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "n") byId("next").click();
  if (event.key === "p") byId("previous").click();
  if (event.key === "Escape") pick(null);
  if (event.key === "Enter" && event.target.matches(".lines > div")) pick(event.target);
});
addEventListener("hashchange", followAddress);
// The browser's own jump to the fragment comes after this script, and would undo the scrolling.
addEventListener("load", followAddress);

connectLines();
[...linesIn("source"), ...linesIn("generated")].forEach(colour);
