// Curves along the steps, with a cursor. The curves are drawn once, and only the cursor at each step.

/** For confidences: even in the logit and labelled in chances, so that 99% and 99.9% are told apart. */
function logitScale(frames, threshold) {
  const logits = [threshold, ...frames.map((frame) => frame.confidence)];
  const low = clamp(Math.min(...logits) - 0.5, -10, -2.5), high = clamp(Math.max(...logits) + 0.5, 2.5, 10);
  const tick = (...percents) => percents.map((share) => [Math.log(share / (100 - share)), `${share}%`]).find(([at]) => low <= at && at <= high);
  return { low, high, ticks: [tick(0.1, 1, 10), tick(50), tick(99.9, 99, 90)] };
}

class Chart {
  /**
   * `series` are {runs, colour, dashed, filled}, where each run is a list of [x, y] that is drawn as one line.
   * `scale` has low, high and ticks; `level` is a [y, label] to mark; `seek` gets the x that is pointed at.
   */
  constructor(canvas, { series, scale, first, last, level, axis, seek }) {
    Object.assign(this, { canvas, series, scale, first, level, axis, last: Math.max(last, first + 1) });
    const point = (event) => event.buttons & 1 && seek(first + ((event.offsetX - this.left) / this.across) * (this.last - first));
    canvas.addEventListener("pointerdown", point);
    canvas.addEventListener("pointermove", point);
  }

  x(value) {
    return this.left + ((value - this.first) / (this.last - this.first)) * this.across;
  }

  y(value) {
    const { low, high } = this.scale;
    return this.bottom - ((clamp(value, low, high) - low) / (high - low || 1)) * (this.bottom - 7);
  }

  fit() {
    [this.width, this.height] = [this.canvas.clientWidth, this.canvas.clientHeight];
    Object.assign(this, { left: 44, across: this.width - 50, bottom: this.height - (this.axis ? 18 : 6) });
    const pen = surface((this.curves = document.createElement("canvas")), this.width, this.height);
    const rule = (y, colour) => Object.assign(pen, { fillStyle: colour }).fillRect(this.left, Math.round(y), this.across, 1);
    const write = (text, x, y, textAlign, fillStyle = colours.soft) => Object.assign(pen, { fillStyle, textAlign }).fillText(text, x, y);
    Object.assign(pen, { font: `11px ${colours.font}`, textBaseline: "middle", lineJoin: "round", lineCap: "round" });
    for (const [value, label] of this.scale.ticks) {
      rule(this.y(value), colours.line);
      write(label, this.left - 6, this.y(value), "right");
    }
    if (this.axis) {
      write(`${this.axis} ${count(this.first)}`, this.left, this.height - 6, "left");
      write(count(this.last), this.left + this.across, this.height - 6, "right");
    }
    for (const { runs, colour, dashed, filled } of this.series) {
      const crowded = runs.reduce((points, run) => points + run.length, 0) > this.across;
      if (crowded && !filled) { // lines would merge into a block
        Object.assign(pen, { fillStyle: colours[colour], globalAlpha: 0.6 });
        for (const [x, y] of runs.flat()) pen.fillRect(this.x(x) - 0.8, this.y(y) - 0.8, 1.6, 1.6);
        pen.globalAlpha = 1;
        continue;
      }
      Object.assign(pen, { strokeStyle: colours[colour], fillStyle: colours.tint, lineWidth: 1.8 });
      pen.setLineDash(dashed ? [5, 5] : []);
      for (const run of runs) {
        const path = new Path2D();
        for (const [x, y] of run) path.lineTo(this.x(x), this.y(y));
        if (run.length === 1) path.arc(this.x(run[0][0]), this.y(run[0][1]), 0.8, 0, 7);
        if (filled) {
          const area = new Path2D(path);
          for (const [x] of [run.at(-1), run[0]]) area.lineTo(this.x(x), this.bottom);
          pen.fill(area);
        }
        pen.stroke(path);
      }
    }
    if (this.level) {
      const y = this.y(this.level[0]), [label, above] = [this.level[1], y > this.bottom - 14 || (y > 20 && this.level[0] >= 0)];
      Object.assign(pen, { strokeStyle: colours.pin, lineWidth: 1 }).setLineDash([2, 4]);
      pen.stroke(new Path2D(`M${this.left} ${y}h${this.across}`));
      pen.setLineDash([]);
      Object.assign(pen, { strokeStyle: colours.card, lineWidth: 3, textAlign: "left" }).strokeText(label, this.left + 3, y + (above ? -8 : 9));
      write(label, this.left + 3, y + (above ? -8 : 9), "left", colours.pin);
    }
  }

  /** The cursor at x, with a dot at each of the values. */
  show(x, ...values) {
    if (!this.width || !this.height) return;
    const pen = surface(this.canvas, this.width, this.height);
    pen.drawImage(this.curves, 0, 0, this.width, this.height);
    Object.assign(pen, { fillStyle: colours.ink, strokeStyle: colours.card, lineWidth: 1.5 }).fillRect(this.x(x) - 0.5, 2, 1, this.bottom);
    for (const value of values.filter((value) => value !== null)) {
      pen.beginPath();
      pen.arc(this.x(x), this.y(value), 4, 0, 7);
      pen.fill();
      pen.stroke();
    }
  }
}

/** A line for each branch, which starts from its parent's if it goes straight on from there. */
function runsOf(search, name) {
  if (search.narrower) return [search.frames.filter((frame) => frame[name] !== null).map((frame) => [frame.step, frame[name]])];
  return search.nodes.map((node) => {
    const before = node.continues ? node.parent?.frames.at(-1) : null;
    const frames = before && before.index + 1 === node.frames[0]?.index ? [before, ...node.frames] : node.frames;
    return frames.filter((frame) => frame[name] !== null).map((frame) => [frame.step, frame[name]]);
  }).filter((run) => run.length);
}
