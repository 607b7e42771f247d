// The record browser. All of its place is in the link: a stream, a search, and one of offset, before and time.
import { explain, get } from '../api.js';
import { byId, empty, html, note, onPress, patch, reveal, showError, turn } from '../dom.js';
import * as format from '../format.js';
import { go, href, replace } from '../router.js';
import { entryRow, goneRow, offsets } from './entries.js';
import { fillFinders } from './finders.js';

/** @import { Entry, Listing, Search } from './types.js' */

const frame = byId('records'), notes = byId('records-notes');
/** @type {Search} */ let search = { stream: '', key: '', text: '' };
/** @type {Record<string, string>} */ let asked = {};
/** @type {Listing | undefined} */ let listing;
/** @type {Set<number>} */ const expanded = new Set();
/** The offset to highlight, or -1. */
let marked = -1;
let requests = new AbortController(), paged = false;

const isSearch = () => !!(search.key || search.text);
const isForward = () => 'offset' in asked || 'time' in asked;

export const stopBrowsing = () => requests.abort();

/** @param {URLSearchParams} parameters */
export async function browse(parameters) {
  requests.abort();
  const { signal } = requests = new AbortController();
  const { stream = '', key = '', text = '' } = Object.fromEntries(parameters);
  if (stream !== search.stream) patch(frame);
  [search, asked, listing] = [{ stream, key, text }, Object.fromEntries(parameters), undefined];
  fillFinders(search);
  patch(notes, (isSearch() || 'time' in asked) && note('Searching…', ''));
  frame.ariaBusy = 'true';
  const finish = await get('records', asked, signal).then(body => () => show(body), error => () => fail(error));
  if (signal.aborted) return;
  frame.ariaBusy = 'false';
  finish();
  paged = false;
}

/** @param {unknown} error */
function fail(error) {
  patch(frame);
  showError(notes, `The records cannot be shown: ${explain(error)}.`);
}

/** @param {Listing} body */
function show(body) {
  listing = body;
  expanded.clear();
  marked = body.Seeking || paged ? -1 : 'time' in asked ? body.Start : Number(asked.offset ?? -1);
  if ('time' in asked && !body.Seeking) replace('streams', { ...search, offset: body.Start }); // -15m would move
  patch(notes, ...lacks(body), ...remarks(body));
  draw();
  const target = frame.querySelector('[aria-current]');
  if (notes.hasChildNodes() && (isSearch() || isForward())) reveal(notes);
  else if (target) target.scrollIntoView({ block: 'center' });
  else if (paged) reveal(/** @type {Element} */ (frame.firstElementChild));
  if (paged && !frame.contains(document.activeElement)) frame.focus({ preventScroll: true });
}

/** Keeps the way to newer records open while the stream grows. @param {number} next */
export function noteGrowth(next) {
  if (!listing || next <= listing.Next) return;
  listing.Next = next;
  drawPagers(listing);
}

/** @param {string} text @param {Record<string, string | number>} [onward] where the search goes on */
const progress = (text, onward) => html('div', { class: `note controls ${onward ? 'warn' : ''}` },
  html('span', {}, text), onward && html('a', { class: 'button', href: href('streams', { ...search, ...onward }) }, 'Search on'));

/** Says so if the records lack what was asked for. @param {Listing} l */
function lacks({ Keyless, Timeless, First, Next, Entries, Start }) {
  const none = (/** @type {number} */ n) => n < Next - First ? `None of the newest ${format.count(n)} records` : 'No record of this stream';
  const untimed = Timeless ? `${none(Timeless)} has a`
    : asked.clock === 'own' && Entries?.some(e => e.Offset === Start && !e.Gone && e.Time === null) && 'The marked record has no';
  return [
    Keyless > 0 && !Entries?.length && note(`${none(Keyless)} has a key. To find a value in their text, use “Record contains” or SQL.`, 'warn'),
    untimed && note(`${untimed} message time, so the time of storing counts. For a time in the text, use SQL or “Record contains”.`, 'warn'),
  ];
}

/** @param {Listing} l */
function remarks(l) {
  const range = l.End > l.Start ? offsets(l.Start, l.End) : '', left = isForward() ? l.Next - l.End : l.Start - l.First;
  const rest = `${format.counted(left, isForward() ? 'newer record' : 'older record')} not searched yet`;
  if (l.Seeking && l.Stopped) return [progress(`No message in ${range} has that time or a later one; ${rest}.`, { ...asked, offset: l.End })];
  if (l.Seeking) return [note(`No record ${asked.clock === 'own' ? 'has a time of' : 'was stored at'} ${asked.time} or later.`, 'warn')];
  const onward = { [isForward() ? 'offset' : 'before']: isForward() ? l.End : l.Start };
  const matches = (l.Entries ?? []).filter(e => !e.Gone).length;
  return [
    marked >= l.Next && note(`The stream has no offset ${format.count(marked)} yet. Its next record gets ${format.count(l.Next)}.`, 'warn'),
    marked >= 0 && marked < l.First &&
      note(`Offset ${format.count(marked)} has been trimmed. The stream starts at ${format.count(l.First)}.`, 'warn'),
    isSearch() && range &&
      progress(`${format.counted(matches, 'record')} found in ${range}${l.Stopped ? `; ${rest}` : ''}.`, l.Stopped ? onward : undefined),
  ];
}

function draw() {
  if (!listing) return;
  const { Entries, Start, First, Next, Seeking } = listing;
  const rows = (Entries ?? []).map(e =>
    entryRow(e, search.stream, { marked: e.Offset <= marked && marked < e.End, expanded: expanded.has(e.Offset) }));
  if (Start === First && First > 0 && !Seeking) rows.push(goneRow('trimmed', 0, First));
  const vacancy = Next === First ? 'The stream holds no records.' : isSearch() ? 'Nothing here matches.' : 'There are no records here.';
  patch(frame, pager(listing), rows.length ? html('ol', {}, ...rows) : empty(vacancy), rows.length > 8 && pager(listing));
}

/** @param {Listing} l */
function drawPagers(l) {
  for (const old of frame.querySelectorAll('.pager')) patch(old, ...pager(l).childNodes);
}

/** @param {Listing} l */
function pager(l) {
  const newer = l.Next - l.End, hasOlder = l.Start > l.First, range = l.End > l.Start && !l.Seeking && offsets(l.Start, l.End);
  return html('div', { class: 'pager' },
    html('span', { class: 'quiet' }, range && `O${range.slice(1)}`, range && newer > 0 && `, then ${format.count(newer)} newer`),
    turn('Newest', 'newest', newer > 0 || !range), turn('Newer', `offset:${l.End}`, newer > 0),
    turn('Older', `before:${l.Start}`, hasOlder), turn('Oldest', `offset:${l.First}`, hasOlder || l.Seeking));
}

onPress(frame, value => {
  const [action, offset] = value.split(':');
  if (action === 'more') return void expand(Number(offset));
  paged = true;
  go('streams', action === 'newest' ? search : { ...search, [action]: offset });
});

/** @param {number} offset */
async function expand(offset) {
  const { signal } = requests;
  try {
    /** @type {Entry} */ const whole = await get('record', { stream: search.stream, offset }, signal);
    if (!listing?.Entries) return;
    listing.Entries = listing.Entries.map(e => e.Offset === offset ? whole : e);
    expanded.add(offset);
    draw();
  } catch (error) {
    if (!signal.aborted) showError(notes, `The record cannot be shown: ${explain(error)}.`);
  }
}
