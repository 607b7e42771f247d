// One stream's figures and consumers.
import { byId, fact, html, patch, table } from '../dom.js';
import * as format from '../format.js';
import { href } from '../router.js';

/** @import { Consumer, Overview, Stream } from '../overview/types.js' */

/** @param {string} name @param {Stream | undefined} stream @param {Overview} overview */
export function showStream(name, stream, overview) {
  const consumers = (overview.Consumers ?? []).filter(consumer => consumer.Stream === name);
  patch(byId('stream-title'),
    html('h2', {}, html('a', { href: href('streams') }, 'Streams'), ' / ', name),
    stream && html('div', { class: 'controls' },
      html('a', { class: 'button', href: href('sql', { q: `SELECT * FROM "${name}" LIMIT 100` }) }, 'Query in SQL'),
      html('a', { class: 'button', href: href('replay', { stream: name }) }, 'Replay')));
  byId('stream-facts').hidden = !stream;
  patch(byId('stream-facts'), stream && facts(stream, overview.Now));
  patch(byId('stream-consumers'), consumers.length > 0 && consumerTable(consumers));
}

/** @param {Stream} s */
export const recordCount = s => `${s.AtMost ? '≤\u00a0' : ''}${format.count(s.Records)}`;

/** @param {Stream} s @param {number} now */
const facts = (s, now) => html('dl', { class: 'facts' },
  fact('Rate', format.rate(s.Rate)),
  fact('Records', recordCount(s)),
  fact('Size', format.bytes(s.Bytes)),
  fact('Stored', format.bytes(s.StoredBytes)),
  fact('Oldest', format.instant(s.Oldest) ? format.ago(s.Oldest, now) : '–'),
  fact('Newest', format.ago(s.Newest, now)),
  s.First > 0 && fact('Trimmed', format.count(s.First)),
  s.Erased > 0 && fact('Ever erased', format.count(s.Erased)));

/** @param {Consumer[]} consumers */
const consumerTable = consumers => table(consumers, [
  ['Consumer', c => c.Name, 'text'],
  ['Next offset', c => html('a', { href: href('streams', { stream: c.Stream, offset: c.Offset }) }, format.count(c.Offset)), 'number'],
  ['Behind', c => format.count(c.Behind), 'number'],
  ['Lag', c => format.duration(c.Lag), 'number'],
]);
