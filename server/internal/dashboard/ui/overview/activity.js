// The four live charts. Their legends show the present, whatever the range.
import { Chart, largest } from '../chart.js';
import { announce, byId } from '../dom.js';
import * as format from '../format.js';

/** @import { Job, Measure, Overview } from './types.js' */

const group = 'activity';
const charts = {
  Input: new Chart(byId('chart-input'), { group, value: format.rate, tick: format.compact, least: 1 }),
  Processing: new Chart(byId('chart-processing'), { group, value: format.span, least: 0.1, logarithmic: true }),
  Delay: new Chart(byId('chart-delay'), { group, value: format.span, least: 10, compressed: true }),
  Lag: new Chart(byId('chart-lag'), { group, value: format.span, least: 1000, compressed: true }),
};

/** @type {Record<Exclude<Measure, 'Input'>, (job: Job) => ?number>} */
const present = {
  Processing: job => job.Batches ? format.milliseconds(job.LastBatch.Processing) : null,
  Delay: job => job.Batches ? format.milliseconds(job.LastBatch.SchedulingDelay) : null,
  Lag: job => format.milliseconds(job.Lag),
};

/** @param {import('./timeline.js').Timeline} timeline @param {Overview} overview */
export function showActivity(timeline, { Streams, Jobs, HistoryProblem }) {
  /** @param {Measure} measure @param {import('../chart.js').Line[]} lines @param {number} count @param {string} vacancy */
  const show = (measure, lines, count, vacancy) => {
    const shown = largest(lines, line => Math.max(...line.values.map(value => value ?? 0)));
    charts[measure].show(timeline.times(), shown, vacancy, count - shown.length);
  };
  const rates = new Map(Streams?.map(stream => [stream.Name, stream.Rate]));
  const inputs = timeline.names('Input').map(name => ({ name, values: timeline.values('Input', name, 0), present: rates.get(name) }));
  show('Input', inputs, rates.size, 'No records yet.');

  const jobs = new Map(Jobs?.map(job => [job.Name, job])), leader = Jobs?.[0].Leader;
  const vacancy = !Jobs ? 'No job yet.' : leader ? `Jobs run on the leader, ${leader}, whose page has their charts.` : 'No batch has run on this node in this time.';
  for (const measure of /** @type {(keyof present)[]} */ (Object.keys(present))) {
    const lines = timeline.names(measure).flatMap(name => {
      const job = jobs.get(name), interval = format.milliseconds(job?.Batch ?? 0);
      const values = timeline.values(measure, name, measure === 'Lag' ? 0 : interval);
      return job ? [{ name, values, present: present[measure](job), limit: measure === 'Processing' ? interval : 0 }] : [];
    });
    show(measure, lines, jobs.size, vacancy);
  }
  announce(byId('history-problem'), HistoryProblem && `History is not being saved: ${HistoryProblem}.`);
}
