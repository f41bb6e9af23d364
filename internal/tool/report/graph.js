// Draws the few functions around one, however many there are. Names only ever become text nodes.
"use strict";
const {nodes, way} = graph;
const WIDTH = 190, HEIGHT = 26, COLUMN = 220, ROW = 34, MOST = 14;
const callers = nodes.map(() => []);
nodes.forEach((node, from) => (node.o ??= []).forEach(to => callers[to].push(from)));

function shape(parent, name, attributes, text) {
  const element = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", name));
  for (const key in attributes) element.setAttribute(key, attributes[key]);
  if (text) element.textContent = text;
  return element;
}

function button(parent, id) {
  const element = parent.appendChild(document.createElement("button"));
  element.textContent = nodes[id].l;
  element.className = "s" + nodes[id].s;
  element.onclick = () => draw(id);
}

// Two columns of callers, the function, and two of callees. Those on the way come first, then those that ran.
function columnsAround(focus) {
  const placed = new Set([focus]), rank = id => way.includes(id) * 1000 + nodes[id].c;
  const next = (column, neighbours) => {
    const all = [...new Set(column.ids.flatMap(neighbours))].filter(id => !placed.has(id)).sort((a, b) => rank(b) - rank(a));
    all.slice(0, MOST).forEach(id => placed.add(id));
    return {ids: all.slice(0, MOST), more: Math.max(all.length - MOST, 0)};
  };
  const centre = {ids: [focus], more: 0}, up = next(centre, id => callers[id]), down = next(centre, id => nodes[id].o);
  return [next(up, id => callers[id]), up, centre, down, next(down, id => nodes[id].o)].filter(column => column.ids.length);
}

function draw(focus) {
  const columns = columnsAround(focus), rows = Math.max(...columns.map(column => column.ids.length)) + 1;
  const holder = document.getElementById("graph"), at = new Map();
  holder.replaceChildren();
  const svg = shape(holder, "svg", {width: columns.length * COLUMN, height: rows * ROW});
  columns.forEach(({ids, more}, x) => {
    ids.forEach((id, y) => at.set(id, [x * COLUMN + 1, (y + (rows - 1 - ids.length) / 2) * ROW + 2]));
    if (more) shape(svg, "text", {x: x * COLUMN + 6, y: rows * ROW - 16}, `and ${more} more`);
  });
  for (const [id, [x, y]] of at) {
    for (const to of nodes[id].o.filter(to => at.get(to)?.[0] > x)) {
      const [x2, y2] = at.get(to), from = [x + WIDTH, y + HEIGHT / 2], onWay = way.includes(id) && way[way.indexOf(id) + 1] === to;
      shape(svg, "path", {d: `M${from} C${from[0] + 15},${from[1]} ${x2 - 15},${y2 + HEIGHT / 2} ${x2},${y2 + HEIGHT / 2}`, class: onWay ? "way" : ""});
    }
  }
  for (const [id, [x, y]] of at) {
    const node = nodes[id], group = shape(svg, "g", {transform: `translate(${x},${y})`});
    shape(group, "title", {}, `${node.l} at ${node.a}: ${["allowed", "tripwired", "target"][node.s]}, ${node.c}% of its blocks ran`);
    shape(group, "rect", {width: WIDTH, height: HEIGHT, rx: 3, class: "s" + node.s, "stroke-width": id === focus ? 2.5 : 1});
    shape(group, "rect", {y: HEIGHT - 4, width: WIDTH * node.c / 100, height: 4, class: "bar"});
    shape(group, "text", {x: 6, y: 16}, node.l.length > 24 ? "…" + node.l.slice(-23) : node.l);
    group.onclick = () => draw(id);
  }
}

const path = document.getElementById("way");
way.forEach((id, step) => {
  path.append(step ? "→" : "The way to the target: ");
  button(path, id);
});
document.getElementById("search").oninput = event => {
  const wanted = event.target.value.toLowerCase(), found = document.getElementById("found");
  found.replaceChildren();
  for (let id = 0; wanted && id < nodes.length && found.childElementCount < 30; id++) {
    if (nodes[id].l.toLowerCase().includes(wanted) || nodes[id].a === wanted) button(found, id);
  }
};
draw(graph.focus);
