// Runs one request at a time for the Replay or Diff page, with its Stop button, its notes and its command.
import { explain, post } from '../api.js';
import { byId, command, note, patch, reveal, showError } from '../dom.js';
import { inFields } from './fields.js';

/** @template {{Command: string}} Result */
export class Runner {
  /** @type {AbortController | undefined} */ #running;
  /** The fields whose result is on show, or on its way. */
  #shown = '';
  /** @type {string} */ #route;
  /** @type {(result: Result, fields: URLSearchParams) => void} */ #show;

  /**
   * @param {string} route also the start of the ids of the page's parts
   * @param {(result: Result, fields: URLSearchParams) => void} show
   */
  constructor(route, show) {
    [this.#route, this.#show] = [route, show];
    this.#part('stop').addEventListener('click', () => this.stop());
    addEventListener('pagehide', () => this.stop());
    const link = this.#part('link');
    link.hidden = !isSecureContext; // there is no clipboard otherwise
    link.addEventListener('click', () => navigator.clipboard.writeText(location.href).then(() => patch(link, 'Copied'), () => {}));
  }

  /** @param {string} name */
  #part(name) { return byId(`${this.#route}-${name}`); }

  /** Closes the request, which ends the work on the server. */
  stop() { this.#running?.abort(); }

  clear() {
    this.stop();
    [this.#running, this.#shown] = [undefined, ''];
    this.#part('stop').hidden = this.#part('result').hidden = true;
    patch(this.#part('notes'));
  }

  /** @param {unknown} error */
  fail(error) { showError(this.#part('notes'), inFields(explain(error), this.#route)); }

  /** The fields of the result that is on show, if any. */
  shown() { return new URLSearchParams(this.#shown); }

  /** Runs unless the result of these fields is still there. @param {URLSearchParams} fields */
  restore(fields) {
    if (String(fields) !== this.#shown) this.run(fields);
  }

  /** @param {URLSearchParams} fields */
  async run(fields) {
    this.clear();
    const mine = this.#running = new AbortController();
    this.#shown = String(fields);
    this.#part('stop').hidden = false;
    patch(this.#part('notes'), note('Running…', ''));
    reveal(this.#part('notes'));
    const finish = await post(this.#route, fields, mine.signal).then(result => () => this.#succeed(result, fields), error => () => {
      this.#shown = '';
      if (mine.signal.aborted) patch(this.#part('notes'), note('Stopped.', ''));
      else this.fail(error);
    });
    if (this.#running !== mine) return;
    this.#part('stop').hidden = true;
    finish();
  }

  /** @param {Result} result @param {URLSearchParams} fields */
  #succeed(result, fields) {
    patch(this.#part('command'), command(result.Command));
    patch(this.#part('link'), 'Copy link');
    this.#part('result').hidden = false;
    this.#show(result, fields);
    const notes = this.#part('notes');
    if (notes.getBoundingClientRect().top > innerHeight * 0.7) notes.scrollIntoView({ block: 'start' }); // as on a phone
  }
}
