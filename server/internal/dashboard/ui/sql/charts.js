// Draws a result as figures, lines or bars.
import { Chart, largest } from '../chart.js';
import { byId, html, patch, svg } from '../dom.js';
import * as format from '../format.js';
import { isNumber } from './query.js';
import { align, labelOf, plotted, shapeOf } from './shape.js';

/** @import { Result } from './query.js' */
/** @import { Series, Shape } from './shape.js' */
/** @typedef {(value: string, column: number) => string} Text */

const maxBars = 25, shortFigure = 20;
const chart = new Chart(byId('sql-lines'), { value: format.exact, tick: format.compact });

/** @param {Result} result @param {string} zone @param {Text} text how the table shows a value */
export function drawChart(result, zone, text) {
  const shape = shapeOf(result.columns, result.rows);
  for (const kind of ['figures', 'lines', 'bars']) byId(`sql-${kind}`).hidden = kind !== shape?.kind;
  if (shape?.kind === 'figures') drawFigures(result, text);
  if (shape?.kind === 'lines') drawLines(result, shape, zone);
  if (shape?.kind === 'bars') drawBars(result, shape);
}

/** Adds commas to a number, and rounds nothing. @param {string} number */
const grouped = number => number.replace(/\d+/, whole => BigInt(whole).toLocaleString('en'));

/** @param {Result} result @param {Text} text */
function drawFigures({ columns, rows: [row] }, text) {
  patch(byId('sql-figures'), ...row.map((value, i) => {
    const figure = !value ? labelOf(value) : isNumber(columns[i]) ? grouped(value) : text(value, i);
    return html('div', { class: 'card' },
      html('dt', {}, columns[i].Name), html('dd', { class: !value ? 'quiet' : figure.length > shortFigure ? 'long' : '' }, figure));
  }));
}

/** @param {string | null} value */
function barLabel(value) {
  const n = plotted(value);
  if (value === null || n === null) return labelOf(value);
  return /^-?\d+$/.test(value) ? grouped(value) : format.exact(n);
}

/** @param {Series} series */
const peak = ({ points }) => [...points.values()].reduce((/** @type {number} */ most, value) => Math.max(most, Math.abs(value ?? 0)), 0);

/** @param {Result} result @param {Extract<Shape, {kind: 'lines'}>} shape @param {string} zone */
function drawLines({ columns, Cut }, { time, split, values, series }, zone) {
  const zoned = columns[time].Type === 'timestamptz', { times, lines } = align(largest(series, peak));
  const title = values.map(i => columns[i].Name).join(', ') + (split === undefined ? '' : ` by ${columns[split].Name}`);
  const detail = [`over ${columns[time].Name}`, zoned && `in ${format.zoneName(zone)}`, Cut && 'from only the rows shown'];
  patch(byId('sql-lines-caption'), title, html('small', {}, detail.filter(Boolean).join(', ')));
  chart.show(times, lines, 'No row has a number.', series.length - lines.length, zoned ? zone : 'UTC');
}

/** @param {Result} result @param {Extract<Shape, {kind: 'bars'}>} shape */
function drawBars({ columns, rows }, { label, value }) {
  const shown = rows.slice(0, maxBars), numbers = shown.map(row => plotted(row[value])), known = numbers.filter(n => n !== null);
  const low = Math.min(0, ...known), range = Math.max(0, ...known) - low || 1, percent = (/** @type {number} */ n) => `${n / range * 100}%`;
  const bars = shown.flatMap((row, i) => {
    const n = numbers[i], name = labelOf(row[label]);
    const bar = n !== null && svg('rect', { x: percent(Math.min(n, 0) - low), width: percent(Math.abs(n)), height: '100%', rx: 2 });
    return [
      html('span', { title: name }, name),
      svg('svg', { 'aria-hidden': true }, bar),
      html('b', { class: n === null ? 'quiet' : '' }, barLabel(row[value])),
    ];
  });
  const detail = rows.length > maxBars && html('small', {}, `the first ${maxBars} rows`);
  patch(byId('sql-bars'),
    html('figcaption', {}, `${columns[value].Name} by ${columns[label].Name}`, detail), html('div', { class: 'bars' }, ...bars));
}
