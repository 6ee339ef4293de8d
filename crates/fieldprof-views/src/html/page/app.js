// Follows the address, the mouse and the keys.

const VIEWS = { layout: "Layout", sharing: "Sharing", summary: "Summary" };
let drawn = {};

function readAddress() {
  const address = location.hash.slice(1);
  // A name alone, as in #conn.id, is a link too.
  const wanted = new URLSearchParams(address && !address.includes("=") ? `type=${address}` : address);
  shown.event = Math.max(0, profile.events.findIndex((event) => event.name === wanted.get("event")));
  const { type, member = null, problem } = resolve(...["type", "member", "id"].map((key) => wanted.get(key)?.trim() || null));
  Object.assign(shown, { type, member, problem });
  shown.view = Object.hasOwn(VIEWS, wanted.get("view")) ? wanted.get("view") : "layout";
  if (!shown.type && shown.view === "layout") shown.view = "summary";
}

// `pointedAt` is the element by which a member was chosen.
function draw(pointedAt) {
  readAddress();
  const { view, event, type, problem } = shown;
  const hasDetail = view === "layout" && shown.member !== null;
  fill(byId("detail"), [hasDetail && detailView(type, shown.member)]).hidden = !hasDetail;
  if (drawn.event !== event) drawRanking();
  if (drawn.event !== event || drawn.view !== view || drawn.type !== type || drawn.problem !== problem) {
    const content = { layout: () => typeView(type), sharing: sharingView, summary: summaryView }[view]();
    fill(byId("main"), [problem && make("p", { class: "callout", role: "alert" }, problem), content]).scrollTop = 0;
    document.title = `${view === "layout" ? type.name : VIEWS[view]} · ${profile.title} · fieldprof`;
    drawTabs();
  }
  drawn = { ...shown };
  byId("event").value = event;
  highlightShown();
  fitPictures();
  reveal(markChosen(), pointedAt);
  // The keys that scroll act on whatever has the focus.
  if (document.activeElement === document.body) byId("main").focus({ preventScroll: true });
}

function drawTabs() {
  const { length } = profile.sharing.findings;
  const tab = ([view, title]) => make("a", { href: link({ view }), "aria-current": view === shown.view && "page" },
    title, view === "sharing" && length > 0 && make("span", { class: "badge" }, count(length)));
  fill(byId("tabs"), Object.entries(VIEWS).map(tab));
}

function markChosen() {
  for (const old of document.querySelectorAll(".chosen")) old.classList.remove("chosen");
  const member = shown.type?.members[shown.member]?.within ?? shown.member;
  const chosen = [...byId("main").querySelectorAll(`[data-member="${member}"]`)];
  for (const element of chosen) element.classList.add("chosen");
  return chosen.filter((element) => !element.closest(".chips"));
}

// The detail may have opened over the very thing that was clicked.
function reveal(places, pointedAt) {
  if (places.includes(pointedAt)) return pointedAt.scrollIntoView({ block: "nearest" });
  const view = byId("main").getBoundingClientRect();
  const isInView = (element) => {
    const { top, bottom } = element.getBoundingClientRect();
    return top >= view.top && bottom <= view.bottom;
  };
  if (!places.some(isInView)) places[0]?.scrollIntoView({ block: "center" });
}

function go(change, pointedAt) {
  if (link(change) !== location.hash) history.pushState(null, "", link(change));
  draw(pointedAt);
}

const choose = (member, pointedAt) => go({ member }, pointedAt);

// A walk through the members by key is one entry of the history.
function step(member, pointedAt) {
  if (shown.member !== null) history.replaceState(null, "", link({ member }));
  choose(member, pointedAt);
}

function stepRanking(distance) {
  const next = ranked[highlighted + distance];
  if (!next) return;
  const hadFocus = byId("types").contains(document.activeElement);
  go(next);
  if (hadFocus) byId("types").querySelector("[aria-current]").focus();
}

function stepMember(distance) {
  const members = shown.view === "layout" ? hotMembers(shown.type) : [];
  const next = members[members.indexOf(shown.member) + distance];
  if (next !== undefined) step(next);
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
}

const switchEvent = (event) => go({ event, view: shown.view, member: shown.member });

const KEYS = {
  "/": () => (byId("search").focus(), byId("search").select()),
  "?": () => byId("help").showModal(),
  j: () => stepRanking(1),
  k: () => stepRanking(-1),
  n: () => stepMember(1),
  p: () => stepMember(-1),
  e: () => profile.events.length > 1 && switchEvent((shown.event + 1) % profile.events.length),
  t: switchTheme,
  1: () => go({ view: "layout" }),
  2: () => go({ view: "sharing" }),
  3: () => go({ view: "summary" }),
  Escape: () => shown.member !== null && choose(null),
};
const RANKING_KEYS = { ArrowDown: KEYS.j, ArrowUp: KEYS.k };
const SEARCH_KEYS = {
  ArrowDown: () => highlight(Math.min(highlighted + 1, ranked.length - 1)),
  ArrowUp: () => highlight(Math.max(highlighted - 1, 0)),
  Enter: () => ranked[highlighted] && (byId("main").focus(), go(ranked[highlighted])),
  Escape: () => ((byId("search").value = ""), drawRanking(), highlightShown(), byId("main").focus()),
};

document.addEventListener("keydown", (press) => {
  if (press.ctrlKey || press.metaKey || press.altKey || byId("help").open || press.target === byId("event")) return;
  if (press.key.startsWith("Page") && !press.target.closest("main, #detail")) byId("main").focus({ preventScroll: true });
  const keys = press.target === byId("search") ? SEARCH_KEYS : { ...KEYS, ...(byId("types").contains(press.target) && RANKING_KEYS) };
  if (!Object.hasOwn(keys, press.key)) return;
  press.preventDefault();
  keys[press.key]();
});
byId("main").addEventListener("click", (click) => {
  const target = click.target.closest("[data-member]");
  if (!target || click.ctrlKey || click.metaKey) return;
  click.preventDefault();
  choose(Number(target.dataset.member), target);
});
// A reader who clicks is done with the list; one who presses Enter may go on with the arrows.
byId("types").addEventListener("click", (click) => click.detail > 0 && byId("main").focus());
byId("types").addEventListener("scroll", ({ target }) => {
  const isNearEnd = target.scrollTop + 2 * target.clientHeight > target.scrollHeight && target.scrollLeft + 2 * target.clientWidth > target.scrollWidth;
  if (isNearEnd) extendRanking(target.children.length + RANKS_AT_ONCE);
});
byId("search").addEventListener("input", () => (drawRanking(), byId("search").value.trim() ? highlight(0) : highlightShown()));
byId("event").addEventListener("change", ({ target }) => switchEvent(Number(target.value)));
byId("theme").addEventListener("click", switchTheme);
byId("keys").addEventListener("click", KEYS["?"]);
addEventListener("hashchange", () => draw());
new ResizeObserver(() => requestAnimationFrame(() => (fitPictures(), markChosen()))).observe(byId("main"));

byId("subject").textContent = [profile.title, profile.header[0]].filter(Boolean).join(" · ");
fill(byId("event"), profile.events.map((event, index) => make("option", { value: index }, event.name))).hidden = profile.events.length < 2;
draw();
