// CSV files that a spreadsheet opens as UTF-8, and in which it takes no text for a formula.

/** @typedef {string | number | null} Value */

/** Some spreadsheets pass over leading spaces, and some take the full-width signs too. */
const formula = /^(?:[\t\r\n]|\s*[=+\-@＝＋－＠])/;
const number = /^-?\d+(?:\.\d+)?(?:e[+-]?\d+)?$/i;

/** Text is always quoted, so an empty one differs from null. @param {Value} value @param {boolean} numeric */
function cell(value, numeric) {
  if (value === null) return '';
  const text = String(value);
  if ((numeric || typeof value === 'number') && number.test(text)) return text;
  return `"${formula.test(text) ? '\'' : ''}${text.replaceAll('"', '""')}"`;
}

/** A CSV is a file in the making, which takes its rows in parts. */
export class CSV {
  /** @type {Blob[]} */ #parts = [new Blob(['\uFEFF'])]; // without which Excel assumes a code page
  /** @type {boolean[]} */ #numeric = [];

  /** @param {string[]} header @param {boolean[]} [numeric] the columns whose strings are numbers */
  constructor(header, numeric = []) {
    this.add([header]);
    this.#numeric = numeric;
  }

  /** @param {Value[][]} rows */
  add(rows) {
    this.#parts.push(new Blob([rows.map(row => `${row.map((value, i) => cell(value, this.#numeric[i])).join(',')}\r\n`).join('')]));
  }

  /** @param {string} fileName */
  download(fileName) {
    const address = URL.createObjectURL(new Blob(this.#parts, { type: 'text/csv;charset=utf-8' }));
    Object.assign(document.createElement('a'), { href: address, download: fileName }).click();
    setTimeout(() => URL.revokeObjectURL(address), 60e3); // nothing tells when the browser has taken it
  }
}

/** @param {string} fileName @param {string[]} header @param {Value[][]} rows @param {boolean[]} [numeric] */
export function downloadCSV(fileName, header, rows, numeric) {
  const file = new CSV(header, numeric);
  file.add(rows);
  file.download(fileName);
}
