// The result of a replay: its notes, chart, table and download.
import { downloadCSV } from '../csv.js';
import { byId, html, note, patch, pill } from '../dom.js';
import * as format from '../format.js';
import { ResultTable } from '../results.js';
import { inFields } from './fields.js';
import { plot } from './plot.js';
import { hasSeconds, show } from './times.js';

/** @import { Replay } from './types.js' */

const table = new ResultTable(byId('replay-rows'));
let download = () => {};
byId('replay-download').addEventListener('click', () => download());

/** @param {Replay} result @param {URLSearchParams} fields */
export function showResult(result, fields) {
  const rows = result.Rows ?? [], keys = result.Keys ?? [], keyed = Boolean(fields.get('key')?.trim()) || fields.has('words');
  patch(byId('replay-notes'), ...notesOf(result, keyed), ...result.Warnings.map(line => note(inFields(line, 'replay'), 'warn')));
  for (const part of ['chart', 'rows', 'download']) byId(`replay-${part}`).hidden = !rows.length;
  if (!rows.length) return;
  patch(byId('replay-title'), `${fields.get('agg')?.trim().replace(':', ' of ') || 'count'}${fields.has('total') ? ' so far' : ''}`,
    keyed && ` by ${fields.get('key') ?? 'word'}`);
  const names = keys.map(key => format.visible(key) || (keyed ? '(empty)' : 'all records'));
  plot(result, names);
  list(result, names);
  download = () => save(result, `replay-${fields.get('stream')}${rows.length < result.AllRows || result.Stopped ? '-incomplete' : ''}.csv`);
}

/** @param {Replay} result @param {boolean} keyed */
function notesOf({ Rows, Keys, Windows, AllRows, AllKeys, Ranking, Stopped }, keyed) {
  const rows = Rows?.length ?? 0, keys = Keys?.length ?? 0, windows = Windows ?? [], last = windows.at(-1);
  const cut = windows.filter(window => window.Lacks?.startsWith('cut')).length;
  const counts = [format.counted(AllRows, 'row'), keyed && format.counted(AllKeys, 'key')].filter(Boolean).join(', ');
  return [
    Stopped ? note(`This result ${last ? `ends early, with the window of ${show(last.Start)}` : 'has no finished window'}. ${Stopped}`, 'warn')
      : note(rows ? `${counts}.` : 'No rows.', ''),
    keys < AllKeys && note(`The table and the download have ${format.count(rows)} rows: those of the ${format.count(keys)} keys ` +
      `with the ${Ranking}. For all of them, run the command below with --csv.`, 'warn'),
    cut > 0 && note(`${format.counted(cut, 'window')} ${cut === 1 ? 'is cut, and lacks some of its' : 'are cut, and lack some of their'} records. ` +
      'The table marks them.', 'warn'),
  ];
}

/** @param {Replay} result @param {string[]} names */
function list(result, names) {
  const windows = result.Windows ?? [], zone = format.zoneName(result.Zone);
  const seconds = windows.some(({ Start, End }) => hasSeconds(Start) || hasSeconds(End));
  const bounds = windows.map(({ Start, End, Lacks }) =>
    [Lacks ? html('span', {}, show(Start, seconds), ' ', pill(Lacks, 'warn')) : show(Start, seconds), show(End, seconds)]);
  table.show([{ name: 'Start', type: zone }, { name: 'End', type: zone }, { name: 'Key' }, { name: 'Value', number: true }],
    (result.Rows ?? []).map(([window, key, value]) => [...bounds[window], names[key], String(value)]),
    { text: (text, column) => column === 3 ? format.exact(text) : text });
}

/** @param {Replay} result @param {string} name */
function save({ Windows, Keys, Rows }, name) {
  const windows = Windows ?? [], keys = Keys ?? [];
  downloadCSV(name, ['start', 'end', 'key', 'value', 'incomplete'], (Rows ?? []).map(([window, key, value]) =>
    [windows[window].Start.Text, windows[window].End.Text, keys[key], value, windows[window].Lacks ?? null]));
}
