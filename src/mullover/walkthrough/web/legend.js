// What stands beside the board and never changes.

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
  const size = 30, small = { ...picture, symbols: picture.symbols.slice(0, picture.points ? 4 : 2) };
  list.replaceChildren(...entries.filter(Boolean).map(([cell, words]) => {
    const item = document.createElement("li"), canvas = document.createElement("canvas"), pen = surface(canvas, size + 2, size + 2);
    canvas.style.width = canvas.style.height = `${size + 2}px`;
    if (picture.points) new Painter(pen, size - 6, small, true).paint(cell, 4, 4);
    else new Painter(pen, size, small).paint(cell, 1, 1);
    if (!picture.points) Object.assign(pen, { strokeStyle: colours.line, lineWidth: 1 }).strokeRect(0.5, 0.5, size + 1, size + 1);
    item.append(canvas, words);
    return item;
  }));
  const more = [picture.source !== null && "The framed node is the start.", real && "Each shows its estimate: the bluer, the smaller."];
  for (const textContent of more.filter(Boolean)) list.append(Object.assign(document.createElement("li"), { textContent }));
}

/** The input of a `grids` puzzle. */
function drawQuestion(canvas, picture) {
  const grid = picture.question, size = clamp(Math.floor(130 / Math.max(grid.length, grid[0].length)), 3, 26);
  const [width, height] = [grid[0].length * size, grid.length * size], painter = new Painter(surface(canvas, width, height), size, picture);
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  grid.forEach((row, r) => row.forEach((value, c) => painter.paint({ value, chance: 1 }, c * size, r * size)));
}
