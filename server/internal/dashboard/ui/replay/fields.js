// The fields of the Replay and Diff forms. Each is named after a flag of streamctl, and takes the same text.
import { byId, html, patch } from '../dom.js';

/** @typedef {{label: string, hint?: string, kind?: 'switch' | 'lines', choices?: string[]}} Field */

/** @type {Record<string, Field>} */
const fields = {
  'from': { label: 'From', hint: 'the start' },
  'to': { label: 'To', hint: 'now' },
  'events-from': { label: 'Events from', hint: 'the earliest' },
  'events-to': { label: 'Events to', hint: 'the latest' },
  'time-field': { label: 'Time field', hint: 'time of storing', choices: [] },
  'tz': { label: 'Time zone', hint: 'UTC', choices: Intl.supportedValuesOf('timeZone') },
  'window': { label: 'Window', hint: 'each batch', choices: ['10s', '1m', '10m', '1h', '1d', '7d'] },
  'slide': { label: 'Slide', hint: 'the window' },
  'key': { label: 'Key', hint: 'a field', choices: [] },
  'agg': { label: 'Aggregate', hint: 'count', choices: ['count', 'sum:', 'avg:', 'min:', 'max:'] },
  'top': { label: 'Top', hint: 'all keys' },
  'grep': { label: 'Grep', hint: 'a regexp' },
  'where': { label: 'Where', hint: 'status >= 500, one on a line', kind: 'lines' },
  'words': { label: 'Group by word', kind: 'switch' },
  'total': { label: 'Running totals', kind: 'switch' },
  'format': { label: 'Format', hint: 'the stream\'s', choices: ['jsonl', 'access-log', 'logfmt', 'syslog', 'container'] },
  'time-layout': { label: 'Time layout', hint: 'detected' },
  'year': { label: 'Year', hint: 'for times without' },
  'week-start': { label: 'Week start', hint: 'thursday', choices: ['monday', 'saturday', 'sunday'] },
  'lateness': { label: 'Lateness', hint: 'the default' },
  'batch': { label: 'Batch', hint: '1s' },
  'decimal': { label: 'Decimal mark', hint: 'detected', choices: ['.', ','] },
  'cold': { label: 'Start cold, with empty windows', kind: 'switch' },
  'skip-gaps': { label: 'Skip gaps', kind: 'switch' },
  'rebuild': { label: 'Rebuild without savepoints', kind: 'switch' },
};

/** What a shell's remedies are in a form. */
const remedies = { 'repeat --where for each': 'put each on a line of its own', '--cold --from': '--cold and --from' };
/** The first branch passes over the user's own text, commands, and the flags of other commands. */
const flag = /"(?:\\.|[^"\\])*"|`[^`]*`|(?:stored|again) with --\S+|(pass )?--([a-z-]+)(?: '([^']*)')?/g;

/** Has a message of streamctl name a form's fields in place of its flags. @param {string} message @param {string} formId */
export function inFields(message, formId) {
  const { elements } = /** @type {HTMLFormElement} */ (byId(formId));
  const text = Object.entries(remedies).reduce((all, [old, remedy]) => all.replaceAll(old, remedy), message);
  return text.replace(flag, (whole, pass, name, quoted, at) => {
    if (!fields[name] || !elements.namedItem(name)) return whole;
    const label = fields[name].label.split(',')[0], valued = text[at + whole.length] === ' ';
    return pass ? `set ${label}${valued ? ' to' : ''}` : quoted ? `${label} “${quoted}”` : label;
  });
}

/** @param {string} formId @param {string} name */
function build(formId, name) {
  const { label, hint = '', kind, choices } = fields[name], list = `${formId}-${name}-choices`;
  if (kind === 'switch') return html('label', { class: 'inline' }, html('input', { type: 'checkbox', name }), label);
  if (kind === 'lines') return html('label', { class: 'wide' }, label, html('textarea', { name, rows: 1, placeholder: hint }));
  return html('label', {}, label, html('input', { name, placeholder: hint, ...choices && { list } }),
    choices && html('datalist', { id: list }, ...choices.map(value => html('option', { value }))));
}

/** A form whose markup names its fields in data-fields attributes. */
export class Form {
  #element;

  /** @param {HTMLFormElement} element */
  constructor(element) {
    this.#element = element;
    for (const group of element.querySelectorAll('[data-fields]')) {
      group.append(...String(group.getAttribute('data-fields')).split(' ').map(name => build(element.id, name)));
    }
    element.addEventListener('input', () => this.#summarize());
  }

  /** @param {string} name */
  field(name) { return /** @type {HTMLInputElement} */ (this.#element.elements.namedItem(name)); }

  /** Those that are enabled and not empty. */
  values() {
    const pairs = [...new FormData(this.#element)].map(([name, value]) => [name, String(value).replaceAll('\r\n', '\n')]);
    return new URLSearchParams(pairs.filter(([, value]) => value !== ''));
  }

  /** Empties the fields that values lacks. @param {URLSearchParams} values */
  fill(values) {
    for (const field of /** @type {NodeListOf<HTMLInputElement>} */ (this.#element.querySelectorAll('[name]'))) {
      if (field.type === 'checkbox') field.checked = Boolean(values.get(field.name));
      else field.value = values.get(field.name) ?? '';
    }
    this.#summarize();
  }

  /** @param {string} name @param {string[]} choices */
  suggest(name, choices) {
    patch(/** @type {Element} */ (this.field(name).list), ...choices.map(value => html('option', { value })));
  }

  /** A field that is folded away still shapes the result, so the fold says which are set. */
  #summarize() {
    const fold = /** @type {Element} */ (this.#element.querySelector('details'));
    const set = [...this.values()].filter(([name]) => fold.contains(this.field(name)))
      .map(([name, value]) => fields[name].kind === 'switch' ? name : `${name} ${value}`);
    patch(/** @type {Element} */ (fold.querySelector('summary small')), set.join(', '));
  }
}
