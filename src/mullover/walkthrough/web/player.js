// The page: one current frame, which the controls, the tree and the charts all set and all follow.

class Player {
  constructor(search) {
    const { frames, nodes } = search, end = frames.at(-1);
    Object.assign(this, { search, frames, frame: frames[0], playing: false });
    const hint = `Point at a ${search.picture.points ? "node" : "cell"} to read its candidates.`;
    this.board = new Board($("board"), search, (text) => ($("cell").textContent = text ?? hint));
    this.tree = new Tree($("tree"), nodes, (node) => this.seek((node.frames.at(-1) ?? node.opening ?? end).index, node));

    const shared = { first: 0, last: end.step, seek: (step) => this.seek(this.nearest(step)) };
    const most = Math.ceil(frames.reduce((most, frame) => Math.max(most, frame.doubt), 1));
    const upTo = (high, label) => ({ low: 0, high, ticks: [[0, "0"], [high, label]] });
    const curve = (name) => [{ runs: runsOf(search, name), colour: "accent" }];
    const spent = [{ runs: [frames.map((frame) => [frame.step, frame.flops])], colour: "accent", filled: true }];
    this.charts = {
      confidence: new Chart($("confidence"), { ...shared, series: curve("confidence"), scale: logitScale(frames, search.threshold), level: levelOf(search) }),
      doubt: new Chart($("doubt"), { ...shared, series: curve("doubt"), scale: upTo(most, most < 1e4 ? count(most) : `${Math.round(most / 1000)} k`) }),
      flops: new Chart($("flops"), { ...shared, series: spent, scale: upTo(end.flops, flops(end.flops).replace("FLOP", "")), axis: "step" }),
    };
    $("doubt").hidden = $("doubt-title").hidden = frames.every((frame) => frame.doubt === null);
    $("interleaved").hidden = !nodes.some(({ frames }) => frames.length && frames.at(-1).index - frames[0].index >= frames.length);
    $("scrub").max = end.index;
    $("speed").value = frames.length > 1000 ? 30 : frames.length > 100 ? 10 : 3;
    this.listen();
  }

  listen() {
    $("scrub").addEventListener("input", () => this.seek($("scrub").valueAsNumber));
    $("back").addEventListener("click", () => this.seek(this.beside(-1)));
    $("forward").addEventListener("click", () => this.seek(this.beside(1)));
    $("play").addEventListener("click", () => this.play(!this.playing));
    document.addEventListener("keydown", (event) => {
      const { key, target } = event;
      if (event.defaultPrevented || event.altKey || event.ctrlKey || event.metaKey || target.matches("select, #segment, pre")) return;
      const to = { ArrowLeft: this.beside(-1), ArrowRight: this.beside(1), Home: 0, End: this.frames.length - 1 }[key];
      if (to !== undefined) this.seek(to);
      else if (key === " " && !target.matches("button, summary, #stay")) this.play(!this.playing);
      else return;
      event.preventDefault();
    });
  }

  /** The index of the frame so many on, or back. */
  beside(distance) {
    const { node, index } = this.frame;
    if (!$("stay").checked || !node) return clamp(index + distance, 0, this.frames.length - 1);
    return node.frames[clamp(node.frames.indexOf(this.frame) + distance, 0, node.frames.length - 1)].index;
  }

  nearest(step) {
    return this.frames.reduce((best, frame) => (Math.abs(frame.step - step) < Math.abs(best.step - step) ? frame : best)).index;
  }

  seek(index, node) {
    this.play(false);
    this.show(this.frames[index], node);
  }

  play(on) {
    this.playing = on;
    cancelAnimationFrame(this.request);
    $("play").classList.toggle("playing", on);
    $("play").setAttribute("aria-label", on ? "Pause" : "Play");
    for (const id of ["note", "cell"]) $(id).setAttribute("aria-live", on ? "off" : "polite");
    if (!on) return;
    if (this.beside(1) === this.frame.index) this.show(this.frames[this.beside(-this.frames.length)]);
    let before = performance.now(), due = 0.5;
    const tick = (now) => {
      due += (clamp(now - before, 0, 250) / 1000) * $("speed").value;
      before = now;
      if (due >= 1) this.show(this.frames[this.beside(Math.floor(due))]);
      due %= 1;
      if (this.beside(1) === this.frame.index) this.play(false);
      else this.request = requestAnimationFrame(tick);
    };
    this.request = requestAnimationFrame(tick);
  }

  fit() {
    this.board.fit($("note").clientWidth, clamp(innerHeight - ($("question") ? 470 : 330), 320, 620));
    drawLegend($("legend"), this.search);
    if ($("question")) drawQuestion($("question"), this.search.picture);
    for (const chart of Object.values(this.charts)) chart.fit();
    this.show(this.frame);
  }

  show(frame, node = frame.node ?? (frame.index ? this.search.source : undefined)) {
    const end = this.frames.at(-1), verdict = { true: " The judge accepts it.", false: " The judge does not accept it." }[frame.verdict];
    const step = frame === end ? "Result." : frame.index ? `Step ${count(frame.step)} of ${count(end.step)}.` : "Start.";
    this.frame = frame;
    this.tree.show(node, frame);
    this.board.show(frame);
    for (const [name, chart] of Object.entries(this.charts)) chart.show(frame.step, frame[name]);
    $("scrub").value = frame.index;
    $("scrub").setAttribute("aria-valuetext", step);
    $("step").textContent = step;
    $("said").textContent = frame.note + (verdict ?? "");
    $("about").textContent = node ? `${node.about} It took ${count(node.steps)} step${node.steps === 1 ? "" : "s"} and ${flops(node.flops)}.` : "Click a branch to see how it ended.";
    $("confidence-now").textContent = frame.confidence === null ? "" : percent(frame.confidence);
    $("doubt-now").textContent = frame.doubt === null ? "" : count(Math.round(frame.doubt * 10) / 10);
    $("flops-now").textContent = `${flops(frame.flops)} of ${flops(end.flops)}`;
  }
}

function levelOf({ threshold, narrower }) {
  return threshold === null ? null : [threshold, narrower ? "alarm" : "accepted above"];
}

/** The first run and the accepted one, stepped through together. */
class Rescue {
  constructor(search) {
    this.sides = ["failed", "rescued"].map((id, side) => {
      const run = search.compared[side], depths = search.depths[side], chain = [];
      for (let node = run.at(-1).node; node; node = node.continues ? node.parent : null) chain.unshift(node);
      const pins = chain.slice(1).filter((node) => node.kind === "pin").map((node) => node.label);
      $(`${id}-about`).textContent = chain[0].about + (pins.length ? ` On the way it pins ${pins.join(", ")}.` : "");
      const entry = { id, run, depths };
      entry.board = new Board($(id), search, (text) => ($(`${id}-now`).textContent = text ?? entry.told));
      return entry;
    });
    const last = Math.max(...this.sides.map(({ depths }) => depths.at(-1)));
    const series = this.sides.map(({ run, depths }, side) => ({
      runs: [run.map((frame, place) => [depths[place], frame.confidence])], colour: side ? "good" : "bad", dashed: !side,
    }));
    const seek = (depth) => (($("segment").value = Math.round(depth)), this.show());
    const scale = logitScale(search.compared.flat(), search.threshold);
    this.chart = new Chart($("both"), { series, scale, first: 1, last, level: levelOf(search), axis: "step", seek });
    Object.assign($("segment"), { min: 1, max: last, value: last }).addEventListener("input", () => this.show());
  }

  fit() {
    for (const { id, board } of this.sides) board.fit($(id).parentElement.clientWidth, 420);
    this.chart.fit();
    this.show();
  }

  show() {
    const depth = $("segment").valueAsNumber, dots = [];
    for (const side of this.sides) {
      const place = Math.max(0, side.depths.findLastIndex((own) => own <= depth)), frame = side.run[place];
      side.told = `Step ${count(side.depths[place])} of ${count(side.depths.at(-1))}. Its confidence is ${percent(frame.confidence)}.`;
      side.board.show(frame);
      if (depth <= side.depths.at(-1)) dots.push(frame.confidence);
    }
    this.chart.show(depth, ...dots);
  }
}

async function start() {
  const root = document.documentElement, system = matchMedia("(prefers-color-scheme: dark)"), parts = [];
  const fit = () => parts.forEach((part) => part.fit());
  const theme = (dark) => {
    root.dataset.theme = dark ? "dark" : "light";
    $("theme").setAttribute("aria-pressed", dark);
    readColours();
    fit();
  };
  theme(system.matches);
  if (!window.DecompressionStream) return;
  $("plain").hidden = true;
  const search = await loadSearch();
  $("page").hidden = false;
  parts.push(new Player(search), ...($("rescue") ? [new Rescue(search)] : []));
  fit();
  system.addEventListener("change", () => theme(system.matches));
  $("theme").addEventListener("click", () => theme(root.dataset.theme !== "dark"));
  addEventListener("resize", fit);
  root.dataset.ready = "";
}

start();
