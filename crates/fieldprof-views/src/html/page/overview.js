// The views of the whole profile: the sharing findings and the summary.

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

function ownerTable(owners) {
  const ownedRow = ({ type: place, label, percent: share, cause, pattern, place: where }) => {
    const type = profile.types[place];
    const text = [type?.name, label].filter(Boolean).join(".");
    return make("tr", {},
      make("td", { class: "member", style: "padding-left:26px" }, type ? make("a", { class: "name", href: link({ type }) }, text) : text),
      [cause, pattern, where].map((words) => make("td", { class: "whole" }, words)), cell(), numberCell(percent(share)));
  };
  const ownerRows = (owner) => [
    make("tr", {},
      cell(make("b", {}, name(owner.name)), " ", make("span", { class: "name quiet" }, owner.type)),
      make("td", { class: "whole" }, make("b", {}, owner.cause)), make("td", { colspan: 2 }, owner.working_set),
      cell(meter(owner.percent)), numberCell(make("b", {}, percent(owner.percent)))),
    owner.members.map(ownedRow),
  ];
  return table(["Owner and member", "Cause", "Pattern", "Hottest line", "", "#Percent"], owners.map(ownerRows));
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
      make("td", { class: "whole" }, profile.texts[where]),
      shareCells(item));
  };
  const unknown = hottestFirst(profile.unknown);
  const reasonCard = (reason) => make("article", { class: "card" },
    make("h3", {}, reason.label),
    quiet(`${percent(heatOf(reason))} · ${counted(figuresOf(reason).samples, "sample")}`, reason.remedy && [" · ", prose(reason.remedy)]),
    siteTable(figuresOf(reason)));
  const buildRow = (build) => make("tr", {}, cell(name(build.path)), make("td", { class: "name quiet" }, build.id), shareCells(build));
  const advised = profile.types.filter((type) => type.advice).sort((a, b) => b.advice.gain_percent - a.advice.gain_percent);
  const remedyRow = (remedy) => make("tr", {},
    cell(remedy.kind), cell([prose(remedy.action), quiet(prose(remedy.evidence))]), cell(name(remedy.source)), numberCell(percent(remedy.gain_percent)));
  const adviceRow = (type) => make("tr", {},
    cell(make("a", { href: link({ type }) }, name(type.name))), cell(prose(type.advice.verdict)), numberCell(percent(type.advice.gain_percent)));
  const typed = profile.types.reduce((sum, type) => sum + heatOf(type), 0);
  const shares = ["", "#Percent", "#Samples"];
  return [
    make("h1", {}, "Summary"),
    profile.headlines[shown.event] && make("p", { class: "callout" }, make("b", {}, profile.headlines[shown.event])),
    profile.header.map((line) => quiet(line)),
    event && figureList([[`samples of ${event.name}`, count(event.samples)], ["have a type", percent(typed)], ["types", count(profile.types.filter(figuresOf).length)]]),
    profile.warnings.map((warning) => make("p", { class: "callout" }, prose(warning))),
    profile.heap && heapView(profile.heap),
    profile.owners[shown.event]?.length > 0 && [make("h2", {}, "Whose data it is"), ownerTable(profile.owners[shown.event])],
    members.length > 0 && [make("h2", {}, "Hottest members"), table(["Type", "Member", "Hottest line", ...shares], hottestFirst(members).slice(0, 15).map(memberRow))],
    profile.remedies.length > 0 && [make("h2", {}, "Remedies"), table(["Kind", "Change", "Where", "#Expected gain"], profile.remedies.map(remedyRow))],
    advised.length > 0 && [make("h2", {}, "Advice"), table(["Type", "Change", "#Expected gain"], advised.map(adviceRow))],
    unknown.length > 0 && [make("h2", {}, "Samples without a type"), unknown.map(reasonCard)],
    make("h2", {}, "Binaries"),
    table(["Path", "Build id", ...shares], hottestFirst(profile.builds).map(buildRow)),
    make("br", {}),
    quiet(`Written by fieldprof ${profile.version}.`),
  ];
}
