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
/** @type {{job: Job, inputs: string[]} | undefined} whose batches the list has */ let shown;
let chosen = '', before = 0, oldestShown = 0, requests = 0, loading = -1, aimedAt = 0;

const chosenJob = () => jobs.find(job => job.Name === choice.value);

/** @param {number} time */
function turnTo(time) {
  before = time;
  load();
}

/** Empties the list as soon as its job is no longer the chosen one, as when that is removed. */
function followChoice() {
  const job = chosenJob(), identity = JSON.stringify([job?.Name, job?.Since]);
  if (identity === chosen) return;
  [chosen, shown, aimedAt] = [identity, undefined, 0];
  patch(list, empty(job ? 'Loading…' : 'Batches belong to jobs. To see records without one, open Streams.'));
  turnTo(0);
}

choice.addEventListener('change', followChoice);
latest.addEventListener('click', () => turnTo(0));
older.addEventListener('click', () => turnTo(oldestShown));
onPress(list, value => {
  if (!shown) return;
  const { job, inputs } = shown, time = Number(value);
  aimedAt = 0;
  openBatch(`Batch ${format.moment(time)} of ${job.Name}`, inputs, time - format.milliseconds(job.Batch), time);
});

// Rows stay still while someone aims at one. Focus, or a pointer at rest, is no aim: a dialog that closes leaves both behind.
list.addEventListener('keyup', ({ key }) => aimedAt = key === 'Tab' ? Date.now() : 0);
list.addEventListener('pointermove', () => aimedAt = Date.now());
list.addEventListener('pointerleave', () => aimedAt = 0);

/** @param {Job[]} all */
export function showBatches(all) {
  jobs = all;
  offer(choice, jobs.map(job => job.Name));
  byId('batch-controls').hidden = !jobs.length;
  followChoice();
  const held = before !== 0 || Date.now() - aimedAt < aimingTime;
  byId('batches-held').hidden = !held;
  if (!held && loading !== requests) load();
}

async function load() {
  const job = chosenJob(), request = ++requests;
  if (!job) return;
  loading = request;
  try {
    /** @type {{Batches: ?Batch[], More: boolean, Inputs: ?string[]}} */
    const page = await get('batches', { job: job.Name, before });
    if (request !== requests) return;
    shown = { job, inputs: page.Inputs ?? [] };
    [older.disabled, latest.disabled] = [!page.More, before === 0];
    oldestShown = format.instant(page.Batches?.at(-1)?.Time ?? '');
    patch(list, page.Batches ? rows(page.Batches, job) : empty('This node remembers no such batch. Only the node that ran a batch has it.'));
  } catch (error) {
    if (request === requests) patch(list, empty(`The batches cannot be listed: ${explain(error)}.`));
  } finally {
    if (request === requests) loading = -1;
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
  ['Rows', b => job.View ? '–' : format.count(b.Rows), 'number minor'],
  ['Late', b => toned(format.count(b.Late), b.Late ? 'warn' : ''), 'number minor'],
  ['Skipped', b => toned(format.count(b.Skipped), b.Skipped ? 'warn' : ''), 'number minor'],
]);
