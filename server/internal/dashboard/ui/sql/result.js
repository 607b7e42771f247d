// Shows a result: what is to be said of it, its chart and its table.
import { byId, note, patch } from '../dom.js';
import * as format from '../format.js';
import { ResultTable } from '../results.js';
import { drawChart } from './charts.js';
import { isNumber } from './query.js';

/** @import { Result } from './query.js' */

const box = byId('sql-result'), notes = byId('sql-notes'), table = new ResultTable(byId('sql-rows'));

/** Keeps the microseconds. Outside UTC it adds the offset, as an hour may come twice. @param {string} value @param {string} zone */
function inZone(value, zone) {
  const [, seconds, fraction] = value.match(/^([^.Z]+)([^Z]*)/) ?? [], ms = Date.parse(`${seconds}Z`);
  return format.dateTime(ms, zone) + fraction + (zone === 'UTC' ? '' : format.stamp(ms, zone).slice(19).replace('Z', '+00:00'));
}

/** @param {Result} result */
function remarks({ Cut, Shortened, Warnings = [] }) {
  return [
    Cut && `The result is cut at ${Cut}, so this is only its start. Download CSV takes all of it.`,
    Shortened && `The text of ${format.counted(Shortened, 'long value')} is cut short with “…”. Download CSV takes all of it.`,
    ...Warnings.map(warning => `Warning: ${warning}`),
  ].flatMap(text => text ? [note(text, 'warn')] : []);
}

/** @param {Result} result @param {string} zone @param {boolean} keepPage */
export function showResult(result, zone, keepPage) {
  const { columns } = result;
  /** @param {string} value @param {number} column */
  function text(value, column) {
    if (columns[column].Type === 'timestamptz') return inZone(value, zone);
    return columns[column].Type === 'timestamp' ? value.replace('T', ' ') : value;
  }
  patch(notes, ...remarks(result));
  box.hidden = false;
  markStale(false);
  byId('sql-zone-label').hidden = !columns.some(column => column.Type === 'timestamptz');
  drawChart(result, zone, text);
  table.show(columns.map(column => ({
    name: column.Name, number: isNumber(column), type: column.Type === 'timestamptz' ? `timestamptz, in ${format.zoneName(zone)}` : column.Type,
  })), result.rows, { keepPage, text });
}

/** @param {boolean} stale */
export const markStale = stale => void box.classList.toggle('stale', stale);

export function hideResult() {
  box.hidden = true;
  patch(notes);
}
