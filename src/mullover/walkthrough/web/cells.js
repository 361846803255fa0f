// Paints one cell. Each of its states has a shape of its own, beside its colour.

const PALETTE = ["#14161a", "#1e6fe0", "#e5392f", "#2fb344", "#f6d01d", "#9aa0a6", "#e23fb1", "#f58220", "#7fd4f5", "#8a1c32"];
const hue = (number) => PALETTE[number] ?? `hsl(${(number * 137.5) % 360} 60% 55%)`;
const NODE_HUES = [1, 4, 3, 6, 7, 8, 5, 9, 2, 0]; // red comes late, since it marks conflicts
const LEGIBLE = 15; // pixels of a cell, below which it has no text

/** Paints cells of one size, each from its corner (x, y). */
class Painter {
  constructor(pen, size, picture, round = false) {
    Object.assign(this, { pen, size, picture, round });
    Object.assign(pen, { textAlign: "center", textBaseline: "middle" });
  }

  /** Positions and lengths below are in cells. */
  box(colour, left = 0, top = 0, width = 1, height = width, alpha = 1) {
    const { pen, size } = this;
    pen.fillStyle = colour;
    pen.globalAlpha = alpha;
    pen.fillRect(this.x + left * size, this.y + top * size, width * size, height * size);
    pen.globalAlpha = 1;
  }

  square(colour, side, alpha = 1) {
    this.box(colour, (1 - side) / 2, (1 - side) / 2, side, side, alpha);
  }

  circle(radius, { fill, stroke, width = 0.06, dashed = false, alpha = 1, at = [0.5, 0.5] }) {
    const { pen, size } = this;
    pen.beginPath();
    pen.arc(this.x + at[0] * size, this.y + at[1] * size, radius * size, 0, 2 * Math.PI);
    Object.assign(pen, { fillStyle: fill, strokeStyle: stroke, lineWidth: Math.max(1.2, width * size), globalAlpha: alpha });
    pen.setLineDash(dashed ? [size / 8, size / 11] : []);
    if (fill) pen.fill();
    if (stroke) pen.stroke();
    pen.setLineDash([]);
    pen.globalAlpha = 1;
  }

  strokes(colour, width, lines, alpha = 1) {
    const { pen, size } = this;
    pen.beginPath();
    for (const [left, top, right, bottom] of lines) {
      pen.moveTo(this.x + left * size, this.y + top * size);
      pen.lineTo(this.x + right * size, this.y + bottom * size);
    }
    Object.assign(pen, { strokeStyle: colour, lineWidth: Math.max(1, width * size), globalAlpha: alpha }).stroke();
    pen.globalAlpha = 1;
  }

  write(text, colour, height, { at = [0.5, 0.5], weight = 400, alpha = 1, room = 0.86 } = {}) {
    const { pen, size } = this, font = `${weight} ${Math.round(height * size * 2) / 2}px ${colours.font}`;
    if (font !== this.font) pen.font = this.font = font;
    Object.assign(pen, { fillStyle: colour, globalAlpha: alpha });
    pen.fillText(text, this.x + at[0] * size, this.y + (at[1] + height * 0.06) * size, room * size);
    pen.globalAlpha = 1;
  }

  ground(colour) {
    if (this.round) this.circle(0.5, { fill: colour, stroke: colours.soft, width: 0.025 });
    else this.box(colour);
  }

  paint(cell, x, y) {
    [this.x, this.y] = [x, y];
    const plain = this.round ? colours.card : cell.lit && colours.glow;
    const ground = cell.wall ? colours.wall : cell.marks & PINNED ? colours["pin-tint"] : cell.given ? colours.given : plain;
    if (ground) this.ground(ground);
    if (cell.marks & CLASH && this.picture.style === "symbols") this.hatch(); // under digits, and over all else
    if (!cell.wall) this[this.picture.style](cell);
    if (cell.clue !== undefined) this.clue(cell);
    if (cell.marks) this.marks(cell.marks);
  }

  symbols(cell) {
    const { symbols } = this.picture;
    if (cell.given && cell.clue) return;
    if (cell.text !== undefined) return this.number(cell.text);
    if (cell.value < 0) return this.candidates(cell);
    const tiny = this.size < LEGIBLE * 0.8, fill = symbols.length === 2 ? [colours.line, colours.accent][cell.value] : hue(NODE_HUES[cell.value] ?? cell.value);
    if (this.round) this.circle(0.48, { fill, alpha: (tiny ? 1 : 0.45) * (0.4 + 0.6 * cell.chance) });
    if (tiny) return this.round || this.square(fill, 0.8, cell.chance);
    const rivals = cell.candidates.filter(({ value }) => value !== cell.value).sort((a, b) => b.chance - a.chance).slice(0, 3);
    const colour = cell.given || this.round ? colours.ink : cell.marks & PINNED ? colours.pin : colours.accent;
    const longest = Math.max(symbols[0].length, symbols.at(-1).length);
    const unsure = cell.chance < 1 && this.size >= 2 * LEGIBLE, height = (unsure ? 0.5 : 0.58) / Math.max(1, longest / 2);
    const weight = cell.given || cell.marks & PINNED ? 700 : 400;
    this.write(symbols[cell.value], colour, height, { weight, alpha: 0.55 + 0.45 * cell.chance, at: [0.5, unsure ? 0.54 : 0.5] });
    if (unsure) this.write(rivals.map(({ value }) => symbols[value]).join(" "), colours.soft, 0.21, { at: [0.5, 0.18] });
    this.bar(cell.chance);
  }

  /** A real number, whose size shades the cell. */
  number(text) {
    const short = text.replace("≈ ", ""), share = Number(short) / this.picture.largest;
    if (share >= 0) this.circle(0.48, { fill: colours.accent, alpha: 0.6 - 0.5 * Math.min(share, 1) });
    if (this.size >= LEGIBLE) this.write(short.replace("no path", "∞"), colours.ink, 0.36);
  }

  /** Each has its own place in the cell, and is the stronger the likelier it is. */
  candidates(cell) {
    const { symbols } = this.picture, across = Math.ceil(Math.sqrt(symbols.length)), down = Math.ceil(symbols.length / across);
    const span = this.round ? 0.66 : 0.9, pitch = span / across;
    for (const { value, chance, dropped } of cell.candidates) {
      const at = [0.5 + ((value % across) + 0.5 - across / 2) * pitch, 0.5 + (Math.floor(value / across) + 0.5 - down / 2) * pitch];
      const colour = dropped ? colours.bad : colours.ink, alpha = dropped ? 0.55 : Math.min(1, 0.45 + chance);
      if (!dropped && chance > 0.2) this.circle(pitch * 0.52, { fill: colours.accent, alpha: 0.38 * chance, at });
      if (pitch * this.size >= 7) this.write(symbols[value], colour, Math.min(0.3, pitch * 0.84), { at, alpha, room: pitch });
      else if (!dropped) this.circle(pitch * 0.22, { fill: colour, alpha, at });
      const [x, y] = at, reach = pitch * 0.36;
      if (dropped) this.strokes(colours.bad, 0.015, [[x - reach, y + reach, x + reach, y - reach]], 0.7);
    }
  }

  bar(chance) {
    if (chance >= 1 || this.size < LEGIBLE) return;
    const width = this.round ? 0.5 : 0.76, top = this.round ? 0.8 : 0.86;
    this.box(colours.line, (1 - width) / 2, top, width, 0.06);
    this.box(colours.accent, (1 - width) / 2, top, width * chance, 0.06);
  }

  /** A cell of two values. Until it is sure, the mark's area is the chance of the value 1. */
  either(cell, mark) {
    if (cell.given) return;
    const chance = cell.candidates.find(({ value }) => value === 1)?.chance ?? 0;
    const falling = cell.candidates.find(({ dropped }) => dropped)?.value;
    if (cell.value === 1) mark(Math.sqrt(Math.max(chance, 0.5)), 1);
    else if (chance > 0) mark(0.8 * Math.sqrt(chance), falling === 0 ? 0.6 : this.size < LEGIBLE ? 0.5 : 0.28);
    if (this.size < LEGIBLE * 0.6) return;
    if (cell.value === 0 && this.picture.style !== "path") this.circle(0.06, { fill: colours.soft });
    if (falling === 1) this.strokes(colours.bad, 0.03, [[0.36, 0.64, 0.64, 0.36]], 0.7);
  }

  shade(cell) {
    this.either(cell, (side, alpha) => this.square(colours.shade, side * 0.94, alpha));
  }

  path(cell) {
    this.either(cell, (side, alpha) => this.square(colours.accent, side * (this.size < 8 ? 1 : 0.72), alpha));
  }

  bulb(cell) {
    this.either(cell, (side, alpha) => this.circle(0.31 * side, { fill: colours.accent, alpha }));
  }

  colours(cell) {
    const { colours: numbers, symbols } = this.picture;
    if (cell.value < 0) return this.circle(0.05, { fill: colours.soft });
    if (cell.value >= numbers.length) return this.box(colours.given, 0, 0, 1, 1, cell.value === numbers.length ? 1 : 0.5);
    const number = numbers[cell.value];
    this.square(hue(number), 0.97 * Math.sqrt(Math.max(cell.chance, 0.25)));
    if (this.size >= LEGIBLE) this.write(symbols[cell.value], [0, 1, 2, 9].includes(number) ? "#fff" : "#000", 0.34);
  }

  clue(cell) {
    const { style, rooms } = this.picture;
    if (style === "path") {
      const radius = Math.max(0.55, 7 / this.size);
      this.circle(radius, { fill: colours.good });
      return this.write(cell.clue, colours.card, 1.4 * radius, { weight: 700, room: 2 * radius });
    }
    if (this.size < LEGIBLE * 0.6) return;
    const colour = cell.wall ? colours["on-wall"] : style === "shade" && cell.value === 1 ? colours.card : colours.ink;
    if (style === "symbols" && cell.given) this.write(cell.clue, colour, 0.3, { weight: 700 });
    else if (this.round) this.badge(cell.clue, colours.ink, [0.92, 0.08], 0.21);
    else if (style === "symbols") this.write(cell.clue, colour, 0.26, { weight: 700, at: [0.84, 0.52], room: 0.2 });
    else if (rooms) this.write(cell.clue, colour, 0.42, { weight: 700, at: [0.25, 0.28], room: 0.44 });
    else this.write(cell.clue, colour, cell.clue.length > 2 ? 0.4 : 0.54, { weight: 700 });
  }

  hatch() {
    const lines = this.round ? [[0.15, 0.85, 0.85, 0.15], [0.03, 0.6, 0.6, 0.03], [0.4, 0.97, 0.97, 0.4]]
      : [0.25, 0.5, 0.75, 1].flatMap((n) => [[0, n, n, 0], ...(n < 1 ? [[n, 1, 1, n]] : [])]);
    this.strokes(colours.bad, 0.04, lines, this.picture.style === "symbols" ? 0.27 : 0.8);
  }

  marks(marks) {
    const radius = Math.max(this.round ? 0.61 : 0.42, (marks & PINNED && this.picture.style === "path" ? 0 : 4) / this.size);
    if (marks & CLASH && this.round) this.circle(0.5, { stroke: colours.bad, width: 0.08 });
    else if (marks & CLASH && this.picture.style !== "symbols") this.hatch();
    if (marks & PINNED && this.size >= LEGIBLE && this.picture.style !== "symbols") this.circle(radius - 0.06, { stroke: colours.card });
    if (marks & (PINNED | NEXT)) this.circle(radius, { stroke: colours.pin, dashed: !(marks & PINNED) });
    if (marks & ALARM) {
      this.strokes(colours.bad, 0.07, [[0, 0.04, 1, 0.04], [0.96, 0, 0.96, 1], [1, 0.96, 0, 0.96], [0.04, 1, 0.04, 0]]);
      if (this.size >= LEGIBLE) this.badge("!", colours.bad, [0.81, 0.19], 0.17);
    }
  }

  badge(text, fill, at, radius) {
    this.circle(radius, { fill, at });
    this.write(text, colours.card, (text.length > 1 ? 1.1 : 1.6) * radius, { weight: 700, at, room: 1.7 * radius });
  }
}
