// The last errors of a job or a receiver, each with its time.
import { html, toned } from '../dom.js';
import * as format from '../format.js';

/** @import { Incident } from './types.js' */

/** @param {number} time */
const second = time => format.moment(Math.floor(time / 1000) * 1000);

/** @param {Incident} incident @param {number} now */
function when({ First, Last, Count }, now) {
  if (!Last) return 'at an unknown time';
  if (Count === 1 && Last - First >= 1000) return `between ${second(First)} and ${second(Last)}`;
  const repeats = Count > 1 ? `, ${format.count(Count)} times since ${second(First)}` : '';
  return `${second(Last)} (${format.ago(new Date(Last).toISOString(), now)})${repeats}`;
}

/**
 * @param {Incident[]} all newest first
 * @param {boolean} holds whether the newest is still the case
 * @param {number} now
 */
export const incidents = (all, holds, now) => html('ul', { class: 'incidents' }, ...all.map((incident, i) =>
  html('li', {}, html('small', {}, when(incident, now)), toned(incident.Text, holds && i === 0 ? 'bad' : ''))));
