// The Streams page: the list of streams, or with the parameter stream, one of them and its records.
import { byId } from '../dom.js';
import { browse, noteGrowth, stopBrowsing } from './browser.js';
import { enterList, showList } from './list.js';
import { showStream } from './stream.js';

/** @import { Overview } from '../overview/types.js' */

/** @type {Overview} */ let overview;
let name = '';

/** @param {Overview} latest */
export function update(latest) {
  overview = latest;
  if (!name) return showList(overview);
  const stream = overview.Streams?.find(stream => stream.Name === name);
  showStream(name, stream, overview);
  if (stream) noteGrowth(stream.Next);
}

/** @param {URLSearchParams} parameters */
export function enter(parameters) {
  const previous = name;
  name = parameters.get('stream') ?? '';
  byId('streams-list').hidden = !!name;
  byId('stream').hidden = byId('records-section').hidden = !name;
  if (name !== previous) scrollTo(0, 0);
  if (name) browse(parameters);
  else {
    stopBrowsing();
    enterList(parameters);
  }
  update(overview);
}

export const leave = stopBrowsing;
