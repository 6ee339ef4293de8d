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
      : make("p", { class: "callout" }, otherEvents(type, null) ?? "This type's samples are counted in the types that hold it."),
    whyLine(figures),
    findings.slice(0, 3).map((finding) =>
      make("p", { class: "callout" }, make("b", {}, `${finding.kind}: `), name(finding.fields.join(", ")), " ",
        make("a", { href: link({ view: "sharing" }) }, "See the finding"))),
    type.advice && make("p", { class: "callout" }, make("b", {}, "Advice: "), type.advice.verdict, ". ",
      make("a", { href: link({}), onclick: (click) => (click.preventDefault(), toAdvice()) }, "See the advice")),
    figures && hottestMembers(type),
    memberPicture(type, ofThisEvent(type.pictures)),
    type.advice && adviceView(type, type.advice),
    memberTable(type),
  ];
}

const whyLine = (figures) => figures?.why && make("p", {}, make("b", {}, "Why: "), figures.why.join(" · "));

const ofThisEvent = (byEvent) => byEvent[shown.event] ?? Object.values(byEvent)[0];

// Where a type or member has its samples, if it has none of this event.
function otherEvents(type, member) {
  const toEvent = ([event, { samples }], place) => [place > 0 && ", ",
    make("a", { href: link({ member, event: Number(event) }) }, `${counted(samples, "sample")} of ${profile.events[event].name}`)];
  const others = Object.entries((type.members[member] ?? type).figures ?? {});
  return others.length > 0 ? ["It has ", others.map(toEvent), `, and none of ${profile.events[shown.event].name}.`] : null;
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

function place(member) {
  const size = member.bits ? counted(member.bits, "bit") : counted(member.size, "byte");
  return `offset ${member.offset} (0x${member.offset.toString(16)}) · ${size}`;
}

function adviceView(type, advice) {
  const side = ({ title, pictures }) => {
    const { caption, drawings } = ofThisEvent(pictures);
    return make("div", {}, make("h3", {}, title), quiet(caption), memberPicture(type, drawings));
  };
  return [
    make("h2", { id: "advice" }, "Advised layout"),
    make("p", {}, `${advice.verdict[0].toUpperCase()}${advice.verdict.slice(1)}. `, make("span", { class: "quiet" }, `That should save about ${percent(advice.gain_percent)} of the samples; measure it.`)),
    advice.hot_lines && quiet(`Hot cache lines: ${advice.hot_lines}.`),
    make("div", { class: "pair" }, advice.sides.map(side)),
    make("ul", {}, advice.reasons.map(([member, reason]) => make("li", {}, member && [make("b", {}, name(member)), " "], prose(reason)))),
    advice.warnings.map((warning) => make("p", { class: "callout" }, prose(warning))),
    advice.declaration && declarationView(advice.declaration),
  ];
}

function declarationView(text) {
  const code = make("pre", {}, text);
  const copy = async ({ target }) => {
    try {
      await navigator.clipboard.writeText(text);
      target.textContent = "Copied";
    } catch {
      // A page that is served over plain HTTP has no clipboard.
      getSelection().selectAllChildren(code);
      target.textContent = document.execCommand("copy") ? "Copied" : "Press Ctrl-C";
    }
  };
  return make("div", { class: "declaration" },
    make("details", { open: "" }, make("summary", {}, "The declaration"), code),
    make("button", { type: "button", onclick: copy }, "Copy"));
}

function memberTable(type) {
  const hasLatency = Boolean(figuresOf(type)?.latency);
  const row = (index) => {
    const member = type.members[index];
    const figures = figuresOf(member);
    const indent = showsColdMembers ? member.depth * 18 : 0;
    return make("tr", { "data-member": index, class: !figures && "cold" },
      make("td", { class: "member", style: `padding-left:${8 + indent}px` },
        make("span", { class: `swatch h${figures?.level ?? 0}` }),
        make("a", { class: "name", href: link({ member: index }) }, member.path)),
      make("td", { class: "cut name quiet", title: member.type }, member.type),
      numberCell(String(member.offset)),
      numberCell(member.bits ? counted(member.bits, "bit") : count(member.size)),
      cell(figures && meter(figures.share)),
      numberCell(figures && percent(figures.share)),
      [figures?.samples, figures?.loads, figures?.stores].map(countCell),
      hasLatency && countCell(figures?.latency));
  };
  const titles = ["Member", "Type", "#Offset", "#Size", "", "#Of type", "#Samples", "#Loads", "#Stores", hasLatency && "#Latency"];
  const rows = () => table(titles, (showsColdMembers ? [...type.members.keys()].filter((index) => type.members[index].within === undefined) : hotMembers(type)).map(row));
  const holder = make("div", { class: "members" }, rows());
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
  if (!figures) return [head, make("p", {}, otherEvents(type, index) ?? "No sample names this member.")];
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
    whyLine(figures),
    figures.notes && quiet(figures.notes),
    inside.length > 0 && make("p", {}, "Within it:", inside.map(toMember)),
    figures.sites && siteTable(figures),
  ];
}

function siteTable(figures) {
  const row = ([samples, share, loads, stores, latency, ...texts]) => {
    const [where, path, routine, binary, code, withheld] = texts.map((text) => profile.texts[text]);
    return make("tr", {},
      numberCell(percent(share)),
      [samples, loads, stores].map(countCell),
      figures.latency && countCell(latency),
      cell(code && make("code", {}, code), make("small", { title: path }, where, routine && [" in ", name(routine)], binary && ` (${binary})`, withheld && ` · not quoted, since ${withheld}`)));
  };
  const titles = ["#Share", "#Samples", "#Loads", "#Stores", Boolean(figures.latency) && "#Latency", "Source line"];
  return [
    make("div", { class: "sites" }, table(titles, figures.sites.map(row))),
    figures.more_sites && quiet(`and ${counted(figures.more_sites, "colder line")}`),
  ];
}
