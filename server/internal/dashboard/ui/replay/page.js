// The form that replays a query, and its result.
import { explain, post } from '../api.js';
import { Chart, largest } from '../chart.js';
import { byId, html, link, note, offer, onPress, patch, table } from '../dom.js';
import * as format from '../format.js';

/** @import { Replay, Row } from './types.js' */

const rowsInPage = 200;
/** @type {HTMLFormElement} */ const form = byId('replay');
const notes = byId('replay-notes'), copy = byId('copy');
const chart = new Chart(byId('chart-replay'), { value: format.exact, tick: format.compact });
/** @type {AbortController | undefined} */ let running;
/** @type {Replay} */ let result;

/** @param {import('../overview/types.js').Overview} overview */
export const update = overview =>
  offer(/** @type {HTMLSelectElement} */ (form.elements.namedItem('stream')), (overview.Streams ?? []).map(stream => stream.Name));

form.addEventListener('submit', event => {
  event.preventDefault();
  run();
});
byId('stop').addEventListener('click', () => running?.abort());
addEventListener('pagehide', () => running?.abort());
onPress(byId('replay-rows'), rows => showRows(Number(rows)));
copy.hidden = !isSecureContext; // there is no clipboard otherwise
copy.addEventListener('click', () => navigator.clipboard.writeText(result.Command).then(() => patch(copy, 'Copied')));

async function run() {
  running?.abort();
  const mine = running = new AbortController();
  byId('stop').hidden = false;
  byId('replay-result').hidden = true;
  patch(notes, note('Replaying…', ''));
  const fields = new URLSearchParams([...new FormData(form)].map(([name, value]) => [name, String(value).replaceAll('\r\n', '\n')]));
  const show = await post('replay', fields, mine.signal).then(
    (/** @type {Replay} */ body) => () => showResult(body),
    error => () => patch(notes, mine.signal.aborted ? note('Stopped.', '') : note(explain(error), 'bad')));
  if (running !== mine) return;
  byId('stop').hidden = true;
  show();
}

/** @param {Replay} body */
function showResult(body) {
  result = body;
  const rows = result.Rows ?? [], keys = result.Keys ?? [];
  patch(notes,
    result.Cut ? note(`This result is incomplete. ${result.Cut}`, 'warn') : note(`${format.counted(rows.length, 'row')}, ${format.counted(keys.length, 'key')}.`, ''),
    ...(result.LeftOut ?? []).map(line => note(line, 'warn')));
  byId('replay-result').hidden = false;
  byId('replay-rows').hidden = !rows.length;
  patch(byId('replay-command'), result.Command);
  patch(copy, 'Copy');
  showRows(rowsInPage);
  plot(rows, keys);
}

/** @param {number} key */
const nameOf = key => result.Keys?.[key] || (result.Keys?.length === 1 ? 'all records' : '(empty)');

/** @param {number} limit */
function showRows(limit) {
  const rows = result.Rows ?? [];
  patch(byId('replay-rows'),
    table(rows.slice(0, limit), [
      ['Start', row => format.moment(row.Start), 'minor'],
      ['End', row => html('span', {}, format.moment(row.End), row.Partial && html('small', {}, ' partial'))],
      ['Key', row => nameOf(row.Key), 'text'],
      ['Value', row => format.exact(row.Value), 'number'],
    ]),
    rows.length > limit && html('p', { class: 'more' }, link(`${format.count(limit)} of ${format.count(rows.length)} rows; show more`, 2 * limit)));
}

/** @param {Row[]} all @param {string[]} keys */
function plot(all, keys) {
  const whole = all.filter(row => !row.Partial), rows = whole.length ? whole : all; // an open window would look like a drop
  const series = keys.map((_, key) => ({ key, size: 0, byEnd: new Map() }));
  for (const row of rows) {
    series[row.Key].byEnd.set(row.End, row.Value);
    series[row.Key].size += Math.abs(row.Value);
  }
  const times = withEmptyWindows([...new Set(rows.map(row => row.End))].sort((a, b) => a - b));
  const lines = largest(series, s => s.size).map(({ key, byEnd }) => {
    /** @type {?number} */ let last = null;
    const missing = { zero: () => 0, same: () => last, unknown: () => null }[result.Gaps];
    return { name: nameOf(key), values: times.map(t => last = byEnd.get(t) ?? missing()) };
  });
  chart.show(times, lines, result.Cut ? 'No rows so far.' : 'No record in this time range matches.', keys.length - lines.length);
}

/** Adds the first and last window of each stretch without rows, which a line would otherwise bridge. @param {number[]} ends */
const withEmptyWindows = ends => ends.flatMap((end, i) => {
  const windows = Math.round((ends[i + 1] - end) / result.Slide);
  return [end, ...windows > 1 ? [end + result.Slide] : [], ...windows > 2 ? [ends[i + 1] - result.Slide] : []];
});
