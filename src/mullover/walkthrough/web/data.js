// The recorded search, as reel.py packed it, and what the other scripts share.
"use strict";

// As in film.py.
const LEVELS = 20, DROPPED = 32, CHOSEN = 64;
const PINNED = 1, ALARM = 2, CLASH = 4, NEXT = 8;

const $ = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const count = (number) => number.toLocaleString("en");

function percent(logit) {
  const chance = 100 / (1 + Math.exp(-logit));
  if (chance > 99.9) return "over 99.9%";
  return chance < 0.1 ? "under 0.1%" : `${chance.toFixed(chance > 99 || chance < 1 ? 1 : 0)}%`;
}

function flops(number) {
  const power = clamp(Math.floor(Math.log10(number) / 3), 0, 5);
  return `${Number((number / 1000 ** power).toPrecision(3))} ${" kMGTP"[power].trim()}FLOP`;
}

const colours = {};
function readColours() {
  const style = getComputedStyle(document.body);
  for (const name of "card ink soft line given accent tint shade wall on-wall pin pin-tint bad good glow".split(" ")) {
    colours[name] = style.getPropertyValue(`--${name}`).trim();
  }
  colours.font = style.fontFamily;
}

/** A blank context that draws in CSS pixels, sharp on any screen. */
function surface(canvas, width, height) {
  const scale = devicePixelRatio, across = Math.round(width * scale), down = Math.round(height * scale);
  if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, { width: across, height: down });
  const pen = canvas.getContext("2d");
  pen.setTransform(scale, 0, 0, scale, 0, 0);
  pen.clearRect(0, 0, width, height);
  return pen;
}

/** Records from a table that is stored by columns. */
function records(columns) {
  const names = Object.keys(columns);
  return columns[names[0]].map((_, index) => Object.fromEntries([["index", index], ...names.map((name) => [name, columns[name][index]])]));
}

async function loadSearch() {
  const packed = Uint8Array.from(atob($("data").textContent), (character) => character.charCodeAt(0));
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer()), end = bytes.indexOf(10);
  const search = JSON.parse(new TextDecoder().decode(bytes.subarray(0, end)));
  const frames = (search.frames = records(search.frames)), nodes = (search.nodes = records(search.nodes));
  const cells = bytes.subarray(end + 1), [, values] = search.shape;

  for (const node of nodes) {
    Object.assign(node, { parent: nodes[node.parent], children: [], frames: [] });
    node.parent?.children.push(node);
  }
  for (const frame of frames) {
    frame.node = nodes[frame.node];
    frame.node?.frames.push(frame);
  }
  search.stored.forEach((shift, place) => (frames[place + shift].place = place));
  search.picture.largest = frames.at(-1).texts?.reduce((most, text) => Math.max(most, Number(text.replace("≈ ", "")) || 0), 1e-30);
  search.source = nodes[search.source];
  search.compared = search.compared.map((run) => run.map((index) => frames[index]));

  const byte = (frame, variable, column) => cells[(variable * (values + 1) + column) * frames.length + frame.place];
  /** Whether a variable of two values has nothing to draw. */
  search.blank = (frame, variable) => !byte(frame, variable, 1) && !byte(frame, variable, values);
  /** One variable in one frame. `value` is the one to show, or -1 while it is open. */
  search.read = (frame, variable) => {
    const cell = { candidates: [], value: -1, chance: 0, marks: byte(frame, variable, values), text: frame.texts?.[variable] };
    let choices = 0;
    for (let value = 0; value < values; value++) {
      const code = byte(frame, variable, value), chance = (code % DROPPED - 1) / LEVELS;
      choices += byte(frames[0], variable, value) > 0;
      if (code) cell.candidates.push({ value, chance, dropped: Boolean(code & DROPPED) });
      if (code & CHOSEN) Object.assign(cell, { value, chance });
    }
    cell.given = choices === 1 && values > 1;
    return cell;
  };
  return search;
}
