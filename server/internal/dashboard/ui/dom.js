// Building and updating elements. Strings only ever become text nodes.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean>} Attributes */

/** @template {HTMLElement} [E=HTMLElement] @param {string} id @returns {E} */
export const byId = id => /** @type {E} */ (document.getElementById(id));

/** @param {Child[]} children @returns {(Node | string)[]} */
const present = children => /** @type {(Node | string)[]} */ (children.filter(Boolean));

/** @template {Element} E @param {E} element @param {Attributes} attributes @param {Child[]} children @returns {E} */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...present(children));
  return element;
}

/** @param {string} tag @param {Attributes} attributes @param {...Child} children */
export const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

/** @param {string} tag @param {Attributes} attributes @param {...Child} children */
export const svg = (tag, attributes, ...children) => fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

/** The reader or fit.js sets these, and a poll must not undo that. */
const keptAttributes = ['open', 'data-stacked'];

/**
 * Gives parent these children, changing only what differs, so that focus,
 * selection and scrolling outlast a poll.
 * @param {Element} parent @param {...Child} children
 */
export function patch(parent, ...children) {
  const wanted = present(children).map(child => typeof child === 'string' ? new Text(child) : child);
  wanted.forEach((next, i) => {
    const old = parent.childNodes[i];
    if (!old) parent.append(next);
    else if (old.isEqualNode(next)) return;
    else if (old instanceof Element && next instanceof Element && old.tagName === next.tagName) {
      for (const name of old.getAttributeNames()) if (!next.hasAttribute(name) && !keptAttributes.includes(name)) old.removeAttribute(name);
      for (const { name, value } of next.attributes) old.setAttribute(name, value);
      patch(old, ...next.childNodes);
    } else old.replaceWith(next);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
}

/**
 * Handles the buttons in parent that have data-value, as patch keeps no listeners.
 * @param {Element} parent @param {(value: string) => void} act
 */
export function onPress(parent, act) {
  parent.addEventListener('click', ({ target }) => {
    const value = target instanceof Element ? target.closest('button')?.dataset.value : undefined;
    if (value !== undefined) act(value);
  });
}

/** Keeps the choice if it is still there. @param {HTMLSelectElement} select @param {string[]} names */
export function offer(select, names) {
  const chosen = select.value;
  patch(select, ...names.map(name => html('option', {}, name)));
  if (names.includes(chosen) && select.value !== chosen) select.value = chosen;
}

/** Hides the element while it has no text. @param {HTMLElement} element @param {string} text */
export function announce(element, text) {
  patch(element, text);
  element.hidden = !text;
}

/** @typedef {'' | 'good' | 'warn' | 'bad'} Tone */

/** @param {string} text @param {Tone} tone */
export const pill = (text, tone) => html('span', { class: `pill ${tone}` }, text);

/** @param {string} text @param {Tone} tone */
export const note = (text, tone) => html('p', { class: `note ${tone}` }, text);

/** @param {string} text @param {Tone} tone */
export const toned = (text, tone) => html('span', { class: `toned ${tone}` }, text);

/** @param {string} text @param {string | number} value @param {Attributes} [attributes] */
export const link = (text, value, attributes) => html('button', { class: 'link', 'data-value': value, ...attributes }, text);

/** A button of a pager, for onPress. @param {string} text @param {string | number} value @param {boolean} enabled */
export const turn = (text, value, enabled) => html('button', { type: 'button', 'data-value': value, ...!enabled && { disabled: '' } }, text);

/** Scrolls as little as will show the element. @param {Element} element */
export const reveal = element => element.scrollIntoView({ block: 'nearest' });

/** @type {Element | undefined} the latest error, which stays on the screen as the page grows, until the reader acts */ let pinned;
new ResizeObserver(() => pinned && reveal(pinned)).observe(document.body);
for (const action of ['pointerdown', 'keydown', 'wheel', 'hashchange']) addEventListener(action, () => pinned = undefined, { passive: true });

/** Puts an error in parent, and that on the screen. @param {Element} parent @param {string} text */
export function showError(parent, text) {
  patch(parent, html('p', { class: 'note bad', role: 'alert' }, text));
  reveal(pinned = parent.children[0]);
}

/** @param {string} text */
export const empty = text => html('p', { class: 'empty' }, text);

/** A line for a shell. There is a clipboard only in a secure context. @param {string} text */
export const command = text =>
  html('div', { class: 'command' }, html('code', {}, text), isSecureContext && html('button', { type: 'button', 'data-copy': '' }, 'Copy'));

document.addEventListener('click', async ({ target }) => {
  if (!(target instanceof HTMLButtonElement && 'copy' in target.dataset)) return;
  const code = /** @type {Element} */ (target.previousElementSibling);
  const copied = await navigator.clipboard.writeText(code.textContent ?? '').then(() => true, () => false);
  if (copied) patch(target, 'Copied');
  else getSelection()?.selectAllChildren(code);
});

/** @param {string} title @param {Child} figure */
export const fact = (title, figure) => html('div', {}, html('dt', {}, title), html('dd', {}, figure));

/**
 * A column is a title, a cell and classes: number, text (which wraps) or minor (not on a phone).
 * Where the columns do not fit side by side, fit.js stacks them.
 * @template T @param {T[]} rows @param {[string, (row: T) => Child, string?][]} columns
 */
export function table(rows, columns) {
  const heads = columns.map(([title, , kind = '']) => html('th', { class: kind, scope: 'col' }, title));
  /** @param {T} row */
  const cells = row => columns.map(([title, cell, kind = '']) => html('td', { class: kind, 'data-title': title }, cell(row)));
  return html('div', { class: 'scroll stackable' },
    html('table', {}, html('thead', {}, html('tr', {}, ...heads)), html('tbody', {}, ...rows.map(row => html('tr', {}, ...cells(row))))));
}
