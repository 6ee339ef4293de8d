// The views of the whole profile: the ranking, the sharing findings and the summary.

const RANKS_AT_ONCE = 200;
let ranked = [];

// A type matches if every word is in its name or in the path of one and the same member.
function search(words) {
  const matches = [];
  for (const type of hottestFirst(profile.types)) {
    const missing = words.filter((word) => !type.name.toLowerCase().includes(word));
    const fits = (member) => missing.every((word) => member.path.toLowerCase().includes(word));
    const member = missing.length > 0 ? type.members.findIndex(fits) : null;
    if (member !== -1) matches.push({ type, member });
  }
  const isExact = ({ type }) => bareName(type.name).toLowerCase() === bareName(words.join(" "));
  const order = (match) => (isExact(match) ? 0 : match.member === null ? 1 : 2);
  return words.length > 0 ? matches.sort((a, b) => order(a) - order(b)) : matches;
}

const bareName = (text) => text.replace(/^(struct|union|class|enum) /, "");

function drawRanking() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  ranked = search(words);
  byId("count").textContent = words.length > 0 ? `${counted(ranked.length, "type")} found` : `${counted(ranked.length, "type")}, hottest first`;
  fill(byId("types"), []).scrollTop = 0;
  extendRanking(RANKS_AT_ONCE);
}

// Long lists are drawn as they are scrolled to.
function extendRanking(length) {
  const list = byId("types");
  const most = ranked.reduce((most, { type }) => Math.max(most, heatOf(type)), 0);
  for (const { type, member } of ranked.slice(list.children.length, length)) {
    const isShared = profile.sharing.findings.some((finding) => profile.types[finding.type] === type);
    const badge = (text) => make("span", { class: "badge" }, text);
    list.append(make("li", {}, make("a", { href: link({ type, member }), title: type.name, tabindex: -1 },
      name(type.name),
      make("span", { class: "number" }, percent(heatOf(type))),
      make("small", {}, isShared && badge("sharing"), type.advice && badge("advice"),
        member === null ? counted(type.size, "byte") : name(`.${type.members[member].path}`)),
      meter((100 * heatOf(type)) / most))));
  }
}

function markRank() {
  const list = byId("types");
  const rank = ranked.findIndex(({ type }) => type === shown.type);
  if (rank >= list.children.length) extendRanking(rank + RANKS_AT_ONCE);
  for (const old of list.querySelectorAll("[tabindex='0']")) {
    old.removeAttribute("aria-current");
    old.tabIndex = -1;
  }
  const anchor = list.children[Math.max(rank, 0)]?.firstChild;
  if (!anchor) return;
  anchor.tabIndex = 0;
  if (rank < 0 || shown.view !== "layout") return;
  anchor.setAttribute("aria-current", "true");
  anchor.scrollIntoView({ block: "nearest" });
}

function sharingView() {
  const { findings, note } = profile.sharing;
  const accessRow = (access) => make("tr", {},
    cell(name(access.field)), cell(access.writes ? make("b", {}, "write") : "read"), cell(access.threads),
    cell(access.source, access.function && [" in ", name(access.function)]), countCell(access.samples));
  const card = (finding) => {
    const type = profile.types[finding.type];
    return make("article", { class: "card" },
      make("h2", {}, make("span", { class: "badge" }, finding.kind),
        type ? make("a", { class: "name", href: link({ type }) }, finding.subject) : name(finding.subject)),
      quiet(finding.facts.join(" · ")),
      table(["Member", "Access", "Threads", "Source line", "#Samples"], finding.accesses.map(accessRow)),
      make("p", {}, make("b", {}, "Fix: "), prose(finding.fix)));
  };
  return [
    make("h1", {}, "Sharing"),
    quiet("Cache lines that several threads used in the same period, with at least one writing."),
    note && make("p", { class: "callout" }, prose(note)),
    findings.map(card),
  ];
}

function summaryView() {
  const event = profile.events[shown.event];
  const shareCells = (item) => [cell(meter(heatOf(item))), numberCell(percent(heatOf(item))), countCell(figuresOf(item).samples)];
  const members = profile.types.flatMap((type) => hotMembers(type).map((member) => ({ type, member, figures: type.members[member].figures })));
  const memberRow = (item) => {
    const [, , , , , where] = figuresOf(item).sites[0];
    return make("tr", {},
      cell(make("a", { href: link({ type: item.type }) }, name(item.type.name))),
      cell(make("a", { href: link({ type: item.type, member: item.member }) }, name(item.type.members[item.member].path))),
      cell(profile.texts[where]),
      shareCells(item));
  };
  const unknown = hottestFirst(profile.unknown);
  const reasonRow = (reason) => make("tr", {}, make("td", { class: "whole" }, reason.label), make("td", { class: "quiet" }, prose(reason.remedy)), shareCells(reason));
  const buildRow = (build) => make("tr", {}, cell(name(build.path)), make("td", { class: "name quiet" }, build.id), shareCells(build));
  const advised = profile.types.filter((type) => type.advice).sort((a, b) => b.advice.gain_percent - a.advice.gain_percent);
  const adviceRow = (type) => make("tr", {},
    cell(make("a", { href: link({ type }) }, name(type.name))), cell(prose(type.advice.verdict)), numberCell(percent(type.advice.gain_percent)));
  const typed = profile.types.reduce((sum, type) => sum + heatOf(type), 0);
  const shares = ["", "#Percent", "#Samples"];
  return [
    make("h1", {}, "Summary"),
    profile.header.map((line) => quiet(line)),
    event && figureList([[`samples of ${event.name}`, count(event.samples)], ["have a type", percent(typed)], ["types", count(profile.types.filter(figuresOf).length)]]),
    profile.warnings.map((warning) => make("p", { class: "callout" }, prose(warning))),
    members.length > 0 && [make("h2", {}, "Hottest members"), table(["Type", "Member", "Hottest line", ...shares], hottestFirst(members).slice(0, 15).map(memberRow))],
    advised.length > 0 && [make("h2", {}, "Advice"), table(["Type", "Change", "#Gain, at most"], advised.map(adviceRow))],
    unknown.length > 0 && [make("h2", {}, "Samples without a type"), table(["Reason", "Remedy", ...shares], unknown.map(reasonRow))],
    make("h2", {}, "Binaries"),
    table(["Path", "Build id", ...shares], hottestFirst(profile.builds).map(buildRow)),
    make("br", {}),
    quiet(`Written by fieldprof ${profile.version}.`),
  ];
}
