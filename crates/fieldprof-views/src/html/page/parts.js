// The profile, and the small parts that every view is made of.

const profile = JSON.parse(document.getElementById("profile").textContent);
const byId = (id) => document.getElementById(id);

// Children that are strings become text nodes, so a name can never become markup.
function make(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(key, value);
  }
  return fill(element, children);
}

function fill(element, children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

const numbers = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const count = (number) => numbers.format(number ?? 0);
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const percent = (share = 0) => (share > 0 && share < 0.05 ? "<0.1%" : `${share.toFixed(share < 99.95 ? 1 : 0)}%`);
const name = (text) => make("span", { class: "name" }, text);
// Messages put commands and names in backticks.
const prose = (text) => (text ?? "").split("`").map((part, place) => (place % 2 ? make("code", {}, part) : part));
const quiet = (...children) => make("p", { class: "quiet" }, children);
const cell = (...children) => make("td", {}, children);
const numberCell = (text) => make("td", { class: "number" }, text);
const countCell = (number) => numberCell(number ? count(number) : "");
const meter = (share) => make("span", { class: "meter" }, make("i", { style: `width:${Math.min(100, share)}%` }));

// A title that starts with # heads a column of numbers.
function table(titles, rows) {
  const head = (title) => make("th", { class: title[0] === "#" && "number" }, title.replace("#", ""));
  const heads = titles.filter((title) => typeof title === "string").map(head);
  return make("div", { class: "table" }, make("table", {}, make("thead", {}, make("tr", {}, heads)), make("tbody", {}, rows)));
}

function figureList(pairs) {
  const item = ([label, value]) => make("div", {}, make("dt", {}, label), make("dd", {}, value));
  return make("dl", { class: "figures" }, pairs.filter(Boolean).map(item));
}

function countFigures(figures) {
  return [
    ["samples", count(figures.samples)],
    ["loads", count(figures.loads)],
    ["stores", count(figures.stores)],
    figures.latency && ["mean latency", `${count(figures.latency)} cycles`],
  ];
}

// What is on show. It lives in the address, so that every view has a link.
const shown = { view: "layout", event: 0, type: null, member: null };

function link(change) {
  const { view, event, type, member } = { ...shown, view: "layout", member: null, ...change };
  const parts = [
    view !== "layout" && ["view", view],
    type && ["type", type.name],
    type?.id && ["id", type.id],
    member != null && ["member", type.members[member].path],
    event > 0 && ["event", profile.events[event].name],
  ];
  return `#${parts.filter(Boolean).map(([key, value]) => `${key}=${encodeURIComponent(value)}`).join("&")}`;
}

// Figures are listed by event, and left out where there are no samples.
const figuresOf = (item) => item?.figures?.[shown.event] ?? null;
const heatOf = (item) => figuresOf(item)?.percent ?? 0;
const hottestFirst = (items) => items.filter(figuresOf).sort((a, b) => heatOf(b) - heatOf(a));

// The members that have samples of their own, hottest first, as indexes.
function hotMembers(type) {
  const indexes = type.members.map((_, index) => index).filter((index) => figuresOf(type.members[index])?.sites);
  return indexes.sort((a, b) => heatOf(type.members[b]) - heatOf(type.members[a]));
}
