// The dialog that shows one batch: its partitions, and the records of one of them.
import { explain, get } from './api.js';
import { byId, empty, html, link, note, onPress, patch, table } from './dom.js';
import * as format from './format.js';

/** @import { Partition, Sample, Sampled } from './types.js' */
/** @typedef {{Partitions: ?Partition[], Cut: boolean, Trimmed: boolean}} Contents */

/** @type {HTMLDialogElement} */ const dialog = byId('batch');
const partitionList = byId('partitions'), recordList = byId('records');
/** @type {Contents} */ let contents;
/** @type {Partition} */ let chosen;
let requests = 0;

onPress(partitionList, place => choose(Number(place)));
onPress(recordList, offset => showRecords(Number(offset)));
dialog.addEventListener('click', event => event.target === dialog && dialog.close());

/**
 * Drops an answer that a later request has overtaken, and puts an error in parent.
 * @template T @param {Element} parent @param {Promise<T>} answer @param {(body: T) => void} show
 */
function whenAnswered(parent, answer, show) {
  const request = ++requests;
  answer.then(body => request === requests && show(body), error => request === requests && patch(parent, note(explain(error), 'bad')));
}

/** Shows the partitions in (after, to]. @param {string} title @param {string[]} streams @param {number} after @param {number} to */
export function openBatch(title, streams, after, to) {
  patch(byId('batch-title'), title);
  patch(partitionList, empty('Loading…'));
  patch(recordList);
  dialog.showModal();
  whenAnswered(partitionList, get('batch', { stream: streams, after, to }), (/** @type {Contents} */ body) => {
    contents = body;
    if (contents.Partitions) choose(0);
    else patch(partitionList, empty(contents.Trimmed ? 'Its records have been trimmed.' : 'This batch had no input. It ran because a window moved or a time-out was due.'));
  });
}

/** @param {number} place */
function choose(place) {
  const partitions = contents.Partitions ?? [];
  chosen = partitions[place];
  patch(partitionList,
    table([...partitions.entries()], [
      ['Partition', ([i, p]) => link(`${i + 1}: ${p.Stream}`, i, { 'aria-current': i === place }), 'text'],
      ['Time', ([, p]) => format.clock(p.Time)],
      ['First offset', ([, p]) => format.count(p.Offset), 'number minor'],
      ['Records', ([, p]) => format.count(p.Records), 'number'],
      ['Size', ([, p]) => p.Lost ? 'lost' : format.bytes(p.Bytes), 'number'],
      ['Stored', ([, p]) => format.bytes(p.StoredBytes), 'number minor'],
    ]),
    contents.Cut && note(`Only the first ${format.count(partitions.length)} partitions are listed.`, 'warn'),
    contents.Trimmed && note('Earlier partitions have been trimmed.', 'warn'));
  showRecords(chosen.Offset);
}

/** @param {number} offset */
function showRecords(offset) {
  const end = chosen.Offset + chosen.Records;
  whenAnswered(recordList, get('records', { stream: chosen.Stream, offset, end }), (/** @type {Sample} */ body) => {
    const records = body.Records ?? [], next = body.Next, isLast = next >= end, erased = next - offset - records.length;
    /** @type {[string, (r: Sampled) => Element, string][]} */
    const keys = records.some(r => r.Key !== null) ? [['Key', r => r.Key ? html('code', {}, r.Key) : html('small', {}, r.Key === null ? 'none' : 'empty'), 'text']] : [];
    patch(recordList,
      html('div', { class: 'heading' },
        html('span', { class: 'quiet' }, `Records ${format.count(offset - chosen.Offset + 1)} to ${format.count(next - chosen.Offset)} of ${format.count(chosen.Records)}`),
        next - offset < chosen.Records && link(isLast ? 'First records' : 'Next records', isLast ? chosen.Offset : next)),
      table(records, [
        ['Offset', r => html('span', { class: 'quiet' }, format.count(r.Offset)), 'number minor'],
        ...keys,
        ['Record', r => html('span', {}, html('code', {}, r.Text), (r.Cut || !r.Bytes) && html('small', {}, remark(r))), 'text'],
      ]),
      erased > 0 && note(`Erased here: ${format.counted(erased, 'record')}.`, 'warn'));
  });
}

/** @param {Sampled} r */
const remark = r => r.Cut ? ` cut from ${format.bytes(r.Bytes)}` : r.Tombstone ? 'tombstone' : 'empty';
