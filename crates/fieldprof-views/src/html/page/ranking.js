// The list of types, or of what the search has found.

const RANKS_AT_ONCE = 200;
let ranked = [];
// The place in the list that Enter opens, or -1.
let highlighted = -1;

function drawRanking() {
  const text = byId("search").value.trim();
  ranked = text ? search(text) : hottestFirst(profile.types).map((type) => ({ type, member: null }));
  const types = ranked.filter(({ member }) => member === null).length;
  const found = `${counted(types, "type")} and ${counted(ranked.length - types, "member")} found`;
  byId("count").textContent = text ? found : `${counted(types, "type")}, hottest first`;
  fill(byId("types"), []).scrollTo(0, 0);
  extendRanking(RANKS_AT_ONCE);
}

// Long lists are drawn as they are scrolled to.
function extendRanking(length) {
  const list = byId("types");
  const heat = ({ type, member }) => heatOf(member === null ? type : type.members[member]);
  const most = ranked.reduce((most, entry) => Math.max(most, heat(entry)), 0);
  const badge = (text) => make("span", { class: "badge" }, text);
  for (const entry of ranked.slice(list.children.length, length)) {
    const { type, member } = entry;
    const isShared = profile.sharing.findings.some((finding) => profile.types[finding.type] === type);
    const title = member === null ? type.name : type.members[member].path;
    const about = member === null ? [isShared && badge("sharing"), type.advice && badge("advice"), counted(type.size, "byte")] : ["in ", type.name];
    list.append(make("li", {}, make("a", { href: link({ type, member }), title, tabindex: -1 },
      name(title),
      make("span", { class: "number" }, percent(heat(entry))),
      make("small", {}, about),
      meter((100 * heat(entry)) / (most || 1)))));
  }
}

function highlight(rank) {
  const list = byId("types");
  highlighted = rank < ranked.length ? rank : -1;
  if (highlighted >= list.children.length) extendRanking(highlighted + RANKS_AT_ONCE);
  for (const old of list.querySelectorAll("[tabindex='0']")) {
    old.removeAttribute("aria-current");
    old.tabIndex = -1;
  }
  const anchor = list.children[Math.max(highlighted, 0)]?.firstChild;
  if (!anchor) return;
  anchor.tabIndex = 0;
  if (highlighted < 0) return;
  anchor.setAttribute("aria-current", "true");
  anchor.scrollIntoView({ block: "nearest", inline: "nearest" });
}

function highlightShown() {
  const rankOf = (wanted) => ranked.findIndex(({ type, member }) => type === shown.type && member === wanted);
  const ranks = shown.view === "layout" ? [rankOf(shown.member), rankOf(null)] : [];
  highlight(ranks.find((rank) => rank >= 0) ?? (byId("search").value.trim() ? Math.max(highlighted, 0) : -1));
}
