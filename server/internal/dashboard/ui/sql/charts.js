// Draws a result as figures, lines or bars.
import { Chart, largest } from '../chart.js';
import { byId, html, patch, svg } from '../dom.js';
import * as format from '../format.js';
import { isNumber } from './query.js';
import { align, labelOf, nameOf, plotted, shapeOf } from './shape.js';

/** @import { Result } from './query.js' */
/** @import { Series, Shape } from './shape.js' */
/** @typedef {(value: string, column: number) => string} Text */

const maxBars = 25, shortFigure = 20;
const chart = new Chart(byId('sql-lines'), { value: format.exact, tick: format.compact });

/** @param {Result} result @param {string} zone @param {Text} text how the table shows a value */
export function drawChart(result, zone, text) {
  const shape = shapeOf(result);
  for (const kind of ['figures', 'lines', 'bars']) byId(`sql-${kind}`).hidden = kind !== shape?.kind;
  if (shape?.kind === 'figures') drawFigures(result, text);
  if (shape?.kind === 'lines') drawLines(result, shape, zone);
  if (shape?.kind === 'bars') drawBars(result, shape);
}

/** @param {Result} result @param {Text} text */
function drawFigures({ columns, rows: [row] }, text) {
  patch(byId('sql-figures'), ...row.map((value, i) => {
    const figure = !value ? labelOf(value) : isNumber(columns[i]) ? format.exact(value) : text(value, i);
    return html('div', { class: 'card' },
      html('dt', {}, columns[i].Name), html('dd', { class: !value ? 'quiet' : figure.length > shortFigure ? 'long' : '' }, figure));
  }));
}

/** @param {Result['columns']} columns @param {number[]} places */
const namesOf = (columns, places) => places.map(i => columns[i].Name).join(', ');

/** @param {Series} series */
const peak = ({ points }) => [...points.values()].reduce((/** @type {number} */ most, value) => Math.max(most, Math.abs(value ?? 0)), 0);

/** @param {Result} result @param {Extract<Shape, {kind: 'lines'}>} shape @param {string} zone */
function drawLines({ columns, Cut, Keys }, { time, splits, values, series }, zone) {
  const zoned = columns[time].Type === 'timestamptz', { times, lines } = align(largest(series, peak), Keys?.[time]);
  const title = namesOf(columns, values) + (splits.length ? ` by ${namesOf(columns, splits)}` : '');
  const detail = [`over ${columns[time].Name}`, zoned && `in ${format.zoneName(zone)}`, Cut && 'from only the rows shown'];
  patch(byId('sql-lines-caption'), title, html('small', {}, detail.filter(Boolean).join(', ')));
  chart.show(times, lines.map(line => ({ ...line, present: false })), 'No row has a number.', series.length - lines.length, zoned ? zone : 'UTC');
}

/** @param {Result} result @param {Extract<Shape, {kind: 'bars'}>} shape */
function drawBars({ columns, rows }, { labels, value }) {
  const shown = rows.slice(0, maxBars), numbers = shown.map(row => plotted(row[value])), known = numbers.filter(n => n !== null);
  const low = Math.min(0, ...known), range = Math.max(0, ...known) - low || 1, percent = (/** @type {number} */ n) => `${n / range * 100}%`;
  const bars = shown.flatMap((row, i) => {
    const n = numbers[i], text = row[value];
    const bar = n !== null && svg('rect', { x: percent(Math.min(n, 0) - low), width: percent(Math.abs(n)), height: '100%', rx: 2 });
    return [
      html('span', {}, nameOf(row, labels)),
      svg('svg', { 'aria-hidden': true }, bar),
      html('b', { class: n === null ? 'quiet' : '' }, text === null ? labelOf(text) : format.exact(text)),
    ];
  });
  const detail = rows.length > maxBars && html('small', {}, `the first ${maxBars} rows`);
  patch(byId('sql-bars'),
    html('figcaption', {}, `${columns[value].Name} by ${namesOf(columns, labels)}`, detail), html('div', { class: 'bars' }, ...bars));
}
