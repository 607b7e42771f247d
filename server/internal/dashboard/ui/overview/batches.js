// The list of one job's recent batches.
import { explain, get } from '../api.js';
import { openBatch } from './batch.js';
import { byId, empty, link, offer, onPress, patch, table, toned } from '../dom.js';
import * as format from '../format.js';

/** @import { Batch, Job } from './types.js' */

const aimingTime = 5000;
const list = byId('batches');
/** @type {HTMLSelectElement} */ const choice = byId('batch-job');
/** @type {HTMLButtonElement} */ const older = byId('older-batches');
/** @type {HTMLButtonElement} */ const latest = byId('latest-batches');
/** @type {Job[]} */ let jobs = [];
let before = 0, oldestShown = 0, requests = 0, keyedAt = 0;

const chosenJob = () => jobs.find(job => job.Name === choice.value);

/** @param {number} time */
function turnTo(time) {
  before = time;
  load();
}

choice.addEventListener('change', () => turnTo(0));
latest.addEventListener('click', () => turnTo(0));
older.addEventListener('click', () => turnTo(oldestShown));
onPress(list, value => {
  const job = chosenJob(), time = Number(value);
  if (job) openBatch(`Batch ${format.moment(time)} of ${job.Name}`, job.Streams, time - format.milliseconds(job.Batch), time);
});

list.addEventListener('keyup', ({ key }) => keyedAt = key === 'Tab' ? Date.now() : 0);

/** Rows stay still while someone aims at one. Focus alone is no aim: a dialog that closes gives it back. */
const isAimedAt = () => Date.now() - keyedAt < aimingTime || matchMedia('(hover: hover)').matches && !!list.querySelector('tbody:hover');

/** @param {Job[]} all */
export function showBatches(all) {
  jobs = all;
  offer(choice, jobs.map(job => job.Name));
  byId('batch-controls').hidden = !jobs.length;
  const held = before !== 0 || isAimedAt();
  byId('batches-held').hidden = !held;
  if (!jobs.length) patch(list, empty('Batches belong to jobs. To see records without one, open Streams.'));
  else if (!held) load();
}

async function load() {
  const job = chosenJob(), request = ++requests;
  if (!job) return;
  try {
    /** @type {{Batches: ?Batch[], More: boolean}} */
    const page = await get('batches', { job: job.Name, before });
    if (request !== requests) return;
    [older.disabled, latest.disabled] = [!page.More, before === 0];
    oldestShown = format.instant(page.Batches?.at(-1)?.Time ?? '');
    patch(list, page.Batches ? rows(page.Batches, job) : empty('This node remembers no such batch. Only the node that runs a job has its batches, and only since it started.'));
  } catch (error) {
    if (request === requests) patch(list, empty(`The batches cannot be listed: ${explain(error)}.`));
  }
}

/** @param {Batch[]} batches @param {Job} job */
const rows = (batches, job) => table(batches, [
  ['Batch', b => link(format.moment(format.instant(b.Time)), format.instant(b.Time))],
  ['Partitions', b => format.count(b.Partitions), 'number minor'],
  ['Records', b => format.count(b.Records), 'number'],
  ['Size', b => format.bytes(b.Bytes), 'number minor'],
  ['Delay', b => toned(format.duration(b.SchedulingDelay), b.SchedulingDelay > job.Batch ? 'warn' : ''), 'number'],
  ['Processing', b => toned(format.duration(b.Processing), b.Processing > job.Batch ? 'warn' : ''), 'number'],
  ['Rows', b => format.count(b.Rows), 'number minor'],
  ['Late', b => toned(format.count(b.Late), b.Late ? 'warn' : ''), 'number minor'],
  ['Skipped', b => toned(format.count(b.Skipped), b.Skipped ? 'warn' : ''), 'number minor'],
]);
