// The list of streams and views. A table's columns are fetched when it is unfolded.
import { explain, get, request } from '../api.js';
import { firstRecord } from '../commands.js';
import { announce, byId, empty, html, link, onPress, patch, pill } from '../dom.js';
import * as format from '../format.js';

/**
 * @typedef {{Name: string, Quoted: string, View: boolean}} Table
 * @typedef {{Name: string, Quoted: string, Type: string, Hidden?: boolean}} Column
 * @typedef {{insert: (name: string) => void, start: (script: string) => void, isBlank: () => boolean}} Editor
 */

const maxListed = 200, maxAge = 10e3;
const list = byId('sql-tables');
/** @type {HTMLInputElement} */ const filter = byId('sql-filter');
/** @type {Table[]} */ let tables = [];
/** The columns of the unfolded tables, or what to say instead. @type {Map<string, Column[] | string>} */
const unfolded = new Map();
let listedAt = -Infinity;

export async function refresh() {
  if (performance.now() - listedAt < maxAge) return;
  listedAt = performance.now();
  try {
    tables = await get('sql/tables', {});
    announce(byId('sql-side-error'), '');
    draw();
  } catch (error) {
    announce(byId('sql-side-error'), `The list cannot be read: ${explain(error)}.`);
  }
}

export const forget = () => void (listedAt = -Infinity);

/** @param {Table} table */
async function unfold({ Name }) {
  unfolded.set(Name, 'Reading its columns…');
  draw();
  const columns = await request(`sql/columns?${new URLSearchParams({ table: Name })}`, {}).then(response => response.json()).catch(explain);
  if (unfolded.has(Name)) unfolded.set(Name, columns);
  draw();
}

/** @param {Column} column */
const columnItem = ({ Name, Quoted, Type, Hidden }) => html('li', { class: 'entry' },
  link(Name, `column:${Quoted}`, Hidden ? { class: 'link quiet', title: 'SELECT * leaves it out' } : {}), html('small', {}, Type));

/** @param {Table} table */
function tableItem({ Name, View }) {
  const columns = unfolded.get(Name);
  return html('li', {},
    html('div', { class: 'entry' },
      link('▸', `fold:${Name}`, { class: 'link fold', 'aria-expanded': columns !== undefined, 'aria-label': `Columns of ${Name}` }),
      link(Name, `name:${Name}`), View && pill('view', '')),
    columns !== undefined && html('ul', {},
      html('li', {}, link('Show its first rows', `rows:${Name}`)),
      ...typeof columns === 'string' ? [html('li', { class: 'quiet' }, columns)] : columns.map(columnItem)));
}

function draw() {
  const wanted = filter.value.trim().toLowerCase(), found = tables.filter(table => table.Name.toLowerCase().includes(wanted));
  // The very name must not be lost among those that contain it.
  const listed = found.toSorted((a, b) => Number(b.Name.toLowerCase() === wanted) - Number(a.Name.toLowerCase() === wanted)).slice(0, maxListed);
  if (!found.length) patch(list, tables.length ? empty('No name matches.') : firstRecord());
  else patch(list, html('ul', {}, ...listed.map(tableItem)),
    found.length > maxListed && html('small', {}, `and ${format.count(found.length - maxListed)} more; filter to find them`));
}

/** @param {Editor} editor */
export function connect(editor) {
  filter.addEventListener('input', draw);
  onPress(list, value => {
    const [, action, name] = value.match(/^(\w+):(.*)$/s) ?? [], table = tables.find(table => table.Name === name);
    if (action === 'column') return editor.insert(name);
    if (!table) return;
    if (action === 'fold' && unfolded.delete(name)) return draw();
    if (!unfolded.has(name)) unfold(table);
    if (action === 'rows' || action === 'name' && editor.isBlank()) editor.start(`SELECT *\nFROM ${table.Quoted}\nLIMIT 100`);
    else if (action === 'name') editor.insert(table.Quoted);
  });
}
