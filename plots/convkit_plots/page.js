// Sorts and filters the tables, and names the dot under the pointer. Whatever comes from a result
// file is only ever compared as a string, or set as textContent.
"use strict";

const collator = new Intl.Collator("en", { numeric: true });

function setUpTable(box) {
  const table = box.querySelector("table");
  const [search, kind, count, more] = ["input", "select", "output", ".show-more"].map((selector) =>
    box.querySelector(selector));
  const headings = [...table.tHead.rows[0].cells];
  const original = [...table.tBodies];
  const page = Number(box.dataset.page);
  let layers = original;
  let most = page;

  function show() {
    const words = search.value.toLowerCase().split(/\s+/);
    let matches = 0;
    for (const layer of layers) {
      const text = layer.dataset.words.toLowerCase();
      const fits = words.every((word) => text.includes(word)) &&
        (!kind.value || layer.dataset.kinds.split(" ").includes(kind.value));
      layer.classList.toggle("later", !fits || ++matches > most);
    }
    count.textContent = `${matches} of ${layers.length}`;
    more.hidden = matches <= most;
  }

  // Figures start with the largest, and words with the first. A third click undoes the sort.
  function sortBy(heading) {
    const isText = heading.matches(".layer, .winner, .cause");
    const orders = isText ? ["ascending", "descending"] : ["descending", "ascending"];
    const order = orders[orders.indexOf(heading.getAttribute("aria-sort")) + 1];
    for (const other of headings) other.removeAttribute("aria-sort");
    layers = original;
    if (order) {
      heading.setAttribute("aria-sort", order);
      const key = (layer) => layer.rows[0].cells[heading.cellIndex].dataset.sort;
      const compare = isText ? collator.compare : (a, b) => a - b;
      const sign = order === "ascending" ? 1 : -1;
      const keyed = original.filter(key).map((layer) => [key(layer), layer]);
      keyed.sort(([a], [b]) => sign * compare(a, b));
      layers = [...keyed.map(([, layer]) => layer), ...original.filter((layer) => !key(layer))];
    }
    show();
    for (const layer of layers) table.append(layer);
  }

  // A link may lead to a layer that is filtered out, or not yet shown.
  function reveal(id) {
    const layer = document.getElementById(id);
    if (layer?.parentNode !== table) return;
    layer.classList.remove("later");
    layer.querySelector("details")?.setAttribute("open", "");
    layer.scrollIntoView({ block: "center" });
  }

  for (const heading of headings) heading.addEventListener("click", () => sortBy(heading));
  for (const control of [search, kind]) {
    control.addEventListener("input", () => {
      most = page;
      show();
    });
  }
  more.addEventListener("click", () => {
    most *= 3;
    show();
  });
  addEventListener("hashchange", () => reveal(location.hash.slice(1)));
  search.parentNode.hidden = layers.length < 2;
  show();
  reveal(location.hash.slice(1));
}

// A figure lists its dots as [x, y, x on a phone, y on a phone, layer, text]. Places are shares of
// the picture's size, and the layer is an index into a list of [name, shape].
function setUpFigure(figure) {
  const image = figure.querySelector("img");
  const phone = matchMedia(figure.querySelector("source").media);
  const [ring, tip] = [".ring", ".tip"].map((selector) => figure.querySelector(selector));
  let listed;

  function nearestDot(x, y, box, reach) {
    listed ??= JSON.parse(figure.dataset.dots);
    const first = phone.matches ? 2 : 0;
    let nearest = null;
    for (const dot of listed.dots) {
      const [left, top] = [dot[first] * box.width, dot[first + 1] * box.height];
      const distance = Math.hypot(left - x, top - y);
      if (distance >= reach) continue;
      reach = distance;
      nearest = { left, top, lines: [...listed.layers[dot[4]], dot[5]] };
    }
    return nearest;
  }

  function point(event) {
    const box = image.getBoundingClientRect();
    const reach = event.pointerType === "touch" ? 28 : 14;
    const dot = nearestDot(event.clientX - box.left, event.clientY - box.top, box, reach);
    ring.hidden = tip.hidden = !dot;
    if (!dot) return;
    dot.lines.forEach((line, i) => (tip.children[i].textContent = line));
    ring.style.left = `${dot.left}px`;
    ring.style.top = `${dot.top}px`;
    tip.style.left = "0";
    const rightmost = box.width - tip.offsetWidth - 4;
    tip.style.left = `${Math.max(4, Math.min(dot.left - tip.offsetWidth / 2, rightmost))}px`;
    tip.style.top = `${dot.top - tip.offsetHeight - 14}px`;
  }

  figure.addEventListener("pointermove", point);
  figure.addEventListener("pointerdown", point);
  // A finger leaves as soon as it is lifted, and the name must outlast that.
  figure.addEventListener("pointerleave", (event) => {
    if (event.pointerType !== "touch") ring.hidden = tip.hidden = true;
  });
}

// Without this script all rows must show. With it, most are hidden before they are ever laid out.
document.documentElement.className = "scripted";
addEventListener("DOMContentLoaded", () => {
  document.querySelectorAll(".layer-table").forEach(setUpTable);
  document.querySelectorAll("figure[data-dots]").forEach(setUpFigure);
});
