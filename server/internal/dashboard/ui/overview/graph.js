// Draws a job's operators. Each has a depth along the flow and a lane across it.
import { svg } from '../dom.js';
import * as format from '../format.js';

/** @import { Operator } from './types.js' */
/** @typedef {{title: string, detail: string, label: string, kind: string, width: number, depth: number, lane: number}} Box */
/** @typedef {{from: Box, to: Box, lane: number}} Edge */

const boxHeight = 42, gapAlong = 26, gapAcross = 10, maxCharacters = 36, minZoom = 0.75;

/** @param {string} text */
const shorten = text => text.length > maxCharacters ? `${text.slice(0, maxCharacters - 1)}…` : text;

const ruler = /** @type {OffscreenCanvasRenderingContext2D} */ (new OffscreenCanvas(0, 0).getContext('2d'));

/** @param {string} text @param {string} style as page.css has it */
function widthOf(text, style) {
  ruler.font = `${style} ${getComputedStyle(document.body).fontFamily}`;
  return ruler.measureText(text).width;
}

/** @param {Operator} operator @param {boolean} withPlace whether the line that made it is the user's */
function describe(operator, withPlace) {
  const [, name, place] = operator.Label.match(/^(.*?)(?: \((\S+:\d+)\))?$/s) ?? [];
  const details = [];
  if (operator.Window) details.push(`${format.span(operator.Window)} every ${format.span(operator.Slide)}`);
  if (operator.State) details.push(`state ${format.bytes(operator.StateBytes)}`);
  const title = shorten(name), detail = shorten(details.join(', ') || (withPlace && place || ''));
  const kind = details.length ? 'stateful' : operator.Parents ? '' : 'source';
  const width = Math.ceil(Math.max(widthOf(title, '600 12px'), widthOf(detail, '11px'), 36)) + 24;
  return { title, detail, kind, label: operator.Label, width };
}

/**
 * A lane holds one chain of operators, so an edge that runs in a free stretch of one crosses no box.
 * @param {Operator[]} operators @param {boolean} withPlaces
 */
function arrange(operators, withPlaces) {
  /** @type {Box[]} */ const boxes = [];
  /** @type {Edge[]} */ const edges = [];
  /** @type {Set<Box>} */ const continued = new Set();
  /** @type {number[]} the depth from which each lane is free again */ const free = [];
  /** @param {number} depth */
  const takeLane = depth => {
    const reusable = free.findIndex(from => from <= depth), lane = reusable < 0 ? free.length : reusable;
    free[lane] = Infinity;
    return lane;
  };
  for (const operator of operators) {
    const parents = [...new Set(operator.Parents)].map(place => boxes[place]);
    const heir = parents.find(parent => !continued.has(parent));
    const depth = Math.max(-1, ...parents.map(parent => parent.depth)) + 1;
    const box = { ...describe(operator, withPlaces), depth, lane: heir?.lane ?? takeLane(depth) };
    for (const from of parents) {
      const needsDetour = continued.has(from) && from.depth + 1 < depth, lane = needsDetour ? takeLane(from.depth + 1) : from.lane;
      if (needsDetour || !continued.has(from) && from !== heir) free[lane] = depth;
      edges.push({ from, to: box, lane });
      continued.add(from);
    }
    boxes.push(box);
  }
  for (const box of boxes) if (!continued.has(box)) box.kind ||= 'output';
  return { boxes, edges, lanes: free.length };
}

/** @param {number[]} sizes @param {number} gap @returns {{starts: number[], total: number}} */
function lineUp(sizes, gap) {
  let next = 1;
  const starts = sizes.map(size => (next += size + gap) - size - gap);
  return { starts, total: next - gap + 1 };
}

/**
 * Flows to the right if that fits the width, and else downwards.
 * @param {Operator[]} operators @param {number} width @param {boolean} withPlaces
 */
export function drawGraph(operators, width, withPlaces) {
  const { boxes, edges, lanes } = arrange(operators, withPlaces);
  const depths = Math.max(...boxes.map(box => box.depth)) + 1;
  /** @param {'depth' | 'lane'} axis @param {number} length */
  const widest = (axis, length) => Array.from({ length }, (_, i) => Math.max(0, ...boxes.filter(box => box[axis] === i).map(box => box.width)));
  const sideways = lineUp(widest('depth', depths), gapAlong).total <= width;
  const lengths = sideways ? widest('depth', depths) : Array(depths).fill(boxHeight);
  const breadths = sideways ? Array(lanes).fill(boxHeight) : widest('lane', lanes);
  const along = lineUp(lengths, sideways ? gapAlong : gapAlong - 8), across = lineUp(breadths, gapAcross);

  /** @param {number} a along @param {number} b across */
  const point = (a, b) => sideways ? [a, b] : [b, a];
  /** @param {number} lane */
  const middle = lane => across.starts[lane] + breadths[lane] / 2;
  /** @param {number} depth from whose end @param {number} from lane @param {number} to lane */
  const bend = (depth, from, to) => {
    const start = along.starts[depth] + lengths[depth], end = along.starts[depth + 1], half = (start + end) / 2 - 3;
    return `${point(start, middle(from))} C${point(half, middle(from))} ${point(half - 4, middle(to))} ${point(end - 6, middle(to))}`;
  };
  /** @param {Edge} edge */
  const drawEdge = ({ from, to, lane }) => {
    const tip = along.starts[to.depth] - 1, level = middle(to.lane);
    const path = from.depth + 1 === to.depth ? bend(from.depth, from.lane, to.lane) : `${bend(from.depth, from.lane, lane)} L${bend(to.depth - 1, lane, to.lane)}`;
    return svg('path', { class: 'edge', d: `M${path} L${point(tip, level)} M${point(tip - 4, level - 3.5)} L${point(tip, level)} L${point(tip - 4, level + 3.5)}` });
  };
  /** @param {Box} box */
  const drawBox = box => {
    const [w, h] = point(lengths[box.depth], breadths[box.lane]);
    return svg('g', { class: box.kind, transform: `translate(${point(along.starts[box.depth], across.starts[box.lane])})` },
      svg('title', {}, box.label), svg('rect', { width: w, height: h, rx: 6 }),
      svg('text', { x: w / 2, y: box.detail ? 18 : 25 }, box.title), svg('text', { class: 'detail', x: w / 2, y: 33 }, box.detail));
  };
  const [w, h] = point(along.total, across.total);
  const zoom = Math.max(Math.min(width / w, 1), minZoom), size = { viewBox: `0 0 ${w} ${h}`, width: w * zoom, height: h * zoom };
  return svg('svg', { class: 'graph', ...size, role: 'img', 'aria-label': `Operators: ${boxes.map(box => box.title).join(', ')}` },
    ...edges.map(drawEdge), ...boxes.map(drawBox));
}
