// The search tree. A first child goes on in its parent's row, and the others start rows below.
// What follows a failed guess stands under the node that made it, so that a column is a number of open guesses.
// Only the nodes in sight are in the document, so that a large tree scrolls as smoothly as a small one.

const ROW = 32, NODE_HEIGHT = 24, GAP = 14;
const FATES = { "dead end": ["✕", "bad"], rejected: ["✕", "bad"], accepted: ["✓", "good"], fallback: ["◆", "unsure"] };

class Tree {
  /** `choose` gets the node that is clicked, or reached by the keys. */
  constructor(element, nodes, choose) {
    Object.assign(this, { element, nodes, rows: [], order: [], items: new Map() });
    const ruler = Object.assign(document.createElement("canvas").getContext("2d"), { font: `12px ${colours.font}` });
    const longest = nodes.reduce((most, node) => Math.max(most, ruler.measureText(node.label).width), 0);
    this.width = clamp(Math.ceil(longest) + 30, 64, 170);
    const waiting = nodes.filter((node) => !node.parent).reverse();
    while (waiting.length) {
      const node = waiting.pop(), { parent } = node;
      const below = node.kind === "ruled out";
      if (below || parent?.children[0] !== node) this.rows.push([]);
      node.level = parent ? parent.level + !below : 0;
      Object.assign(node, { x: 2 + node.level * (this.width + GAP), y: 4 + (this.rows.length - 1) * ROW, rank: this.order.length });
      this.rows.at(-1).push(node);
      this.order.push(node);
      waiting.push(...[...node.children].reverse());
    }
    for (const node of [...this.order].reverse()) {
      node.opening = node.frames[0] ?? node.children.find((child) => child.opening)?.opening;
    }

    const shape = (name, parent) => parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", name));
    const links = shape("svg", element), right = nodes.reduce((most, node) => Math.max(most, node.x), 0) + this.width + 4;
    Object.entries({ width: right, height: this.rows.length * ROW, "aria-hidden": true }).forEach((pair) => links.setAttribute(...pair));
    shape("path", links).setAttribute("d", nodes.map((node) => this.link(node)).join(""));
    (this.trail = shape("path", links)).classList.add("trail");

    element.addEventListener("scroll", () => this.render());
    element.addEventListener("click", (event) => {
      const item = event.target.closest(".node");
      if (item) choose(nodes[item.dataset.index]);
    });
    element.addEventListener("keydown", (event) => {
      const move = { ArrowUp: -1, ArrowDown: 1 }[event.key];
      if (!move || !nodes.length) return;
      event.preventDefault();
      choose(this.order[clamp((this.current?.rank ?? -1) + move, 0, nodes.length - 1)]);
    });
  }

  link({ parent, x, y }) {
    if (!parent) return "";
    if (x === parent.x) return `M${x + this.width / 2} ${parent.y + NODE_HEIGHT}V${y}`;
    const middle = y + NODE_HEIGHT / 2;
    return y === parent.y ? `M${parent.x + this.width} ${middle}H${x}` : `M${parent.x + this.width / 2} ${parent.y + NODE_HEIGHT}V${middle - 8}q0 8 8 8H${x}`;
  }

  /** Mark the node, and fade those that the search has not reached at this frame. */
  show(current, frame) {
    const { element } = this, moved = current !== this.current;
    Object.assign(this, { current, frame });
    if (moved) {
      let trail = "";
      for (let node = current; node; node = node.parent) trail += this.link(node);
      this.trail.setAttribute("d", trail);
      const { x, y } = current ?? { x: 0, y: 0 }, { clientWidth, clientHeight, scrollLeft, scrollTop } = element;
      const ahead = Math.min(this.width, clientWidth / 5); // so that where it leads is in sight
      if (x < scrollLeft || x + this.width + ahead > scrollLeft + clientWidth) element.scrollLeft = x + this.width - 0.7 * clientWidth;
      if (y < scrollTop || y + ROW > scrollTop + clientHeight) element.scrollTop = y - 0.55 * clientHeight;
    }
    this.render();
  }

  render() {
    const { element, items, current } = this, { scrollTop, scrollLeft, clientHeight, clientWidth } = element;
    const rows = this.rows.slice(Math.max(0, Math.floor(scrollTop / ROW) - 4), Math.ceil((scrollTop + clientHeight) / ROW) + 4);
    const seen = new Set(rows.flat().filter(({ x }) => x > scrollLeft - 300 && x < scrollLeft + clientWidth + 200));
    if (current) seen.add(current);
    for (const [node, item] of items) {
      if (!seen.has(node) && items.delete(node)) item.remove();
    }
    for (const node of seen) {
      if (!items.has(node)) items.set(node, element.appendChild(this.item(node)));
      items.get(node).setAttribute("aria-selected", node === current);
      items.get(node).classList.toggle("later", this.frame.index > 0 && node.opening?.index > this.frame.index);
    }
    if (current) element.setAttribute("aria-activedescendant", items.get(current).id);
    else element.removeAttribute("aria-activedescendant");
  }

  item(node) {
    const item = document.createElement("div"), [sign, tone] = FATES[node.fate] ?? [];
    Object.assign(item, { id: `node-${node.index}`, className: `node ${node.kind.replace(" ", "-")}`, title: node.about, textContent: node.label });
    Object.assign(item.style, { left: `${node.x}px`, top: `${node.y}px`, width: `${this.width}px` });
    const told = { role: "treeitem", "aria-level": node.level + 1, "aria-label": `${node.label} ${node.fate}`.trim(), "data-index": node.index };
    Object.entries(told).forEach((pair) => item.setAttribute(...pair));
    const goesOn = node.fate === "rejected" && node.children.some((child) => child.continues && child.kind === "pin");
    if (sign && !goesOn) item.prepend(Object.assign(document.createElement("b"), { className: tone, textContent: `${sign} ` }));
    return item;
  }
}
