// The values behind the live charts. The first poll fetches all, and later ones only the end.

/** @typedef {import('./types.js').Measure} Measure */

/** Recent steps are fetched again, since a block or a batch may be reported after its time. */
const overlap = 10_000;

export class Timeline {
  /** @type {Record<Measure, Map<string, Map<number, number>>>} */
  #values = { Input: new Map(), Processing: new Map(), Delay: new Map(), Lag: new Map() };
  #end = 0;
  step = 1;

  /** @param {number} span */
  constructor(span) { this.span = span; }

  /** What the next poll asks for. */
  get wanted() { return { span: this.span, since: Math.max(this.#end - overlap, 0) }; }

  /** @param {import('./types.js').Steps} steps */
  merge(steps) {
    this.step = steps.Step;
    this.#end = steps.Start + steps.Points * steps.Step;
    for (const measure of /** @type {Measure[]} */ (Object.keys(this.#values))) {
      const merged = new Map();
      for (const [name, values] of Object.entries(steps[measure])) {
        const points = this.#values[measure].get(name) ?? new Map();
        values.forEach((value, i) => value === null || points.set(steps.Start + (i + 1) * steps.Step, value));
        for (const t of points.keys()) if (t < this.#end - this.span) points.delete(t);
        merged.set(name, points);
      }
      this.#values[measure] = merged;
    }
  }

  /** @returns {number[]} */
  times() {
    const points = Math.ceil(this.span / this.step);
    return Array.from({ length: points }, (_, i) => this.#end - (points - 1 - i) * this.step);
  }

  /** @param {Measure} measure @returns {string[]} */
  names(measure) { return [...this.#values[measure].keys()]; }

  /**
   * @param {Measure} measure @param {string} name
   * @param {number} period the usual time between values; a much longer one breaks the line
   * @returns {import('../chart.js').Line['values']}
   */
  values(measure, name, period) {
    let last = -Infinity;
    return this.times().map(t => {
      const value = this.#values[measure].get(name)?.get(t);
      if (value !== undefined) last = t;
      return t - last <= 2 * Math.max(period, this.step) ? value : null;
    });
  }

  /** @param {string} stream @returns {number | undefined} its latest records a second */
  rate(stream) { return this.#values.Input.get(stream)?.get(this.#end); }
}
