// The ticks of a chart's time axis, which fall on round times of a zone's wall clock.
import * as format from './format.js';

const second = 1000, minute = 60 * second, hour = 60 * minute, day = 24 * hour, month = 30 * day;

/** The distances between ticks. Those from a month up stand for whole months. */
export const timeSteps = [
  ...[1, 2, 5, 10, 20, 50, 100, 200, 500], ...[1, 2, 5, 10, 15, 30].flatMap(n => [n * second, n * minute]),
  ...[1, 2, 3, 4, 6, 12].map(n => n * hour), ...[1, 2, 4, 7, 14].map(n => n * day),
  ...[1, 2, 3, 6, 12, 24, 60, 120, 240, 600, 1200, 6000, 12_000, 60_000].map(n => n * month),
].sort((a, b) => a - b);

/** Ticks stand closer where they show neither seconds nor a date. @param {number} span @param {number} width */
export const tickSpace = (span, width) => width * 30 * second / span < 44 && span <= day ? 44 : 84;

/** @param {number} from a wall clock's reading @param {number} to @param {number} step @returns {number[]} round readings around them */
function roundReadings(from, to, step) {
  const count = Math.ceil((to - from) / step) + 2;
  if (step < month) return Array.from({ length: count }, (_, i) => (Math.floor(from / step) + i) * step);
  const months = step / month, start = new Date(from), first = Math.floor((start.getUTCFullYear() * 12 + start.getUTCMonth()) / months);
  return Array.from({ length: count }, (_, i) => new Date(0).setUTCFullYear(0, (first + i) * months, 1));
}

/** @param {number} min @param {number} max @param {number} step @param {format.Zone} zone */
export function timeTicks(min, max, step, zone) {
  /** @param {number} t */
  const offset = t => format.offset(t, zone);
  // Steps of under an hour do not mind a change of the clocks, and so also mark an hour that is repeated.
  const ticks = step < hour
    ? roundReadings(min + offset(min), max + offset(min), step).map(reading => reading - offset(min))
    : roundReadings(min + offset(min), max + offset(max), step).map(reading => reading - offset(reading - offset(reading)));
  return [...new Set(ticks)].filter(t => t >= min && t <= max);
}

/** @param {number} t @param {number} step @param {number} span that of the whole axis @param {format.Zone} zone */
export function tickLabel(t, step, span, zone) {
  if (step >= day) return format.date(t, zone);
  if (step < minute) return format.clock(t, zone);
  return `${span > day ? format.date(t, zone).slice(5) : ''} ${format.clock(t, zone).slice(0, 5)}`.trim();
}
