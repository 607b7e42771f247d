// Chooses the chart that fits a result, if any does.
import { isNumber } from './query.js';

/** @import { Column, Row } from './query.js' */
/** @import { Line } from '../chart.js' */
/**
 * A Series has a value for each of its times. The other numbers are places of columns.
 * @typedef {{name: string, points: Map<number, number | null>}} Series
 * @typedef {{kind: 'figures'} | {kind: 'bars', label: number, value: number}
 *   | {kind: 'lines', time: number, split?: number, values: number[], series: Series[]}} Shape
 */

const maxFigures = 6, maxFigureLength = 48, maxNumberedBars = 50;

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

/** @param {Column[]} columns @param {Row[]} rows @returns {Shape | undefined} */
export function shapeOf(columns, rows) {
  const places = (/** @type {(column: Column) => boolean} */ test) => columns.flatMap((column, i) => test(column) ? [i] : []);
  const times = places(isTime), numbers = places(isNumber), categories = places(isCategory);
  if (rows.length === 1 && (columns.length === 1 || numbers.length === columns.length)) {
    return columns.length <= maxFigures && rows[0].every(value => (value ?? '').length <= maxFigureLength) ? { kind: 'figures' } : undefined;
  }
  if (!rows.length || !numbers.length || categories.length > 1 || times.length + numbers.length + categories.length < columns.length) return;
  // A whole number that comes before another may be a category, as a status is before its count.
  const code = !categories.length && numbers.length === 2 && columns[numbers[0]].Type === 'bigint' ? numbers[0] : undefined;
  if (times.length) {
    return lines(columns, rows, times[0], categories[0], numbers) ?? (code === undefined ? undefined : lines(columns, rows, times[0], code, [numbers[1]]));
  }
  if (categories.length) return bars(rows, categories[0], numbers[0]);
  return code !== undefined && rows.length <= maxNumberedBars ? bars(rows, code, numbers[1]) : undefined;
}

/** There are none if a category comes twice. @param {Row[]} rows @param {number} label @param {number} value @returns {Shape | undefined} */
const bars = (rows, label, value) => new Set(rows.map(row => row[label])).size === rows.length ? { kind: 'bars', label, value } : undefined;

/**
 * There are none if a line would have two values at one time.
 * @param {Column[]} columns @param {Row[]} rows @param {number} time @param {number | undefined} split @param {number[]} values
 * @returns {Shape | undefined}
 */
function lines(columns, rows, time, split, values) {
  const series = [];
  for (const [key, own] of Map.groupBy(rows.filter(row => row[time] !== null), row => split === undefined ? undefined : row[split])) {
    const times = own.map(row => milliseconds(row[time] ?? ''));
    if (new Set(times).size < times.length) return;
    for (const value of values) {
      const name = [key !== undefined && labelOf(key), (key === undefined || values.length > 1) && columns[value].Name].filter(Boolean).join(' · ');
      series.push({ name, points: new Map(own.map((row, i) => [times[i], plotted(row[value])])) });
    }
  }
  return series.length ? { kind: 'lines', time, split, values, series } : undefined;
}

/** @param {string | null} value */
export const labelOf = value => value === null ? '(NULL)' : value || '(empty)';

/**
 * A series that mostly comes at even steps lacks a value where it skips one, and no line may cover that.
 * @param {Series} series @returns {number[]} a time in each such gap
 */
function gapsOf({ points }) {
  const times = [...points.keys()].sort((a, b) => a - b), steps = times.slice(1).map((time, i) => time - times[i]);
  const least = Math.min(...steps), isEven = (/** @type {number} */ step) => step < 1.5 * least; // months differ in length
  return steps.filter(isEven).length * 2 < steps.length ? [] : steps.flatMap((step, i) => isEven(step) ? [] : [times[i] + least]);
}

/** Puts series on one axis. @param {Series[]} series @returns {{times: number[], lines: Line[]}} */
export function align(series) {
  const broken = series.map(one => new Map([...one.points, ...gapsOf(one).map(time => /** @type {const} */ ([time, null]))]));
  const times = [...new Set(broken.flatMap(points => [...points.keys()]))].sort((a, b) => a - b);
  return { times, lines: series.map(({ name }, i) => ({ name, values: times.map(time => broken[i].get(time)) })) };
}
