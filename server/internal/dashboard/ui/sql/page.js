// The SQL page. Its link has the query (q), whether that is live, and the zone of its times (tz).
import { get } from '../api.js';
import { byId, offer, patch } from '../dom.js';
import * as format from '../format.js';
import { push, replace } from '../router.js';
import { clearDownload, download } from './download.js';
import * as editor from './editor.js';
import { restAfter, untilDue } from './live.js';
import { ask } from './query.js';
import { hideResult, markStale, showResult } from './result.js';
import * as tables from './tables.js';

/** @import { Result } from './query.js' */

/** A browser refuses a link that is much longer. */
const maxLinked = 100_000;
/** @type {HTMLInputElement} */ const live = byId('sql-live');
/** @type {HTMLSelectElement} */ const zone = byId('sql-zone');
/** @type {HTMLButtonElement} */ const stopButton = byId('sql-stop');
/** @type {HTMLButtonElement} */ const downloadButton = byId('sql-download');
const status = byId('sql-status'), idleStatus = status.textContent;

/** The query, for as long as it runs or is live, and its download. @type {{query?: AbortController, download?: AbortController}} */
const tasks = {};
/** The last result of script that had no failure. @type {Result | undefined} */ let shown;
let script = '', visits = 0, away = true;

const parameters = () => ({ q: script.length > maxLinked ? '' : script, live: live.checked ? 1 : '', tz: zone.value === 'UTC' ? '' : zone.value });

/** Takes the place of the task of that name. @param {'query' | 'download'} name @param {(signal: AbortSignal) => Promise<void>} work */
async function begin(name, work) {
  tasks[name]?.abort();
  const task = tasks[name] = new AbortController();
  showTasks();
  try {
    await work(task.signal);
  } catch (error) {
    if (!task.signal.aborted) throw error;
  } finally {
    if (tasks[name] === task) delete tasks[name];
    showTasks();
  }
}

function showTasks() {
  stopButton.disabled = !tasks.query && !tasks.download;
  downloadButton.disabled = !shown || Boolean(tasks.download);
}

/** @param {Result} result */
function summary({ rows, Cut, took, at }) {
  const time = `${format.clock(at - at % 1000, zone.value)} ${format.zoneName(zone.value)}`;
  return `${Cut ? 'The first ' : ''}${format.counted(rows.length, 'row')} in ${format.span(Math.ceil(took))}, at ${time}.`;
}

/** @param {number} ms */
const inSeconds = ms => format.span(Math.round(ms / 1000) * 1000);

/** @param {AbortSignal} signal */
async function runOnce(signal) {
  const start = performance.now();
  const ticker = setInterval(() => patch(status, `Running for ${inSeconds(performance.now() - start)}…`), 1000);
  const result = await ask(script, signal).finally(() => clearInterval(ticker));
  if (result.Failure) {
    editor.showFailure(result.Failure, script);
    if (result.Failure.Lasting) shown = undefined;
    if (shown) markStale(true);
    else hideResult();
  } else {
    editor.clearFailure();
    showResult(result, zone.value, Boolean(shown));
    shown = result;
  }
  patch(status, shown && summary(shown));
  showTasks();
  return result;
}

/** One loop does all the runs of a live query, so they cannot overlap. @param {AbortSignal} signal */
async function runWhileLive(signal) {
  for (let result = await runOnce(signal); live.checked && !result.Failure?.Lasting; result = await runOnce(signal)) {
    const rest = inSeconds(restAfter(result));
    patch(status, shown && `${summary(shown)} `, result.Failure ? `Trying again in ${rest}.` : `Runs again as data arrives, after ${rest} or more.`);
    await untilDue(result, signal);
  }
}

/** Starts afresh with the editor's text. */
function run() {
  endTasks();
  [script, shown] = [editor.text(), undefined];
  editor.clearFailure();
  clearDownload();
  markStale(true);
  patch(status, script.trim() ? 'Running…' : idleStatus);
  if (script.trim()) begin('query', runWhileLive);
  else hideResult();
}

function resume() {
  if (live.checked && script.trim() && (!tasks.query || tasks.query.signal.aborted)) begin('query', runWhileLive);
}

function endTasks() {
  if (tasks.query) patch(status, shown ? summary(shown) : 'Stopped.');
  tasks.query?.abort();
  tasks.download?.abort();
}

function stop() {
  endTasks();
  live.checked = false;
  if (!shown) hideResult();
}

function submit() {
  run();
  push('sql', parameters());
}

/** @param {string} name which a link may have made up */
function chooseZone(name) {
  const names = ['UTC', format.zoneName(), ...Intl.supportedValuesOf('timeZone')];
  try {
    names.push(name = new Intl.DateTimeFormat('en', { timeZone: name }).resolvedOptions().timeZone);
  } catch {
    name = 'UTC';
  }
  offer(zone, [...new Set(names)]);
  zone.value = name;
}

/** If the server does not answer, a query will say so. */
async function showIfOn() {
  /** @type {string} */ const off = await get('sql/off', {}).catch(() => '');
  patch(byId('sql-off-reason'), off);
  [byId('sql-off').hidden, byId('sql-on').hidden] = [!off, Boolean(off)];
  return !off;
}

/** @param {URLSearchParams} linked */
export async function enter(linked) {
  const visit = ++visits, returning = away;
  away = false;
  if (byId('sql-on').hidden && !await showIfOn() || visit !== visits) return;
  tables.refresh();
  const wanted = linked.get('q') ?? '';
  chooseZone(linked.get('tz') ?? 'UTC');
  live.checked = linked.has('live');
  if (returning && wanted === script) return resume(); // with the result, and with what has been typed since
  editor.setText(wanted);
  run();
}

export function leave() {
  visits++;
  away = true;
  stop();
  tables.forget();
}

export const update = () => void (byId('sql-on').hidden || tables.refresh());

tables.connect({
  insert: editor.insert,
  isBlank: () => !editor.text().trim(),
  start(starter) {
    editor.replaceAll(starter);
    submit();
  },
});
byId('sql-form').addEventListener('submit', event => {
  event.preventDefault();
  submit();
});
stopButton.addEventListener('click', () => {
  stop();
  replace('sql', parameters());
});
live.addEventListener('change', () => {
  if (live.checked && script !== editor.text()) return submit();
  resume();
  if (!live.checked && shown) {
    tasks.query?.abort();
    patch(status, summary(shown));
  }
  replace('sql', parameters());
});
zone.addEventListener('change', () => {
  if (shown) showResult(shown, zone.value, true);
  if (shown && !tasks.query) patch(status, summary(shown));
  replace('sql', parameters());
});
downloadButton.addEventListener('click', () => begin('download', signal => download(script, signal)));
addEventListener('pagehide', stop); // a page that the browser keeps for Back would keep its requests
