// Chooses the chart that fits a result, if any does.
import { isNumber } from './query.js';

/** @import { Column, Result, Row } from './query.js' */
/** @import { Line } from '../chart.js' */
/**
 * A Series has a value for each of its times. The other numbers are places of columns.
 * @typedef {{name: string, points: Map<number, number | null>}} Series
 * @typedef {{kind: 'figures'} | {kind: 'bars', labels: number[], value: number}
 *   | {kind: 'lines', time: number, splits: number[], values: number[], series: Series[]}} Shape
 */

/** More numbers than that are a listing, whose columns share no scale. */
const maxNumbers = 6;
const maxFigureLength = 27, maxNumberedBars = 50;
/** Steps differ by less than this factor, as months do. */
const longestStep = 1.5;
/** A gap that comes less often may be chance. */
const minRepeats = 3;
const calendarUnits = [86400e3, 3600e3, 60e3];

/** @param {Column} column */
const isTime = ({ Type }) => /^(timestamp|date)/.test(Type);

/** @param {Column} column */
const isCategory = ({ Type }) => Type === 'text' || Type === 'boolean';

/** @param {string | null} value @returns {number | null} null for what has no place on an axis */
export const plotted = value => value !== null && Number.isFinite(Number(value)) ? Number(value) : null;

/** Keeps the microseconds, and takes a time without a zone for UTC. @param {string} value */
function milliseconds(value) {
  const [, date, clock = 'T00:00:00', fraction = '0'] = value.match(/^([\d-]+)(T[\d:]+)?(\.\d+)?/) ?? [];
  return Date.parse(`${date}${clock}Z`) + Number(fraction) * 1000;
}

/** A key of GROUP BY names a line or a bar, and is never what they measure. @param {Result} result @returns {Shape | undefined} */
export function shapeOf({ columns, rows, Keys = {} }) {
  const places = (/** @type {(column: Column, i: number) => boolean} */ test) => columns.flatMap((column, i) => test(column, i) ? [i] : []);
  const times = places(isTime), numbers = places((column, i) => isNumber(column) && !(i in Keys));
  const categories = places((column, i) => isCategory(column) || i in Keys && !isTime(column));
  if (!rows.length || numbers.length > maxNumbers) return;
  if (rows.length === 1 && (columns.length === 1 || numbers.length === columns.length)) {
    return rows[0].every(value => (value ?? '').length <= maxFigureLength) ? { kind: 'figures' } : undefined;
  }
  const listing = categories.length > 1 && !categories.every(i => i in Keys);
  if (!numbers.length || listing || times.length + numbers.length + categories.length < columns.length) return;
  // Without keys, as from a view, a whole number that comes before another may be one, as a status is before its count.
  const coded = !Object.keys(Keys).length && !categories.length && numbers.length === 2 && columns[numbers[0]].Type === 'bigint';
  if (times.length) {
    const time = times.find(i => i in Keys) ?? times[0], plain = lines(columns, rows, time, categories, numbers);
    return plain || !coded ? plain : lines(columns, rows, time, [numbers[0]], [numbers[1]]);
  }
  if (categories.length) return bars(rows, categories, numbers[0]);
  return coded && rows.length <= maxNumberedBars ? bars(rows, [numbers[0]], numbers[1]) : undefined;
}

/** There are none if a name comes twice. @param {Row[]} rows @param {number[]} labels @param {number} value @returns {Shape | undefined} */
const bars = (rows, labels, value) =>
  new Set(rows.map(row => nameOf(row, labels))).size === rows.length ? { kind: 'bars', labels, value } : undefined;

/**
 * There are none if a line would have two values at one time.
 * @param {Column[]} columns @param {Row[]} rows @param {number} time @param {number[]} splits @param {number[]} values
 * @returns {Shape | undefined}
 */
function lines(columns, rows, time, splits, values) {
  const series = [];
  for (const [key, own] of Map.groupBy(rows.filter(row => row[time] !== null), row => nameOf(row, splits))) {
    const times = own.map(row => milliseconds(row[time] ?? ''));
    if (new Set(times).size < times.length) return;
    for (const value of values) {
      const name = [key, (!key || values.length > 1) && columns[value].Name].filter(Boolean).join(' · ');
      series.push({ name, points: new Map(own.map((row, i) => [times[i], plotted(row[value])])) });
    }
  }
  // Rows have no order of their own, and a live query's lines must keep their colours.
  if (splits.length) series.sort((a, b) => a.name.localeCompare(b.name, 'en', { numeric: true }));
  return series.length ? { kind: 'lines', time, splits, values, series } : undefined;
}

/** @param {Row} row @param {number[]} places */
export const nameOf = (row, places) => places.map(i => labelOf(row[i])).join(' · ');

/** @param {string | null} value */
export const labelOf = value => value === null ? '(NULL)' : value || '(empty)';

/** @param {Iterable<number>} times */
const inOrder = times => [...new Set(times)].sort((a, b) => a - b);

/** @param {number[]} times in order @returns {number | undefined} a guess at their step, if they are those of buckets or of regular readings */
function stepOf(times) {
  const steps = times.slice(1).map((time, i) => time - times[i]), least = Math.min(...steps);
  const even = steps.filter(step => step < longestStep * least).length;
  const regular = even * 2 >= steps.length || least >= 60e3 && steps.every(step => step % least === 0);
  return regular && even >= minRepeats ? least : calendarUnits.find(unit => times.every(time => time % unit === 0));
}

/**
 * Puts series on one axis. One that skips a step lacks a value there, so it gets a null, which no line may cross.
 * @param {Series[]} series @param {number} [knownStep] that of the query's buckets @returns {{times: number[], lines: Line[]}}
 */
export function align(series, knownStep) {
  const sharedStep = knownStep || stepOf(inOrder(series.flatMap(({ points }) => [...points.keys()])));
  const broken = series.map(({ points }) => {
    const own = inOrder(points.keys()), step = sharedStep ?? stepOf(own) ?? Infinity, filled = new Map(points);
    for (const [i, time] of own.entries()) if (own[i + 1] - time >= longestStep * step) filled.set(time + step, null);
    return filled;
  });
  const times = inOrder(broken.flatMap(points => [...points.keys()]));
  return { times, lines: series.map(({ name }, i) => ({ name, values: widenGaps(times.map(time => broken[i].get(time))) })) };
}

/** uPlot hides a line only as far as the places next to a null, so a null must reach the values on both sides. @param {Line['values']} values */
function widenGaps(values) {
  for (let i = 1; i < values.length; i++) if (values[i] === undefined && values[i - 1] === null) values[i] = null;
  for (let i = values.length - 2; i >= 0; i--) if (values[i] === undefined && values[i + 1] === null) values[i] = null;
  return values;
}
