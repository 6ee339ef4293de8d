// The heap at its peak: a bar for each type, parted into what is used and what is wasted.

const heapParts = [["used", "data"], ["cold", "cold data"], ["holes", "holes and padding"], ["rounding", "the allocator's rounding"]];

function heapView({ headline, types }) {
  const whole = (type) => type.parts.reduce((sum, bytes) => sum + bytes, 0);
  const longest = Math.max(1, ...types.map(whole));
  const part = (type) => ([kind, label], index) =>
    type.parts[index] > 0 && make("i", { class: kind, style: `width:${(100 * type.parts[index]) / longest}%`, title: `${label}: ${type.part_sizes[index]}` });
  const row = (type) => {
    const sampled = profile.types[type.place];
    return make("tr", {},
      cell(sampled ? make("a", { href: link({ type: sampled }) }, name(type.name)) : name(type.name), quiet(type.site)),
      make("td", { class: "bar" }, make("span", { class: "parts" }, heapParts.map(part(type)))),
      numberCell(type.size), countCell(type.objects));
  };
  return [
    make("h2", { id: "heap" }, "The heap by type"),
    quiet(`${headline}.`),
    make("p", { class: "parts key" }, heapParts.map(([kind, label]) => [make("i", { class: kind }), label])),
    table(["Type and site", "", "#Live", "#Objects"], types.map(row)),
  ];
}
