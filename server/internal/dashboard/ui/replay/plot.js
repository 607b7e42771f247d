// The chart of a replay: lines over several windows, and bars for one.
import { Chart } from '../chart.js';
import { byId, html, patch } from '../dom.js';
import * as format from '../format.js';
import { show } from './times.js';

/** @import { Replay, Row } from './types.js' */

const maxLines = 8, maxBars = 15;
const caption = byId('replay-caption'), lines = byId('replay-lines'), bars = byId('replay-bars');
const chart = new Chart(lines, { value: format.exact, tick: format.compact });

/** @param {Replay} result @param {string[]} names of its keys */
export function plot(result, names) {
  const windows = result.Windows ?? [], all = result.Rows ?? [];
  const whole = all.filter(([window]) => !windows[window].Lacks), rows = whole.length ? whole : all; // a cut window would look like a drop
  const drawn = [...new Set(rows.map(([window]) => window))], single = drawn.length === 1;
  const keys = [...new Set(rows.map(([, key]) => key))].sort((a, b) => a - b).slice(0, single ? maxBars : maxLines);
  lines.hidden = single;
  bars.hidden = !single;
  if (single) drawBars(rows, keys, names);
  else drawLines(result, rows, keys, names);

  const zone = format.zoneName(result.Zone), undrawn = windows.length - drawn.length, only = windows[drawn[0]];
  const ranking = single ? result.Ranking.replace(/ .*/, ' values') : result.Ranking;
  patch(caption, [
    single ? `${show(only.Start)} to ${show(only.End)}, ${zone}` : `at the start of each window, ${zone}`,
    result.AllKeys > keys.length && `the ${keys.length} of ${format.count(result.AllKeys)} keys with the ${ranking}`,
    !single && result.Figures && `the legend has each key's ${result.Ranking.replace(/^\w+ | over windows/g, '')} over the windows drawn`,
    undrawn > 0 && `${format.counted(undrawn, 'incomplete window')} not drawn`,
    !whole.length && (single ? only.Lacks : 'no window is complete'),
  ].filter(Boolean).join(' · '));
}

/** @param {Row[]} rows @param {number[]} keys @param {string[]} names */
function drawBars(rows, keys, names) {
  const values = new Map(rows.map(([, key, value]) => [key, value]));
  const low = Math.min(0, ...keys.map(key => values.get(key) ?? 0)), high = Math.max(0, ...keys.map(key => values.get(key) ?? 0));
  const percent = (/** @type {number} */ n) => `${100 * n / (high - low || 1)}%`;
  bars.replaceChildren(...keys.flatMap(key => {
    const value = values.get(key) ?? 0, bar = html('i', { class: 'series-0' });
    Object.assign(bar.style, { marginLeft: percent(Math.min(value, 0) - low), width: percent(Math.abs(value)) });
    return [html('span', {}, names[key]), html('div', {}, bar), html('b', {}, format.exact(value))];
  }));
}

/**
 * A key without a row in some window has no value there, unless totals hold it.
 * @param {Replay} result @param {Row[]} rows @param {number[]} keys @param {string[]} names
 */
function drawLines(result, rows, keys, names) {
  const starts = (result.Windows ?? []).map(window => Date.parse(window.Start.Text));
  const byStart = new Map(keys.map(key => [key, new Map()]));
  for (const [window, key, value] of rows) byStart.get(key)?.set(starts[window], value);
  const times = withBreaks([...new Set(rows.map(([window]) => starts[window]))].sort((a, b) => a - b), result.Slide);
  const before = result.Holds ? valuesBefore(result, starts, times[0]) : new Map();
  chart.show(times, keys.map(key => {
    let last = before.get(key) ?? null;
    const values = times.map(t => last = byStart.get(key)?.get(t) ?? (result.Holds ? last : null));
    return { name: names[key], values, present: result.Figures ? result.Figures[key] ?? null : false };
  }), '', 0, result.Zone);
}

/** The totals that windows which are not drawn have left. @param {Replay} result @param {number[]} starts @param {number} time */
const valuesBefore = (result, starts, time) =>
  new Map((result.Rows ?? []).filter(([window]) => starts[window] < time).map(([, key, value]) => [key, value]));

/**
 * Adds the first and last window of each stretch without rows, which a line would otherwise bridge.
 * @param {number[]} starts @param {number} slide
 */
const withBreaks = (starts, slide) => starts.flatMap((start, i) => {
  const windows = Math.round((starts[i + 1] - start) / slide);
  return [start, ...windows > 1 ? [start + slide] : [], ...windows > 2 ? [starts[i + 1] - slide] : []];
});
