// Draws a plan as a tree, its result on top. A node's size and colour tell its CPU time,
// and an edge's width its rows.
import {h, percent, svg} from './dom.js';
import {count, duration} from './format.js';
import {operatorBadges} from './timeline.js';

const width = 196, columnGap = 16, rowGap = 12, branchGap = 26, margin = 16;
const tall = 54, short = 24;
// A node with this share of the CPU is drawn tall.
const notable = 0.02;

// place returns the boxes of op and all below it, with op in column 0. The first source
// goes straight down, and each other one as far left as it fits. A node that is shared
// is placed under its first reader.
function place(op, top, gapAbove, byID, placed) {
  const box = {op, column: 0, top, gapAbove, height: op.share >= notable ? tall : short};
  placed.set(op.id, box);
  const boxes = [box];
  const sources = (op.sources ?? []).filter(id => byID.has(id));
  const gap = sources.length > 1 ? branchGap : rowGap;
  for (const id of sources) {
    if (!placed.has(id)) appendBeside(boxes, place(byID.get(id), top + box.height + gap, gap, byID, placed));
  }
  return boxes;
}

function appendBeside(boxes, branch) {
  const level = (a, b) => a.top - a.gapAbove < b.top + b.height && b.top - b.gapAbove < a.top + a.height;
  let shift = 0;
  for (const left of boxes) {
    for (const right of branch) {
      if (level(left, right)) shift = Math.max(shift, left.column - right.column + 1);
    }
  }
  for (const box of branch) {
    box.column += shift;
    boxes.push(box);
  }
}

const leftOf = box => margin + box.column * (width + columnGap);

function edge(reader, source, mostRows) {
  const [x1, y1] = [leftOf(reader) + width / 2, reader.top + reader.height];
  const [x2, y2] = [leftOf(source) + width / 2, source.top];
  const [middle, turn] = [(y1 + y2) / 2, 8];
  const beside = x2 > x1 && y2 - source.gapAbove === y1;
  const path = beside
    ? `M${x1 + 3 * turn} ${y1}V${middle - turn}q0 ${turn} ${turn} ${turn}H${x2 - turn}q${turn} 0 ${turn} ${turn}V${y2}`
    : `M${x1} ${y1}C${x1} ${y1 + rowGap} ${x2} ${y2 - rowGap} ${x2} ${y2}`;
  return svg('path', {d: path, class: source.op.kind === 'Send' ? 'exchange' : undefined, 'stroke-width': 1.5 + 6 * Math.sqrt(source.op.rows / mostRows)});
}

function node(box, hottest, select) {
  const {op} = box;
  const style = {left: `${leftOf(box)}px`, top: `${box.top}px`, width: `${width}px`, height: `${box.height}px`, '--heat': op.share / hottest};
  const properties = {style, title: op.title, 'data-node': op.id, 'data-kind': op.kind, onclick: () => select(op)};
  const measured = op.instances > 0;
  if (box.height === short) {
    return h('button.node', properties, h('.line', null, h('span.name', null, op.title), measured && h('span.quiet', null, count(op.rows))));
  }
  return h('button.node.notable', properties,
    h('.line', null, h('b.name', null, op.title), h('b', null, `${Math.round(100 * op.share)}%`)),
    h('.line', null, h('span.name', null, `${duration(op.cpu_ns)} · ${count(op.rows)} rows`), operatorBadges(op, true)),
    h('i', {style: {width: percent(op.share)}}));
}

export function planGraph(operators, select) {
  const byID = new Map(operators.map(op => [op.id, op]));
  const read = new Set(operators.flatMap(op => op.sources ?? []));
  const placed = new Map(), boxes = [];
  for (const op of operators) {
    if (!read.has(op.id)) appendBeside(boxes, place(op, margin, 0, byID, placed));
  }
  const most = (value, least) => boxes.reduce((found, box) => Math.max(found, value(box)), least);
  const [mostRows, hottest] = [most(box => box.op.rows, 1), most(box => box.op.share, notable)];
  const size = {width: most(box => leftOf(box) + width, 0) + margin, height: most(box => box.top + box.height, 0) + margin};
  const edges = boxes.flatMap(box => (box.op.sources ?? []).filter(id => placed.has(id))
    .map(id => edge(box, placed.get(id), mostRows)));
  return h('.scroll.canvas', null, h('.graph', {style: {width: `${size.width}px`, height: `${size.height}px`}},
    svg('svg', {...size, 'aria-hidden': true}, edges), boxes.map(box => node(box, hottest, select))));
}
