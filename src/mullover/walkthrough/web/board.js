// A board on a canvas: where its cells lie, what is drawn between them, and which one is pointed at.

class Board {
  /** `tell` gets a description of the cell that is pointed at, or null. */
  constructor(canvas, search, tell) {
    const { picture, shape } = search;
    Object.assign(this, { canvas, search, picture, tell, pointed: -1 });
    this.count = picture.cells?.length ?? shape[0];
    this.rows = Math.ceil(this.count / picture.columns);
    const point = (event) => this.point(this.cellAt(event.offsetX, event.offsetY));
    canvas.addEventListener("pointermove", point);
    canvas.addEventListener("pointerdown", point);
    canvas.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && this.point(-1));
    canvas.addEventListener("keydown", (event) => {
      const down = picture.points ? 1 : picture.columns;
      const move = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -down, ArrowDown: down }[event.key];
      if (!move || !event.shiftKey) return;
      event.preventDefault();
      this.point(this.pointed < 0 ? 0 : clamp(this.pointed + move, 0, this.count - 1));
    });
  }

  /** Take as much of that room as the picture can use. */
  fit(width, height) {
    const { points, columns } = this.picture;
    if (points) {
      const [across, down] = [0, 1].map((axis) => points.reduce((most, point) => Math.max(most, point[axis]), 0.01));
      this.size = clamp((0.42 * Math.min(width, height)) / Math.sqrt(this.count), 4, 48);
      const margin = 0.65 * this.size + 12, scale = Math.min((width - 2 * margin) / across, (height - 2 * margin) / down);
      [this.width, this.height] = [across * scale + 2 * margin, down * scale + 2 * margin];
      this.corner = (cell) => points[cell].map((share) => margin + share * scale - this.size / 2);
    } else {
      const margin = this.picture.style === "path" ? 6 : 2;
      const pixels = Math.min((width - 2 * margin) / columns, (height - 2 * margin) / this.rows, 88) * devicePixelRatio;
      this.size = (pixels >= 4 ? Math.floor(pixels) : pixels) / devicePixelRatio;
      [this.width, this.height] = [columns * this.size + 2 * margin, this.rows * this.size + 2 * margin];
      this.corner = (cell) => [margin + (cell % columns) * this.size, margin + Math.floor(cell / columns) * this.size];
    }
    Object.assign(this.canvas.style, { width: `${this.width}px`, height: `${this.height}px` });
  }

  cellAt(x, y) {
    if (this.picture.points) {
      const reach = Math.max(this.size, 12) * 0.6;
      return this.picture.points.findIndex((_, cell) => {
        const [left, top] = this.corner(cell);
        return Math.hypot(left + this.size / 2 - x, top + this.size / 2 - y) < reach;
      });
    }
    const [left, top] = this.corner(0), column = Math.floor((x - left) / this.size), row = Math.floor((y - top) / this.size);
    const cell = row * this.picture.columns + column;
    return column >= 0 && column < this.picture.columns && row >= 0 && cell < this.count ? cell : -1;
  }

  point(cell) {
    if (cell === this.pointed) return;
    this.pointed = cell;
    this.show(this.frame);
  }

  cell(index) {
    const { cells, walls, clues } = this.picture, cell = this.search.read(this.frame, cells?.[index] ?? index);
    cell.wall = walls?.[index];
    cell.clue = clues[index];
    return cell;
  }

  show(frame) {
    this.frame = frame;
    const { picture, size } = this, pen = surface(this.canvas, this.width, this.height);
    const painter = new Painter(pen, size, picture, Boolean(picture.points));
    const lit = picture.style === "bulb" ? this.light() : null, last = [];
    if (picture.points) this.drawEdges(pen);
    for (let index = 0; index < this.count; index++) {
      const cell = this.cell(index);
      cell.lit = lit?.[index];
      if (cell.marks || cell.clue) last.push([cell, ...this.corner(index)]); // on a fine grid they reach over others
      else painter.paint(cell, ...this.corner(index));
    }
    const late = picture.style === "path";
    if (late) this.drawLines(pen);
    for (const entry of last) painter.paint(...entry);
    if (picture.points) this.drawNames(pen);
    else if (!late) this.drawLines(pen);
    if (this.pointed >= 0) Object.assign(pen, { strokeStyle: colours.accent, lineWidth: 2 }).strokeRect(...this.corner(this.pointed), size, size);
    this.tell(this.pointed < 0 ? null : this.describe(this.pointed));
  }

  /** The cells that Light-Up's bulbs shine on. */
  light() {
    const { columns, walls } = this.picture, lit = new Uint8Array(this.count);
    for (let bulb = 0; bulb < this.count; bulb++) {
      if (this.cell(bulb).value !== 1) continue;
      for (const [down, right] of [[0, 1], [1, 0], [0, -1], [-1, 0]]) {
        let row = Math.floor(bulb / columns), column = bulb % columns;
        for (; column >= 0 && column < columns && walls[row * columns + column] === 0; row += down, column += right) lit[row * columns + column] = 1;
      }
    }
    return lit;
  }

  drawLines(pen) {
    const { size, rows, picture: { columns, borders, style } } = this, [left, top] = this.corner(0);
    const fine = new Path2D(), heavy = new Path2D();
    const line = (path, x, y, across, down) => (path.moveTo(x, y), path.lineTo(x + across, y + down));
    if (size >= 8 && style !== "path") {
      for (let row = 1; row < rows; row++) line(fine, left, top + row * size, columns * size, 0);
      for (let column = 1; column < columns; column++) line(fine, left + column * size, top, 0, rows * size);
    }
    borders?.forEach((sides, cell) => {
      const [x, y] = this.corner(cell);
      if (sides & 1) line(heavy, x + size, y, 0, size);
      if (sides & 2) line(heavy, x, y + size, size, 0);
    });
    heavy.rect(left, top, columns * size, rows * size);
    Object.assign(pen, { strokeStyle: colours.line, lineWidth: 1 }).stroke(fine);
    Object.assign(pen, { strokeStyle: style === "path" ? colours.wall : colours.soft, lineWidth: size < 12 ? 1 : 2, lineCap: "square" }).stroke(heavy);
    pen.lineCap = "butt";
  }

  drawEdges(pen) {
    const { edges, weights, directed } = this.picture, radius = this.size / 2, path = new Path2D();
    const centre = (node) => this.corner(node).map((corner) => corner + radius);
    for (const [from, to] of edges) {
      const [x, y] = centre(from), [endX, endY] = centre(to), angle = Math.atan2(endY - y, endX - x);
      const tip = [endX - radius * Math.cos(angle), endY - radius * Math.sin(angle)], barb = Math.min(8, radius);
      path.moveTo(x, y);
      path.lineTo(...tip);
      for (const turn of directed ? [-0.45, 0.45] : []) {
        path.moveTo(...tip);
        path.lineTo(tip[0] - barb * Math.cos(angle + turn), tip[1] - barb * Math.sin(angle + turn));
      }
    }
    Object.assign(pen, { strokeStyle: colours.soft, lineWidth: 1.2, globalAlpha: 0.6 }).stroke(path);
    pen.globalAlpha = 1;
    if (this.size < 1.4 * LEGIBLE) return;
    weights.forEach((weight, edge) => {
      const [[x, y], [endX, endY]] = edges[edge].map(centre), along = directed ? 0.58 : 0.5;
      this.tag(pen, weight, x + along * (endX - x), y + along * (endY - y));
    });
  }

  drawNames(pen) {
    const { names, source } = this.picture, { size } = this;
    if (source !== null) {
      const [x, y] = this.corner(source), reach = Math.max(size * 0.18, 4);
      Object.assign(pen, { strokeStyle: colours.good, lineWidth: 2.5 }).beginPath();
      pen.roundRect(x - reach, y - reach, size + 2 * reach, size + 2 * reach, reach);
      pen.stroke();
    }
    if (size >= 1.4 * LEGIBLE) names.forEach((name, node) => this.tag(pen, name, this.corner(node)[0] + size / 2, this.corner(node)[1] + size + 8));
  }

  tag(pen, text, x, y) {
    const shown = text.length > 10 ? `${text.slice(0, 9)}…` : text;
    Object.assign(pen, { font: `10px ${colours.font}`, strokeStyle: colours.card, fillStyle: colours.soft, lineWidth: 3, lineJoin: "round" });
    pen.strokeText(shown, x, y);
    pen.fillText(shown, x, y);
  }

  describe(index) {
    const { names, columns, symbols, source } = this.picture, cell = this.cell(index);
    const name = names[index] ?? `r${Math.floor(index / columns) + 1}c${(index % columns) + 1}`;
    const odds = ({ value, chance, dropped }) => `${symbols[value]} (${dropped ? "dropped" : chance ? `${Math.round(100 * chance)}%` : "under 3%"})`;
    const ranked = cell.candidates.sort((a, b) => a.dropped - b.dropped || b.chance - a.chance);
    const parts = [cell.wall && "wall", cell.clue && `clue ${cell.clue}`, index === source && "the source"];
    if (cell.text !== undefined) parts.push(cell.text);
    else if (cell.given) parts.push(!cell.wall && !cell.clue && `given as ${symbols[cell.value]}`);
    else parts.push(ranked.length === 1 ? symbols[ranked[0].value] : ranked.slice(0, 16).map(odds).join(", "));
    const marks = [[PINNED, "pinned"], [NEXT, "pinned next"], [ALARM, "the network's alarm"], [CLASH, "breaks a rule"]];
    return `${name}: ${[...parts, ...marks.map(([mark, words]) => cell.marks & mark && words)].filter(Boolean).join(" · ")}`;
  }
}

/** A sample of each kind of cell that this search has. */
function drawLegend(list, search) {
  const { picture, narrower, shape, frames, marks } = search, two = ["shade", "bulb", "path"].includes(picture.style);
  const sample = (value, chances, more) => ({
    value, chance: chances[value], marks: 0, ...more,
    candidates: chances.map((chance, value) => ({ value, chance, dropped: chance < 0 })).filter(({ chance }) => chance),
  });
  const shown = two ? 1 : 0, sure = (more) => sample(shown, two ? [0, 1] : [1], more), real = frames.at(-1).texts;
  const unsure = two ? [sample(-1, [0.3, 0.7]), "open: the larger, the likelier"]
    : narrower ? [sample(-1, [0.7, 0.3].slice(0, shape[1])), "candidates: the bluer, the likelier"]
    : [sample(0, [0.6, 0.4].slice(0, shape[1])), picture.style === "colours" ? "the smaller, the less sure" : "unsure: rivals above, chance below"];
  const entries = [
    search.has_givens && !two && [sure({ given: true }), "given"],
    picture.walls && [sure({ wall: true }), "wall"],
    !real && [sure(), two ? picture.symbols[1] : narrower ? "decided" : "sure"],
    two && picture.style !== "path" && [sample(0, [1]), picture.symbols[0]],
    !real && unsure,
    narrower && [sample(-1, two ? [1, -1] : [0.2, -1].slice(-shape[1])), "dropped now"],
    marks & PINNED && [sure({ marks: PINNED }), "pinned hypothesis"],
    marks & NEXT && [sample(-1, [], { marks: NEXT }), "next guess"],
    marks & CLASH && [sample(-1, [], { marks: CLASH }), "breaks a rule"],
    marks & ALARM && [sample(-1, [], { marks: ALARM }), "network's alarm"],
  ];
  const size = 30, small = { ...picture, symbols: picture.symbols.slice(0, 2) };
  list.replaceChildren(...entries.filter(Boolean).map(([cell, words]) => {
    const item = document.createElement("li"), canvas = document.createElement("canvas"), pen = surface(canvas, size + 2, size + 2);
    canvas.style.width = canvas.style.height = `${size + 2}px`;
    new Painter(pen, size, small).paint(cell, 1, 1);
    Object.assign(pen, { strokeStyle: colours.line, lineWidth: 1 }).strokeRect(0.5, 0.5, size + 1, size + 1);
    item.append(canvas, words);
    return item;
  }));
  if (picture.source !== null) list.append(Object.assign(document.createElement("li"), { textContent: "The framed node is the source." }));
}

/** The input of a `grids` puzzle. */
function drawQuestion(canvas, picture) {
  const grid = picture.question, size = clamp(Math.floor(130 / Math.max(grid.length, grid[0].length)), 3, 26);
  const [width, height] = [grid[0].length * size, grid.length * size], painter = new Painter(surface(canvas, width, height), size, picture);
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  grid.forEach((row, r) => row.forEach((value, c) => painter.paint({ value, chance: 1 }, c * size, r * size)));
}
