// The four live charts.
import { Chart, largest } from '../chart.js';
import { byId } from '../dom.js';
import * as format from '../format.js';

const day = 86400e3;
const durations = {
  group: 'activity', value: format.span,
  steps: [1, 2, 5, 10, 25, 50, 100, 250, 500, 1e3, 2e3, 5e3, 10e3, 15e3, 30e3, 60e3, 120e3, 300e3, 600e3, 1800e3, 3600e3, 7200e3, day / 4, day / 2,
    ...[1, 2, 5, 10, 30, 100, 500, 5000].map(n => n * day)],
};
const charts = {
  Input: new Chart(byId('chart-input'), { group: 'activity', value: format.rate, tick: format.compact, least: 1 }),
  Processing: new Chart(byId('chart-processing'), { group: 'activity', value: format.span, least: 0.1, logarithmic: true }),
  Delay: new Chart(byId('chart-delay'), { ...durations, least: 10 }),
  Lag: new Chart(byId('chart-lag'), { ...durations, least: 1000 }),
};

/** @param {import('./timeline.js').Timeline} timeline @param {import('./types.js').Job[]} jobs */
export function showActivity(timeline, jobs) {
  const intervals = new Map(jobs.map(job => [job.Name, format.milliseconds(job.Batch)]));
  const noBatches = jobs.length ? 'No batch has run on this node in this time.' : 'No job yet.';
  /** @param {import('./types.js').Measure} measure @param {string} vacancy */
  const show = (measure, vacancy) => {
    const lines = timeline.names(measure).map(name => {
      const interval = measure === 'Input' ? 0 : intervals.get(name) ?? 0;
      return { name, values: timeline.values(measure, name, interval), limit: measure === 'Processing' ? interval : 0 };
    });
    const shown = largest(lines, line => Math.max(...line.values.map(value => value ?? 0)));
    charts[measure].show(timeline.times(), shown, vacancy, lines.length - shown.length);
  };
  show('Input', 'No records yet.');
  show('Processing', noBatches);
  show('Delay', noBatches);
  show('Lag', 'No job yet.');
}
