// One type: its picture, its advice and its members.

let showsColdMembers = false;

function typeView(type) {
  const figures = figuresOf(type);
  const findings = profile.sharing.findings.filter((finding) => profile.types[finding.type] === type);
  const toAdvice = () => byId("advice").scrollIntoView();
  return [
    make("h1", { class: "name" }, type.name),
    quiet(type.facts.join(" · ")),
    figures
      ? figureList([[`of ${profile.events[shown.event].name}`, percent(figures.percent)], ...countFigures(figures)])
      : make("p", { class: "callout" }, Object.keys(type.figures).length > 0 ? "This type has no samples of this event." : "This type's samples are counted in the types that hold it."),
    findings.slice(0, 3).map((finding) =>
      make("p", { class: "callout" }, make("b", {}, `${finding.kind}: `), name(finding.fields.join(", ")), " ",
        make("a", { href: link({ view: "sharing" }) }, "See the finding"))),
    type.advice && make("p", { class: "callout" }, make("b", {}, "Advice: "), type.advice.verdict, ". ",
      make("a", { href: link({}), onclick: (click) => (click.preventDefault(), toAdvice()) }, "See the advice")),
    figures && hottestMembers(type),
    memberPicture(type, type.pictures[shown.event] ?? Object.values(type.pictures)[0]),
    type.advice && adviceView(type, type.advice),
    memberTable(type),
  ];
}

// In a large type they may lie far down the picture.
function hottestMembers(type) {
  const chip = (index) => {
    const { level, share } = figuresOf(type.members[index]);
    return make("a", { href: link({ member: index }), "data-member": index },
      make("span", { class: `swatch h${level}` }), name(type.members[index].path), make("b", {}, percent(share)));
  };
  return make("p", { class: "chips" }, hotMembers(type).slice(0, 5).map(chip), make("span", { class: "quiet" }, "Click any member for its source lines."));
}

// Each picture is one stop for the Tab key; the arrows move within it.
function memberPicture(type, markup) {
  const frame = picture(markup);
  const cells = [...frame.querySelectorAll("[data-member]")];
  for (const element of cells) {
    const member = type.members[element.dataset.member];
    const figures = figuresOf(member);
    const title = document.createElementNS(element.namespaceURI, "title");
    title.textContent = [member.path, place(member), figures && counted(figures.samples, "sample")].filter(Boolean).join("\n");
    element.prepend(title);
    element.setAttribute("role", "button");
    element.setAttribute("tabindex", element === cells[0] ? 0 : -1);
  }
  frame.addEventListener("keydown", (press) => {
    const from = press.target.closest("[data-member]");
    const to = from && !press.altKey && neighbour(cells, from, press.key);
    if (!to) return;
    press.preventDefault();
    from.setAttribute("tabindex", -1);
    to.setAttribute("tabindex", 0);
    to.focus();
    choose(Number(to.dataset.member));
  });
  return frame;
}

function neighbour(cells, from, key) {
  if (key === "Enter" || key === " ") return from;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -1, ArrowDown: 1 }[key];
  if (!step) return null;
  if (key === "ArrowLeft" || key === "ArrowRight") return cells[cells.indexOf(from) + step] ?? from;
  const box = (element) => element.querySelector("rect").getBBox();
  const start = box(from);
  const middle = start.x + start.width / 2;
  const distance = (element) => {
    const { x, y, width } = box(element);
    const along = (y - start.y) * step;
    return along > 0 ? along * 1000 + Math.max(0, x - middle, middle - x - width) : Infinity;
  };
  return cells.reduce((best, element) => (distance(element) < distance(best) ? element : best), from);
}

function place(member) {
  const size = member.bits ? counted(member.bits, "bit") : counted(member.size, "byte");
  return `offset ${member.offset} (0x${member.offset.toString(16)}) · ${size}`;
}

function adviceView(type, advice) {
  const side = ({ title, caption, picture }) => make("div", {}, make("h3", {}, title), quiet(caption), memberPicture(type, picture));
  return [
    make("h2", { id: "advice" }, "Advised layout"),
    make("p", {}, `${advice.verdict[0].toUpperCase()}${advice.verdict.slice(1)}. `, make("span", { class: "quiet" }, `That would save at most ${percent(advice.gain_percent)} of the samples; measure it.`)),
    make("div", { class: "pair" }, advice.sides.map(side)),
    make("ul", {}, advice.reasons.map(([member, reason]) => make("li", {}, member && [make("b", {}, name(member)), " "], prose(reason)))),
    advice.warnings.map((warning) => make("p", { class: "callout" }, prose(warning))),
    advice.declaration && make("details", {}, make("summary", {}, "The declaration"), make("pre", {}, advice.declaration)),
  ];
}

function memberTable(type) {
  const hasLatency = Boolean(figuresOf(type)?.latency);
  const row = (index) => {
    const member = type.members[index];
    const figures = figuresOf(member);
    const indent = showsColdMembers ? member.depth * 18 : 0;
    return make("tr", { "data-member": index, class: !figures && "cold" },
      make("td", { class: "cut", title: member.path, style: `width:55%;padding-left:${8 + indent}px` },
        make("span", { class: `swatch h${figures?.level ?? 0}` }),
        make("a", { class: "name", href: link({ member: index }) }, member.path)),
      make("td", { class: "cut name quiet", title: member.type, style: "width:35%" }, member.type),
      numberCell(String(member.offset)),
      numberCell(member.bits ? counted(member.bits, "bit") : count(member.size)),
      cell(figures && meter(figures.share)),
      numberCell(figures && percent(figures.share)),
      [figures?.samples, figures?.loads, figures?.stores].map(countCell),
      hasLatency && countCell(figures?.latency));
  };
  const titles = ["Member", "Type", "#Offset", "#Size", "", "#Of type", "#Samples", "#Loads", "#Stores", hasLatency && "#Latency"];
  const rows = () => table(titles, (showsColdMembers ? [...type.members.keys()] : hotMembers(type)).map(row));
  const holder = make("div", {}, rows());
  const toggle = (change) => {
    showsColdMembers = change.target.checked;
    fill(holder, [rows()]);
    markChosen();
  };
  const box = make("input", { type: "checkbox", checked: showsColdMembers && "", onchange: toggle });
  return [
    make("div", { class: "with-switch" }, make("h2", {}, "Members"), make("label", {}, box, " All, in order of offset")),
    holder,
  ];
}

function detailView(type, index) {
  const member = type.members[index];
  const figures = figuresOf(member);
  const head = [
    make("button", { class: "close", type: "button", "aria-label": "Close", onclick: () => choose(null) }, "✕"),
    make("h2", {}, name(member.path)),
    quiet(member.type && [name(member.type), " · "], place(member), ` · cache line ${Math.floor(member.offset / profile.line_size)}`),
  ];
  if (!figures) return [head, make("p", {}, "No sample names this member.")];
  const shares = [["of this type", percent(figures.share)], ["of all", percent(figures.percent)]];
  const isInside = (other) => {
    const between = type.members.slice(index + 1, other + 1);
    return other > index && between.every((inner) => inner.depth > member.depth);
  };
  const inside = hotMembers(type).filter(isInside).slice(0, 12);
  const toMember = (other) => [" ", make("a", { class: "name", href: link({ member: other }) }, type.members[other].path), ` ${percent(figuresOf(type.members[other]).share)} `];
  return [
    head,
    figureList([...shares, ...countFigures(figures), !figures.latency && ["latency", "not sampled"], ...(figures.memory ?? [])]),
    figures.notes && quiet(figures.notes),
    inside.length > 0 && make("p", {}, "Within it:", inside.map(toMember)),
    figures.sites && siteTable(figures),
  ];
}

function siteTable(figures) {
  const row = ([samples, share, loads, stores, latency, ...texts]) => {
    const [where, path, routine, , code, withheld] = texts.map((text) => profile.texts[text]);
    return make("tr", {},
      numberCell(percent(share)),
      [samples, loads, stores].map(countCell),
      figures.latency && countCell(latency),
      cell(code && make("code", {}, code), make("small", { title: path }, where, routine && [" in ", name(routine)], withheld && ` · not quoted, since ${withheld}`)));
  };
  return [
    table(["#Share", "#Samples", "#Loads", "#Stores", Boolean(figures.latency) && "#Latency", "Source line"], figures.sites.map(row)),
    figures.more_sites && quiet(`and ${counted(figures.more_sites, "colder line")}`),
  ];
}
