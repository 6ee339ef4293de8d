// Follows the address, the mouse and the keys.

const VIEWS = { layout: "Layout", sharing: "Sharing", summary: "Summary" };
let drawn = {};

function readAddress() {
  const wanted = new URLSearchParams(location.hash.slice(1));
  shown.event = Math.max(0, profile.events.findIndex((event) => event.name === wanted.get("event")));
  const [typeName, id] = [wanted.get("type"), wanted.get("id")];
  const named = (spell) => profile.types.find((type) => spell(type.name) === typeName && (!id || type.id === id));
  shown.type = typeName === null ? hottestFirst(profile.types)[0] : (named(String) ?? named(bareName));
  const member = shown.type?.members.findIndex((member) => member.path === wanted.get("member")) ?? -1;
  shown.member = member < 0 ? null : member;
  shown.view = Object.hasOwn(VIEWS, wanted.get("view")) ? wanted.get("view") : "layout";
  shown.problem = typeName !== null && !shown.type && `This profile has no type ${typeName}. Try the search.`;
  if (!shown.type && shown.view === "layout") shown.view = "summary";
}

function draw() {
  readAddress();
  const { view, event, type, problem } = shown;
  if (drawn.event !== event) drawRanking();
  if (drawn.event !== event || drawn.view !== view || drawn.type !== type || drawn.problem !== problem) {
    const content = { layout: () => typeView(type), sharing: sharingView, summary: summaryView }[view]();
    fill(byId("main"), [problem && make("p", { class: "callout" }, problem), content]).scrollTop = 0;
    document.title = `${view === "layout" ? type.name : VIEWS[view]} · ${profile.title} · fieldprof`;
    drawTabs();
    markRank();
  }
  drawn = { ...shown };
  byId("event").value = event;
  const hasDetail = view === "layout" && shown.member !== null;
  fill(byId("detail"), [hasDetail && detailView(type, shown.member)]).hidden = !hasDetail;
  markChosen();
}

function drawTabs() {
  const { length } = profile.sharing.findings;
  const tab = ([view, title]) => make("a", { href: link({ view }), "aria-current": view === shown.view && "page" },
    title, view === "sharing" && length > 0 && make("span", { class: "badge" }, count(length)));
  fill(byId("tabs"), Object.entries(VIEWS).map(tab));
}

function markChosen() {
  for (const old of document.querySelectorAll(".chosen")) old.classList.remove("chosen");
  const chosen = [...byId("main").querySelectorAll(`[data-member="${shown.member}"]`)];
  for (const element of chosen) element.classList.add("chosen");
  // The detail may have opened over the very thing that was clicked.
  const view = byId("main").getBoundingClientRect();
  const isInView = (element) => {
    const { top, bottom } = element.getBoundingClientRect();
    return top >= view.top && bottom <= view.bottom;
  };
  const places = chosen.filter((element) => !element.closest(".chips"));
  const nearest = places.find((element) => element.contains(document.activeElement)) ?? places[0];
  if (!places.some(isInView)) nearest?.scrollIntoView({ block: "center" });
}

function go(change) {
  history.pushState(null, "", link(change));
  draw();
}

// Members come and go without filling the history.
function choose(member) {
  history.replaceState(null, "", link({ member }));
  draw();
}

function stepType(step) {
  const next = ranked[ranked.findIndex(({ type }) => type === shown.type) + step];
  if (!next) return;
  const hadFocus = byId("types").contains(document.activeElement);
  go(next);
  if (hadFocus) byId("types").querySelector("[aria-current]").focus();
}

function stepMember(step) {
  const members = shown.view === "layout" ? hotMembers(shown.type) : [];
  const next = members[members.indexOf(shown.member) + step];
  if (next !== undefined) choose(next);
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
  j: () => stepType(1),
  k: () => stepType(-1),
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
  ...RANKING_KEYS,
  Enter: () => ranked[0] && (go(ranked[0]), byId("main").focus()),
  Escape: () => ((byId("search").value = ""), drawRanking(), markRank(), byId("main").focus()),
};

document.addEventListener("keydown", (press) => {
  if (press.ctrlKey || press.metaKey || press.altKey || byId("help").open || press.target === byId("event")) return;
  const keys = press.target === byId("search") ? SEARCH_KEYS : { ...KEYS, ...(byId("types").contains(press.target) && RANKING_KEYS) };
  if (!Object.hasOwn(keys, press.key)) return;
  press.preventDefault();
  keys[press.key]();
});
byId("main").addEventListener("click", (click) => {
  const target = click.target.closest("[data-member]");
  if (!target || click.ctrlKey || click.metaKey) return;
  click.preventDefault();
  choose(Number(target.dataset.member));
});
byId("types").addEventListener("scroll", ({ target }) => {
  if (target.scrollTop + 2 * target.clientHeight > target.scrollHeight) extendRanking(target.children.length + RANKS_AT_ONCE);
});
byId("search").addEventListener("input", () => (drawRanking(), markRank()));
byId("event").addEventListener("change", ({ target }) => switchEvent(Number(target.value)));
byId("theme").addEventListener("click", switchTheme);
byId("keys").addEventListener("click", KEYS["?"]);
addEventListener("hashchange", draw);

byId("subject").textContent = [profile.title, profile.header[0]].filter(Boolean).join(" · ");
fill(byId("event"), profile.events.map((event, index) => make("option", { value: index }, event.name))).hidden = profile.events.length < 2;
draw();
