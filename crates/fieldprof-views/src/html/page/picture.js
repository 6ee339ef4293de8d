// A type's picture, in the width that suits the window.

// Below this scale the text is too small, so the picture scrolls instead.
const SMALLEST_SCALE = 0.92;
const LARGEST_SCALE = 1.32;

// `drawings` are pairs of a width and markup, widest first. Each picture is one stop for the Tab key;
// the arrows move within it.
function memberPicture(type, drawings) {
  const frame = make("div", { class: "frame" });
  let [cells, current] = [[], null];
  frame.fit = () => {
    const drawing = drawings.find(([width]) => width * SMALLEST_SCALE <= frame.clientWidth) ?? drawings.at(-1);
    if (drawing === current) return;
    const [width, markup] = (current = drawing);
    const focused = frame.contains(document.activeElement) && document.activeElement.dataset.member;
    // The only markup in the profile. It was written with every name escaped.
    frame.innerHTML = markup;
    Object.assign(frame.firstChild.style, { minWidth: `${width * SMALLEST_SCALE}px`, maxWidth: `${width * LARGEST_SCALE}px` });
    cells = [...frame.querySelectorAll("[data-member]")];
    cells.forEach((element, index) => makeButton(element, type.members[element.dataset.member], index === 0));
    cells.find((element) => element.dataset.member === focused)?.focus();
  };
  frame.addEventListener("keydown", (press) => {
    const from = press.target.closest("[data-member]");
    const to = from && !press.altKey && neighbour(cells, from, press.key);
    if (!to) return;
    press.preventDefault();
    from.setAttribute("tabindex", -1);
    to.setAttribute("tabindex", 0);
    to.focus();
    step(Number(to.dataset.member), to);
  });
  return frame;
}

const fitPictures = () => byId("main").querySelectorAll(".frame").forEach((frame) => frame.fit());

function makeButton(element, member, isFirst) {
  const figures = figuresOf(member);
  const title = document.createElementNS(element.namespaceURI, "title");
  title.textContent = [member.path, place(member), figures && counted(figures.samples, "sample")].filter(Boolean).join("\n");
  element.prepend(title);
  element.setAttribute("role", "button");
  element.setAttribute("tabindex", isFirst ? 0 : -1);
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
