// The values behind the live charts. The first poll fetches all, and later ones only the end.

/** @import { Measure, Overview, Steps } from './types.js' */

/** Recent steps are fetched again, since a block or a batch may be reported after its time. */
const overlap = 10_000;
/** All steps are fetched again this often, since which lines are the largest depends on all of them. */
const wholeEvery = 30_000;

export class Timeline {
  /** @type {Record<Measure, Map<string, Map<number, number>>>} */
  #values = { Input: new Map(), Processing: new Map(), Delay: new Map(), Lag: new Map() };
  #now = 0;
  #end = 0;
  #wholeAt = 0;
  /** @type {Map<string, number>} */ #jobs = new Map();
  step = 1;

  /** @param {number} span */
  constructor(span) { this.span = span; }

  /** What the next poll asks for. */
  get wanted() { return { span: this.span, since: this.#now - this.#wholeAt < wholeEvery ? Math.max(this.#now - overlap, 0) : 0 }; }

  /** @param {Overview} overview @param {Steps} steps */
  merge({ Now, Jobs, Streams }, steps) {
    const jobs = new Map(Jobs?.map(job => [job.Name, job.Since])), streams = new Set(Streams?.map(stream => stream.Name));
    const isWhole = steps.Start <= Now - this.span, before = this.#jobs;
    /** A job may have the name of one that was removed. @param {Measure} measure @param {string} name */
    const isGone = (measure, name) => measure === 'Input' ? !streams.has(name) : !jobs.has(name) || jobs.get(name) !== before.get(name);
    if (isWhole) this.#wholeAt = Now;
    [this.step, this.#now, this.#end, this.#jobs] = [steps.Step, Now, steps.Start + steps.Points * steps.Step, jobs];
    for (const measure of /** @type {Measure[]} */ (Object.keys(this.#values))) {
      const lines = this.#values[measure];
      for (const name of lines.keys()) if (isWhole || isGone(measure, name)) lines.delete(name);
      for (const [name, values] of Object.entries(steps[measure])) {
        const points = lines.get(name) ?? new Map();
        values.forEach((value, i) => value === null || points.set(steps.Start + (i + 1) * steps.Step, value));
        lines.set(name, points);
      }
    }
  }

  /** @returns {number[]} the end of each step */
  #ends() {
    const points = Math.ceil(this.span / this.step);
    return Array.from({ length: points }, (_, i) => this.#end - (points - 1 - i) * this.step);
  }

  /** The last step is still under way, and is drawn at the present. @returns {number[]} */
  times() { return this.#ends().map(t => Math.min(t, Math.ceil(this.#now / 1000) * 1000)); }

  /** @param {Measure} measure @returns {string[]} */
  names(measure) { return [...this.#values[measure].keys()].sort(); }

  /**
   * @param {Measure} measure @param {string} name
   * @param {number} period the usual time between values, over which the line is drawn on; 0 if each step has one
   * @returns {import('../chart.js').Line['values']}
   */
  values(measure, name, period) {
    /** @type {import('../chart.js').Line['values']} */
    const values = this.#ends().map(t => this.#values[measure].get(name)?.get(t) ?? null);
    let last = -Infinity;
    values.forEach((value, i) => {
      if (value === null) return;
      if ((i - last - 1) * this.step <= 2 * period) values.fill(undefined, last + 1, i);
      last = i;
    });
    return values;
  }
}
