// A board on a canvas: where its cells lie, what is drawn between them, and which one is pointed at.

class Board {
  /** `tell` gets a description of the cell that is pointed at, or null. */
  constructor(canvas, search, tell) {
    const { picture, shape } = search;
    Object.assign(this, { canvas, search, picture, tell, pointed: -1, ends: Object.keys(picture.clues).map(Number) });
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
    const { points, columns, weights, spacing } = this.picture;
    if (points) {
      const [across, down] = [0, 1].map((axis) => points.reduce((most, point) => Math.max(most, point[axis]), 0.01));
      const reach = (margin) => Math.min((width - 2 * margin) / across, (height - 2 * margin) / down);
      this.size = clamp((weights.length ? 0.52 : 0.64) * reach(30) * spacing, 3, 46);
      const margin = 0.65 * this.size + 16, scale = reach(margin);
      [this.width, this.height] = [across * scale + 2 * margin, down * scale + 2 * margin];
      this.corner = (cell) => points[cell].map((share) => margin + share * scale - this.size / 2);
    } else {
      const margin = this.picture.style === "path" ? 6 : 2;
      const pixels = Math.min((width - 2 * margin) / columns, (height - 2 * margin) / this.rows, 88) * devicePixelRatio;
      this.size = (pixels >= 4 ? Math.floor(pixels) : pixels) / devicePixelRatio;
      [this.width, this.height] = [columns * this.size + 2 * margin, this.rows * this.size + 2 * margin];
      this.corner = (cell) => [margin + (cell % columns) * this.size, margin + Math.floor(cell / columns) * this.size];
    }
    this.walls = null;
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
    const maze = picture.style === "path"; // which may have a million cells, few of which change
    if (maze) pen.drawImage((this.walls ??= this.drawWalls()), 0, 0, this.width, this.height);
    for (let index = 0; index < this.count; index++) {
      if (maze && this.search.blank(frame, index) && index !== this.ends[0] && index !== this.ends[1]) continue;
      const cell = this.cell(index);
      cell.lit = lit?.[index];
      if (cell.marks || cell.clue) last.push([cell, ...this.corner(index)]); // on a fine grid they reach over others
      else painter.paint(cell, ...this.corner(index));
    }
    for (const entry of last.sort(([a], [b]) => Boolean(a.clue) - Boolean(b.clue))) painter.paint(...entry);
    if (picture.points) this.drawNames(pen);
    else if (!maze) this.drawLines(pen);
    if (picture.source !== null) this.frameSource(pen);
    if (this.pointed >= 0) Object.assign(pen, { strokeStyle: colours.accent, lineWidth: 2 }).strokeRect(...this.corner(this.pointed), size, size);
    this.tell(this.pointed < 0 ? null : this.describe(this.pointed));
  }

  drawWalls() {
    const layer = document.createElement("canvas"), pen = surface(layer, this.width, this.height);
    pen.fillStyle = colours.wall;
    this.picture.walls.forEach((wall, cell) => wall && pen.fillRect(...this.corner(cell), this.size, this.size));
    this.drawLines(pen);
    return layer;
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
    const { edges, weights, directed } = this.picture, radius = this.size / 2, plain = new Path2D(), broken = new Path2D();
    const fault = (node) => (this.cell(node).marks & CLASH ? this.cell(node).value : NaN);
    const centre = (node) => this.corner(node).map((corner) => corner + radius);
    for (const [from, to] of edges) {
      const [x, y] = centre(from), [endX, endY] = centre(to), angle = Math.atan2(endY - y, endX - x);
      const tip = [endX - radius * Math.cos(angle), endY - radius * Math.sin(angle)], barb = Math.min(8, radius);
      const path = this.search.marks & CLASH && fault(from) === fault(to) ? broken : plain;
      path.moveTo(x, y);
      path.lineTo(...tip);
      for (const turn of directed ? [-0.45, 0.45] : []) {
        path.moveTo(...tip);
        path.lineTo(tip[0] - barb * Math.cos(angle + turn), tip[1] - barb * Math.sin(angle + turn));
      }
    }
    Object.assign(pen, { strokeStyle: colours.soft, lineWidth: 1.2, globalAlpha: 0.6 }).stroke(plain);
    Object.assign(pen, { strokeStyle: colours.bad, lineWidth: 2.5, globalAlpha: 1 }).stroke(broken);
    if (this.size < 1.4 * LEGIBLE) return;
    weights.forEach((weight, edge) => {
      const [[x, y], [endX, endY]] = edges[edge].map(centre), along = directed ? 0.58 : 0.5;
      this.tag(pen, weight, x + along * (endX - x), y + along * (endY - y));
    });
  }

  frameSource(pen) {
    const [x, y] = this.corner(this.picture.source), side = this.size + 6;
    Object.assign(pen, { strokeStyle: colours.good, lineWidth: 2.5 }).strokeRect(x - 3, y - 3, side, side);
  }

  drawNames(pen) {
    const { picture: { names }, size } = this;
    if (size >= 1.4 * LEGIBLE) names.forEach((name, node) => this.tag(pen, name, this.corner(node)[0] + size / 2, this.corner(node)[1] + size + 10));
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
    const parts = [cell.wall && "wall", cell.clue && `clue ${cell.clue}`, index === source && "the start"];
    if (cell.text !== undefined) parts.push(cell.text);
    else if (cell.given) parts.push(!cell.wall && !cell.clue && `given as ${symbols[cell.value]}`);
    else parts.push(ranked.length === 1 ? symbols[ranked[0].value] : ranked.slice(0, 16).map(odds).join(", "));
    const marks = [[PINNED, "pinned"], [NEXT, "pinned next"], [ALARM, "the network's alarm"], [CLASH, "breaks a rule"]];
    return `${name}: ${[...parts, ...marks.map(([mark, words]) => cell.marks & mark && words)].filter(Boolean).join(" · ")}`;
  }
}
