// Asks the server for a query's result, which comes as JSON Lines.
import { explain, request } from '../api.js';

/**
 * Every value is text, so that none is rounded. A failure's Start and End are places in the script, or -1.
 * @typedef {{Name: string, Type: string}} Column
 * @typedef {(string | null)[]} Row
 * @typedef {{Message: string, Hints?: string[], Start: number, End: number, Lasting: boolean}} Failure
 * @typedef {{Streams: string[] | null, Views: string[] | null, Version: string}} Inputs
 * @typedef {{Cut?: string, Shortened?: number, Warnings?: string[], Inputs?: Inputs, Keys?: Record<number, number>, Failure?: Failure}} Ending
 * @typedef {{columns: (columns: Column[]) => void, rows: (rows: Row[]) => void}} Taker
 * @typedef {Ending & {script: string, columns: Column[], rows: Row[], took: number, at: number}} Result
 */

/** @param {Column} column */
export const isNumber = ({ Type }) => /^(bigint|numeric|double precision)/.test(Type);

/** @param {ReadableStream<any>} body */
async function* lines(body) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = '', next = await reader.read(); !next.done; next = await reader.read()) {
    const [first, ...others] = next.value.split('\n'), all = [rest + first, ...others];
    rest = all.pop() ?? '';
    yield* all;
  }
}

/** @param {string} message @returns {Ending} */
const lost = message => ({ Failure: { Message: message, Start: -1, End: -1, Lasting: false } });

/**
 * Throws only if signal ends it, which also ends the query on the server.
 * @param {'show' | 'save'} purpose @param {string} script @param {Taker} take @param {AbortSignal} signal @returns {Promise<Ending>}
 */
export async function stream(purpose, script, take, signal) {
  /** @type {Ending | undefined} */ let ending;
  try {
    const { body } = await request(`sql/${purpose}`, { method: 'POST', body: script, signal });
    for await (const line of lines(body ?? new ReadableStream())) {
      const part = JSON.parse(line);
      if (part.Columns) take.columns(part.Columns);
      if (part.Rows) take.rows(part.Rows);
      ending = part.End;
    }
  } catch (error) {
    ending ??= lost(explain(error));
  }
  signal.throwIfAborted();
  return ending ?? lost('the answer broke off before its end');
}

/** @param {string} script @param {AbortSignal} signal @returns {Promise<Result>} */
export async function ask(script, signal) {
  /** @type {Column[]} */ let columns = [];
  /** @type {Row[][]} */ const parts = [];
  const start = performance.now();
  const ending = await stream('show', script, { columns: all => columns = all, rows: rows => parts.push(rows) }, signal);
  return { ...ending, script, columns, rows: parts.flat(), took: performance.now() - start, at: Date.now() };
}

/** @param {Inputs} inputs @param {AbortSignal} signal @returns {Promise<boolean>} also true if the server cannot tell */
export const haveChanged = (inputs, signal) => request('sql/version', { method: 'POST', body: JSON.stringify(inputs), signal })
  .then(async response => await response.json() !== inputs.Version).catch(() => true);
