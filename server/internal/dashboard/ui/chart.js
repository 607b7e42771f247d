// A chart of values over time, with a legend that the keyboard can use.
import { html, onPress, patch } from './dom.js';
import * as format from './format.js';
import { tickLabel, tickSpace, timeSteps, timeTicks } from './timeaxis.js';

/**
 * A null in values breaks the line, and undefined is bridged. A limit is drawn dashed. Away from the
 * pointer the legend shows present, or else the last value, and nothing if present is false.
 * @typedef {{name: string, values: (number | null | undefined)[], limit?: number, present?: number | null | false}} Line
 */
/**
 * A logarithmic scale starts at least. A compressed one starts at 0, and is logarithmic above least.
 * Both are for milliseconds, and keep a small peak visible beside a large one.
 * @typedef {{value: (n: number) => string, tick?: (n: number) => string, least?: number, logarithmic?: boolean, compressed?: boolean,
 *   group?: string}} Scale
 */

const maxLines = 8;
const darkness = matchMedia('(prefers-color-scheme: dark)');

/** @param {string} name */
const colour = name => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

export class Chart {
  /** @type {number[]} */ #times = [];
  /** @type {Line[]} */ #lines = [];
  /** @type {Set<string>} */ #hidden = new Set();
  /** @type {uPlot | undefined} */ #plot;
  #shape = '';
  #omitted = 0;
  #zone = '';
  #area = html('div', { class: 'plot' });
  #legend = html('div', { class: 'legend' });
  #vacancy = html('p', { class: 'empty' });
  #scale;

  /** @param {HTMLElement} figure @param {Scale} scale */
  constructor(figure, scale) {
    this.#scale = scale;
    this.#area.append(this.#vacancy);
    figure.append(this.#area, this.#legend);
    new ResizeObserver(() => this.#area.clientWidth && this.#plot?.setSize(this.#size())).observe(this.#area);
    darkness.addEventListener('change', () => this.#draw());
    onPress(this.#legend, name => {
      if (!this.#hidden.delete(name)) this.#hidden.add(name);
      this.#draw();
    });
  }

  /**
   * @param {number[]} times @param {Line[]} lines
   * @param {string} vacancy what to say if there are no values
   * @param {number} omitted how many lines were left out
   * @param {format.Zone} [zone] that of the time axis and the legend
   */
  show(times, lines, vacancy, omitted, zone = '') {
    const vacant = !lines.some(line => line.values.some(value => value != null));
    [this.#times, this.#lines, this.#omitted, this.#zone] = [times, vacant ? [] : lines, omitted, zone];
    patch(this.#vacancy, vacancy);
    this.#vacancy.hidden = !vacant;
    this.#area.classList.toggle('vacant', vacant);
    this.#draw();
  }

  #size() { return { width: this.#area.clientWidth, height: this.#area.clientHeight }; }

  #limits() { return [...new Set(this.#lines.flatMap(line => line.limit && !this.#hidden.has(line.name) ? [line.limit] : []))]; }

  #draw() {
    const shape = JSON.stringify([darkness.matches, this.#zone, this.#lines.map(line => [line.name, this.#hidden.has(line.name)])]);
    const floor = this.#scale.logarithmic ? this.#scale.least ?? 0 : -Infinity;
    const data = /** @type {uPlot.AlignedData} */ ([this.#times, ...this.#lines.map(line => line.values.map(v => v == null ? v : Math.max(v, floor)))]);
    if (shape === this.#shape) this.#plot?.setData(data);
    else {
      this.#plot?.destroy();
      this.#plot = this.#lines.length ? new uPlot(this.#options(), data, this.#area) : undefined;
      this.#shape = shape;
    }
    this.#drawLegend();
  }

  /** @returns {uPlot.Options} */
  #options() {
    const { value, tick = value, least = 0, logarithmic, compressed, group } = this.#scale, zone = this.#zone;
    const axis = { stroke: colour('quiet'), font: `11px ${getComputedStyle(document.body).fontFamily}`, ticks: { show: false } };
    return {
      ...this.#size(), ms: 1, legend: { show: false }, padding: [14, 36, 0, 0],
      cursor: { y: false, drag: { x: false, y: false }, sync: group ? { key: group } : undefined },
      scales: {
        x: { time: false, range: (_, min, max) => min === max ? [min - 1000, max + 1000] : [min, max] },
        y: { distr: logarithmic ? 3 : compressed ? 4 : 1, asinh: least, range: (_, min, max) => this.#range(min ?? 0, max ?? 0) },
      },
      axes: [
        {
          ...axis, size: 24, grid: { show: false }, incrs: timeSteps, space: (_, __, min, max, width) => tickSpace(max - min, width),
          splits: (_, __, min, max, step) => timeTicks(min, max, step, zone), filter: (_, ticks) => ticks,
          values: ({ scales: { x } }, ticks, _, __, step) => ticks.map(t => tickLabel(t, step, (x.max ?? 0) - (x.min ?? 0), zone)),
        },
        {
          ...axis, size: 54, space: 26, grid: { stroke: colour('grid'), width: 1 }, values: (_, ticks) => ticks.map(tick),
          ...compressed && { filter: (_, ticks) => ticks, splits: (_, __, ___, max) => [0, ...decades(least, max)] },
          ...logarithmic && { filter: (_, ticks) => ticks, splits: (_, __, min, max) => decades(min, max) },
        },
      ],
      series: [{}, ...this.#lines.map((line, i) => ({
        show: !this.#hidden.has(line.name), stroke: colour(`series-${i}`), width: 1.5,
        fill: logarithmic || this.#lines.length > 3 ? undefined : `${colour(`series-${i}`)}12`,
        points: { show: false, size: 5, fill: colour(`series-${i}`), filter: () => loneValues(this.#lines[i].values) },
      }))],
      hooks: { setCursor: [() => this.#drawLegend()], draw: [plot => this.#drawLimits(plot)] },
    };
  }

  /** @param {number} min @param {number} max @returns {[number, number]} */
  #range(min, max) {
    const least = this.#scale.least ?? 0;
    if (this.#scale.compressed) return [0, Math.max(max, least) * 1.3];
    if (!this.#scale.logarithmic) return [Math.min(min * 1.05, 0), Math.max(max * 1.05, least) || (min < 0 ? 0 : 1)];
    return [10 ** Math.floor(Math.log10(Math.max(min, least))), Math.max(max, least * 10, ...this.#limits()) * 1.5];
  }

  /** @param {uPlot} plot */
  #drawLimits(plot) {
    const { ctx, bbox } = plot, ratio = uPlot.pxRatio, limits = this.#limits();
    if (!limits.length) return;
    ctx.save();
    ctx.setLineDash([5 * ratio, 4 * ratio]);
    Object.assign(ctx, { lineWidth: ratio, textAlign: 'right', textBaseline: 'bottom', fillStyle: colour('quiet') });
    for (const limit of limits) {
      const owners = this.#lines.flatMap((line, i) => line.limit === limit ? [i] : []), y = Math.round(plot.valToPos(limit, 'y', true)) + 0.5;
      ctx.strokeStyle = colour(owners.length === 1 ? `series-${owners[0]}` : 'quiet');
      ctx.beginPath();
      ctx.moveTo(bbox.left, y);
      ctx.lineTo(bbox.left + bbox.width, y);
      ctx.stroke();
    }
    const label = `dashed: batch interval ${limits.sort((a, b) => a - b).map(this.#scale.value).join(', ')}`;
    ctx.fillText(label, bbox.left + bbox.width, bbox.top);
    ctx.restore();
  }

  /** Shows the values under the pointer, or else the present ones. */
  #drawLegend() {
    const at = this.#plot?.cursor.idx ?? null;
    patch(this.#legend, ...this.#lines.map((line, i) => {
      const present = line.present === undefined ? line.values.findLast(v => v != null) : line.present;
      const value = at === null ? present : line.values.slice(0, at + 1).findLast(v => v !== undefined);
      return html('button', { 'data-value': line.name, 'aria-pressed': !this.#hidden.has(line.name), title: line.name },
        html('i', { class: `series-${i}` }), html('span', {}, line.name),
        value !== false && html('b', {}, value == null ? '–' : this.#scale.value(value)));
    }),
    this.#omitted > 0 && html('small', {}, `and ${format.count(this.#omitted)} smaller`),
    html('small', {}, at !== null && at < this.#times.length && format.moment(this.#times[at], this.#zone)));
  }
}

/** The ticks of a logarithmic scale of milliseconds, as many as fit. @param {number} min @param {number} max */
function decades(min, max) {
  const all = [0.1, 1, 10, 100, 1000, 10e3, 60e3, 600e3, 3600e3, 86400e3].filter(t => t >= min && t <= max);
  return all.length > 6 ? all.filter((_, i) => i % 2 === 0) : all;
}

/** A value with no neighbour makes no line, so it needs a dot. @param {Line['values']} values @returns {number[]} their places */
function loneValues(values) {
  const places = values.flatMap((value, i) => value === undefined ? [] : [i]);
  return places.filter((place, i) => values[place] != null && values[places[i - 1]] == null && values[places[i + 1]] == null);
}

/** @template T @param {T[]} all @param {(item: T) => number} size @returns {T[]} the largest that fit a chart, in their old order */
export function largest(all, size) {
  const kept = new Set(all.toSorted((a, b) => size(b) - size(a)).slice(0, maxLines));
  return all.filter(item => kept.has(item));
}
