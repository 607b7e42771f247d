// The text of the query, and the mark of a mistake in it.
import { byId, html, patch, reveal } from '../dom.js';

/** @import { Failure } from './query.js' */

/** @type {HTMLTextAreaElement} */ const area = byId('sql-text');
const backdrop = byId('sql-backdrop'), note = byId('sql-failure');

/** The last character gives an empty last line its height. @param {...(string | Node)} parts */
const mirror = (...parts) => backdrop.replaceChildren(...parts, '\u200b');

area.addEventListener('input', () => mirror(area.value));
area.addEventListener('keydown', event => {
  if (event.key !== 'Enter' || !event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  if (!event.repeat) area.form?.requestSubmit();
});

export const text = () => area.value;

/** @param {string} script */
export function setText(script) {
  if (area.value !== script) area.value = script;
  mirror(area.value);
}

/** Replaces the selection as typing would, so that it can be undone. @param {string} words */
function type(words) {
  area.focus();
  if (!document.execCommand('insertText', false, words)) area.setRangeText(words, area.selectionStart, area.selectionEnd, 'end');
  mirror(area.value);
}

/** Keeps a name apart from the words around it. @param {string} name */
export function insert(name) {
  const gap = (/** @type {string} */ neighbour) => /[\p{L}\p{N}_"'*]/u.test(neighbour) ? ' ' : '';
  type(gap(area.value.charAt(area.selectionStart - 1)) + name + gap(area.value.charAt(area.selectionEnd)));
}

/** @param {string} script */
export function replaceAll(script) {
  area.select();
  type(script);
}

/** @param {string} before the text before a place */
function describePlace(before) {
  const lines = before.split('\n');
  return `Line ${lines.length}, column ${[...lines[lines.length - 1]].length + 1}`;
}

/** Marks its place, unless the text has been edited since. @param {Failure} failure @param {string} script */
export function showFailure({ Message, Hints = [], Start, End }, script) {
  const placed = Start >= 0 && script === area.value, repeated = !note.hidden, mark = html('mark', {}, script.slice(Start, End));
  patch(note, placed ? `${describePlace(script.slice(0, Start))}: ${Message}` : Message, ...Hints.map(hint => html('small', {}, `Hint: ${hint}`)));
  note.hidden = false;
  if (placed) mirror(script.slice(0, Start), mark, script.slice(End));
  if (repeated) return; // by a live query, which must not take the reader elsewhere each time
  if (placed) {
    area.setSelectionRange(Start, Start);
    reveal(mark);
  }
  reveal(note);
}

export function clearFailure() {
  note.hidden = true;
  mirror(area.value);
}
