// The list of streams, a page at a time.
import { firstRecord } from '../commands.js';
import { byId, empty, html, onPress, patch, reveal, table, turn } from '../dom.js';
import * as format from '../format.js';
import { href, replace } from '../router.js';
import { recordCount } from './stream.js';

/** @import { Consumer, Overview, Stream } from '../overview/types.js' */

const pageRows = 50, namedConsumers = 2;
/** @type {Record<string, (stream: Stream) => number>} the largest come first */
const measures = { rate: s => s.Rate, records: s => s.Records, stored: s => s.StoredBytes, newest: s => format.instant(s.Newest) };

const list = byId('streams');
/** @type {HTMLInputElement} */ const filter = byId('streams-filter');
/** @type {HTMLSelectElement} */ const sort = byId('streams-sort');
/** @type {Overview} */ let overview;
let skip = 0;

/** @param {number} rows */
function turnTo(rows) {
  skip = rows;
  replace('streams', { filter: filter.value, sort: sort.value, skip: skip || '' });
  showList(overview);
}

filter.addEventListener('input', () => turnTo(0));
sort.addEventListener('change', () => turnTo(0));
onPress(list, rows => {
  turnTo(Number(rows));
  reveal(filter);
});

/** @param {URLSearchParams} parameters */
export function enterList(parameters) {
  const order = parameters.get('sort') ?? '';
  filter.value = parameters.get('filter') ?? '';
  sort.value = Object.hasOwn(measures, order) ? order : '';
  skip = Math.max(Math.floor(Number(parameters.get('skip')) / pageRows) * pageRows, 0) || 0;
}

/** @param {Overview} latest */
export function showList(latest) {
  overview = latest;
  const all = overview.Streams ?? [], words = filter.value.toLowerCase().split(/[\s*]+/), measure = measures[sort.value];
  const matching = all.filter(stream => words.every(word => stream.Name.toLowerCase().includes(word)));
  if (measure) matching.sort((a, b) => measure(b) - measure(a));
  skip = Math.min(skip, Math.max(Math.ceil(matching.length / pageRows) - 1, 0) * pageRows);
  byId('streams-controls').hidden = !all.length;
  patch(byId('streams-count'), matching.length < all.length && `${format.count(matching.length)} of `, all.length > 0 && format.count(all.length));
  if (!matching.length) patch(list, all.length ? empty('No stream has such a name.') : firstRecord());
  else patch(list, rows(matching.slice(skip, skip + pageRows)), matching.length > pageRows && pager(matching.length));
}

/** @param {number} total */
const pager = total => html('div', { class: 'pager' },
  html('span', { class: 'quiet' }, `${format.count(skip + 1)}–${format.count(Math.min(skip + pageRows, total))} of ${format.count(total)}`),
  turn('Previous', skip - pageRows, skip > 0), turn('Next', skip + pageRows, skip + pageRows < total));

/** @param {Consumer[]} consumers @returns {import('../dom.js').Child} those that are furthest behind */
function describeConsumers(consumers) {
  if (!consumers.length) return html('span', { class: 'quiet' }, '–');
  const named = consumers.toSorted((a, b) => b.Behind - a.Behind).slice(0, namedConsumers);
  return html('div', {},
    ...named.map(c => html('div', {}, c.Name, ' ', html('small', {}, c.Behind ? `${format.count(c.Behind)}\u00a0behind` : 'up to date'))),
    consumers.length > named.length && html('small', {}, `and ${format.count(consumers.length - named.length)} more`));
}

/** @param {Stream} s */
function describeRecords(s) {
  const erased = s.AtMost ? 0 : s.Next - s.First - s.Records;
  return html('div', {}, recordCount(s), erased > 0 && html('div', {}, html('small', {}, `${format.count(erased)}\u00a0erased`)));
}

/** @param {Stream[]} streams */
function rows(streams) {
  const consumers = Map.groupBy(overview.Consumers ?? [], consumer => consumer.Stream);
  return table(streams, [
    ['Stream', s => html('a', { href: href('streams', { stream: s.Name }) }, s.Name), 'text'],
    ['Rate', s => format.rate(s.Rate), 'number'],
    ['Records', describeRecords, 'number'],
    ['Size', s => format.bytes(s.Bytes), 'number minor'],
    ['Stored', s => format.bytes(s.StoredBytes), 'number'],
    ['Oldest', s => format.instant(s.Oldest) ? format.ago(s.Oldest, overview.Now) : '–', 'number minor'],
    ['Newest', s => format.ago(s.Newest, overview.Now), 'number minor'],
    ['Consumers', s => describeConsumers(consumers.get(s.Name) ?? []), 'text minor'],
  ]);
}
