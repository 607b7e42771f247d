// The dialog that shows one batch: its partitions, which lead to their records.
import { explain, get } from '../api.js';
import { byId, empty, html, note, patch, table } from '../dom.js';
import * as format from '../format.js';
import { href } from '../router.js';

/** @import { Partition } from './types.js' */
/** @typedef {{Partitions: ?Partition[], Cut: boolean, Trimmed: boolean}} Contents */

/** @type {HTMLDialogElement} */ const dialog = byId('batch');
const partitionList = byId('partitions');
let requests = 0;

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
  dialog.showModal();
  whenAnswered(partitionList, get('batch', { stream: streams, after, to }), (/** @type {Contents} */ contents) => {
    if (contents.Partitions) showPartitions(contents);
    else patch(partitionList, empty(contents.Trimmed ? 'Its records have been trimmed.' : 'This batch had no input. It ran because a window moved or a time-out was due.'));
  });
}

/** @param {Contents} contents */
function showPartitions(contents) {
  const partitions = contents.Partitions ?? [];
  patch(partitionList,
    table([...partitions.entries()], [
      ['Partition', ([i, p]) => html('a', { href: href('streams', { stream: p.Stream, offset: p.Offset }) }, `${i + 1}: ${p.Stream}`), 'text'],
      ['Time', ([, p]) => format.clock(p.Time)],
      ['First offset', ([, p]) => format.count(p.Offset), 'number minor'],
      ['Records', ([, p]) => format.count(p.Records), 'number'],
      ['Size', ([, p]) => p.Lost ? 'lost' : format.bytes(p.Bytes), 'number'],
      ['Stored', ([, p]) => format.bytes(p.StoredBytes), 'number minor'],
    ]),
    contents.Cut && note(`Only the first ${format.count(partitions.length)} partitions are listed.`, 'warn'),
    contents.Trimmed && note('Earlier partitions have been trimmed.', 'warn'));
}
