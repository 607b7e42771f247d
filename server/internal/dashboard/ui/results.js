// A table of results, a page at a time.
import { html, onPress, patch } from './dom.js';
import * as format from './format.js';

/**
 * A column's type stands under its name. Numbers are set to the right, and nothing in them wraps.
 * @typedef {{name: string, type?: string, number?: boolean}} Column
 * @typedef {string | null | Node} Cell
 * @typedef {{keepPage?: boolean, rowClass?: (index: number) => string, text?: (value: string, column: number) => string}} Options
 */

const maxPageRows = 100, maxPageCells = 5000;
/** A longer text may wrap. */
const shortText = 40;
/** A result with more columns scrolls sideways on a phone too. */
const maxStackedColumns = 8;

export class ResultTable {
  /** @type {Column[]} */ #columns = [];
  /** @type {Cell[][]} */ #rows = [];
  /** @type {Options} */ #options = {};
  #first = 0;
  #scroll = html('div', { class: 'scroll pans', tabindex: 0, role: 'region', 'aria-label': 'Rows' });
  #pager = html('div', { class: 'pager' });

  /** @param {HTMLElement} parent */
  constructor(parent) {
    parent.classList.add('results');
    parent.append(this.#scroll, this.#pager);
    onPress(this.#pager, first => {
      this.#first = Number(first);
      this.#draw();
      this.#scroll.scrollTop = 0;
    });
  }

  /**
   * Of the options, keepPage is for newer rows of the same result, and text rewrites the strings that are in view.
   * @param {Column[]} columns @param {Cell[][]} rows @param {Options} [options]
   */
  show(columns, rows, options = {}) {
    [this.#columns, this.#rows, this.#options] = [columns, rows, options];
    this.#first = options.keepPage ? Math.min(this.#first, this.#lastPage()) : 0;
    this.#scroll.classList.toggle('stackable', columns.length <= maxStackedColumns);
    if (!options.keepPage) this.#scroll.removeAttribute('data-stacked');
    this.#draw();
    if (!options.keepPage) this.#scroll.scrollTo(0, 0);
  }

  #pageRows() { return Math.max(Math.min(maxPageRows, Math.floor(maxPageCells / this.#columns.length)), 1); }

  #lastPage() { return Math.max(Math.ceil(this.#rows.length / this.#pageRows()) - 1, 0) * this.#pageRows(); }

  #draw() {
    const heads = this.#columns.map(({ name, type, number }) =>
      html('th', { scope: 'col', class: number ? 'number' : '' }, name, type && html('small', {}, type)));
    const rows = this.#rows.slice(this.#first, this.#first + this.#pageRows()).map((row, i) =>
      html('tr', { class: this.#options.rowClass?.(this.#first + i) ?? '' }, ...row.map((value, column) => this.#cell(value, column))));
    patch(this.#scroll, html('table', {}, html('thead', {}, html('tr', {}, ...heads)), html('tbody', {}, ...rows)));
    this.#drawPager();
  }

  /** @param {Cell} value @param {number} column */
  #cell(value, column) {
    const { name, type, number } = this.#columns[column];
    const attributes = { class: number ? 'number' : '', 'data-title': type ? `${name} (${type})` : name };
    if (value === null) return html('td', attributes, html('i', { class: 'null' }, 'NULL'));
    if (typeof value !== 'string') return html('td', attributes, value.cloneNode(true)); // patch takes nodes apart
    const text = this.#options.text?.(value, column) ?? value;
    return html('td', { ...attributes, ...!number && text.length > shortText && { class: 'long' } }, text);
  }

  #drawPager() {
    const total = this.#rows.length, first = this.#first, step = this.#pageRows(), last = this.#lastPage();
    /** @param {string} text @param {number} to */
    const button = (text, to) => last > 0 && html('button', { type: 'button', 'data-value': to, ...to === first && { disabled: '' } }, text);
    const range = `Rows ${format.count(first + 1)}–${format.count(Math.min(first + step, total))} of ${format.count(total)}`;
    patch(this.#pager, html('span', { class: 'quiet' }, last > 0 ? range : format.counted(total, 'row')),
      button('First', 0), button('Previous', Math.max(first - step, 0)), button('Next', Math.min(first + step, last)), button('Last', last));
  }
}
