// The rows of the record browser.
import { html, link, pill } from '../dom.js';
import * as format from '../format.js';
import { href } from '../router.js';

/** @import { Child } from '../dom.js' */
/** @import { Entry } from './types.js' */

/** @param {number} start @param {number} end */
export const offsets = (start, end) =>
  end - start === 1 ? `offset ${format.count(start)}` : `offsets ${format.count(start)}–${format.count(end - 1)}`;

const reasons = { erased: 'Erased', trimmed: 'Trimmed', lost: 'Lost to damage' };

/** @param {keyof reasons} why @param {number} start @param {number} end @param {boolean} [marked] */
export const goneRow = (why, start, end, marked) =>
  html('li', { class: `gone ${why === 'lost' ? 'bad' : ''}`, ...marked && { 'aria-current': true } },
    `${reasons[why]}: ${format.counted(end - start, 'record')}, ${offsets(start, end)}`);

/** @param {?string} text */
const value = text => text ? html('code', {}, text) : html('i', {}, text === null ? 'null' : 'empty');

/** @param {Child} title @param {Child} content */
const item = (title, content) => html('span', {}, title, ' ', content);

/** What a message has besides its data. @param {Entry} e @param {string} stream */
function about(e, stream) {
  const search = e.KeySearch && { href: href('streams', { stream, key: e.KeySearch }), title: 'Find the records with this key' };
  const items = [
    e.Key !== null && item('key', search ? html('a', search, value(e.Key)) : value(e.Key)),
    e.Time !== null && item('time', format.dateTime(e.Time)),
    e.Partition !== null && item('partition', String(e.Partition)),
    ...(e.Headers ?? []).map(header => item(html('code', {}, `${header.Name}:`), value(header.Value))),
  ];
  return items.some(Boolean) && html('div', { class: 'about' }, ...items);
}

/** @param {Entry} e @param {string} stream @param {{marked: boolean, expanded: boolean}} state */
export function entryRow(e, stream, { marked, expanded }) {
  if (e.Gone) return goneRow(e.Gone, e.Offset, e.End, marked);
  return html('li', marked ? { 'aria-current': true } : {},
    html('a', { href: href('streams', { stream, offset: e.Offset }), title: 'The link to this offset' }, format.count(e.Offset)),
    html('time', { title: 'When it was stored' }, format.dateTime(e.Stored)),
    html('div', {},
      e.Tombstone ? pill('tombstone', '') : e.Text ? html('code', { class: 'data' }, e.Text) : html('small', {}, value('')),
      e.Cut && (expanded ? html('small', {}, ' The rest is too long for this page.')
        : link(`Show more (${format.bytes(e.Bytes)})`, `more:${e.Offset}`)),
      about(e, stream)));
}
