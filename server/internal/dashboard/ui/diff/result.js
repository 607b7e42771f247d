// The result of a diff: its summary, the rows that differ, and their download.
import { downloadCSV } from '../csv.js';
import { byId, html, note, onPress, patch, pill } from '../dom.js';
import * as format from '../format.js';
import { inFields } from '../replay/fields.js';
import { hasSeconds, show } from '../replay/times.js';
import { ResultTable } from '../results.js';

/** @import { Column, Diff, Difference } from './types.js' */
/** @typedef {'Changed' | 'Added' | 'Removed'} Kind */

/** @type {Record<Kind, import('../dom.js').Tone>} */ const tones = { Changed: 'warn', Added: 'good', Removed: 'bad' };
const kinds = /** @type {Kind[]} */ (Object.keys(tones));
const marks = Object.fromEntries(kinds.map(kind => [kind, pill(kind.toLowerCase(), tones[kind])]));
const tiles = byId('diff-summary'), table = new ResultTable(byId('diff-rows'));
/** @type {Diff} */ let result;
let job = '', only = '';

onPress(tiles, kind => list(kind === only ? '' : kind));
byId('diff-download').addEventListener('click', save);

/** @param {Difference} row @returns {Kind} */
const kindOf = row => row.Old ? row.New ? 'Changed' : 'Removed' : 'Added';
const isCut = () => (result.Rows?.length ?? 0) < result.Changed + result.Added + result.Removed;
/** @param {string} cell */
const momentOf = cell => ({ Text: cell.replace('*', ''), Repeated: cell.endsWith('*') });

/** @param {Diff} answer @param {URLSearchParams} fields */
export function showResult(answer, fields) {
  [result, job] = [answer, fields.get('job') ?? ''];
  const { Same, OnlyOld, OnlyNew, Rows, Unchanged, Warnings } = result;
  const warnings = Warnings.map(line => note(inFields(line, 'diff'), 'warn'));
  byId('diff-result').hidden = !result.Through;
  if (!result.Through) return patch(byId('diff-notes'), note(withoutBatch(fields), 'warn'), ...warnings);
  const summary = `${format.counted(Same, 'row')} the same, ${format.count(OnlyOld)} only old, ${format.count(OnlyNew)} only new.`;
  patch(byId('diff-notes'),
    Rows ? note(summary, '')
      : note(`No row differs${Unchanged ? ', as the query is the job\'s own' : ''}. ${summary}`, Same && !Unchanged ? 'good' : ''),
    result.After && fields.has('sql') &&
      note('With From, the net changes since then are compared: a row that one side took back is listed for the other.', ''),
    isCut() && note(`The counts are complete, but the table and the download have only ${format.count(Rows?.length ?? 0)} rows, ` +
      'the first of each kind. The command below gives them all.', 'warn'),
    ...warnings);
  const facts = [['Job', html('code', {}, result.Old)], ['Changed', html('code', {}, result.New)], ['Batches', batches(result.Through)], ['Rows', matching()]];
  patch(byId('diff-facts'), ...facts.flatMap(([name, value]) => [html('dt', {}, name), html('dd', {}, value)]));
  byId('diff-rows').hidden = byId('diff-download').hidden = !Rows;
  list('');
}

/** @param {URLSearchParams} fields */
function withoutBatch(fields) {
  if (!fields.has('from') && !fields.has('to')) return 'The job has no batch to compare.';
  return 'No batch is in that range, so nothing was compared. From and To go by the time at which records were stored.' +
    (fields.has('time-field') ? ' For the records\' own time, use Events from and Events to.' : '');
}

/** @param {import('../replay/types.js').Moment} through */
const batches = through => `${result.After ? `after ${show(result.After)}, ` : ''}up to ${show(through)} (${format.zoneName(result.Zone)})`;

function matching() {
  const keys = result.Columns.filter(column => column.Key).map(column => format.visible(column.Name));
  if (!result.Matched) return 'are compared whole, as the two results are not grouped by the same columns';
  return keys.length ? `count as changed if they agree in ${keys.join(', ')}` : 'are one on each side';
}

/** @param {string} kind the only one to list, or '' */
function list(kind) {
  only = kind;
  patch(tiles, html('div', { class: 'card' }, html('small', {}, 'Same'), html('b', {}, format.count(result.Same))),
    ...kinds.map(each => html('button', { class: 'card', 'data-value': each, 'aria-pressed': each === only, ...!result[each] && { disabled: '' } },
      html('small', {}, each), html('b', { class: result[each] ? `toned ${tones[each]}` : '' }, format.count(result[each])))));
  const { Columns, Zone } = result, rows = (result.Rows ?? []).filter(row => !only || kindOf(row) === only);
  const seconds = rows.some(row => Columns.some((column, i) => column.Time && hasSeconds(momentOf((row.Old ?? row.New)?.[i] ?? ''))));
  byId('diff-rows').classList.toggle('windows', Boolean(Columns[0].Time));
  const heads = Columns.map(c =>
    ({ name: format.visible(c.Name), number: c.Number, type: c.Time ? format.zoneName(Zone) : c.Only && `only ${c.Only}` }));
  table.show([{ name: 'Row' }, ...heads],
    rows.map(row => [marks[kindOf(row)], ...Columns.map((column, i) => cell(row, column, i, seconds))]));
}

/** @param {Difference} row @param {Column} column @param {number} i @param {boolean} seconds */
function cell({ Old, New }, column, i, seconds) {
  const sides = [column.Only !== 'new' && Old, column.Only !== 'old' && New].flatMap(side => side ? [side[i]] : []);
  const [first, second] = sides.map(text => text && (column.Time ? show(momentOf(text), seconds) : format.visible(text)));
  if (sides.length < 2 || sides[0] === sides[1]) return sides.length ? first : '';
  return html('span', {}, html('del', {}, first ?? 'NULL'), ' → ', html('ins', {}, second ?? 'NULL'));
}

/** A column that is no key is there once for each side that has it. */
function save() {
  const columns = result.Columns.flatMap((column, i) => {
    const sides = column.Key || !result.Matched ? [''] : ['old', 'new'].filter(side => (column.Only ?? side) === side);
    return sides.map(side => ({ ...column, i, side }));
  });
  downloadCSV(`diff-${job}${isCut() ? '-incomplete' : ''}.csv`, ['change', ...columns.map(({ Name, side }) => side ? `${side} ${Name}` : Name)],
    (result.Rows ?? []).map(row => [kindOf(row).toLowerCase(), ...columns.map(({ i, side, Time }) => {
      const text = (side === 'old' ? row.Old : side === 'new' ? row.New : row.Old ?? row.New)?.[i] ?? null;
      return Time && text ? momentOf(text).Text : text;
    })]),
    [false, ...columns.map(column => Boolean(column.Number))]);
}
