// A card for each job and view.
import { firstJob } from '../commands.js';
import { byId, empty, fact, html, patch, pill, table, toned } from '../dom.js';
import * as format from '../format.js';
import { href } from '../router.js';
import { drawGraph } from './graph.js';
import { incidents } from './incidents.js';

/** @import { Card, Job, Overview, Savepoint, Watermark } from './types.js' */

const cardPadding = 34, fewJobs = 5;

/** @param {Overview} overview */
export function showJobs(overview) {
  const parent = byId('jobs'), jobs = new Map(overview.Jobs?.map(job => [job.Name, job]));
  /** @type {HTMLInputElement} */ const filter = byId('job-filter');
  const cards = (overview.Cards ?? []).map(details => card(/** @type {Job} */ (jobs.get(details.Name)), details, overview.Now, parent.clientWidth - cardPadding));
  const vacancy = jobs.size ? empty('No job has such a name.') : firstJob(overview.Streams?.[0].Name);
  filter.hidden = jobs.size <= fewJobs && !filter.value;
  patch(parent, ...cards, !cards.length && html('div', { class: 'card' }, vacancy),
    overview.Matching > cards.length && html('small', {},
      `These are ${cards.length} of ${format.count(overview.Matching)}, with those in trouble first. The filter finds the others.`));
}

/** @param {string} figure @param {boolean} worrying */
const flagged = (figure, worrying) => toned(figure, worrying ? 'warn' : '');

/** A window with a watermark of its own has no HeldBy. @param {Watermark} w */
function holderOf(w) {
  if (w.State === 'idle') return w.Input ? 'nothing: it is idle' : 'nothing: inputs are idle';
  if (w.State === 'waiting') return toned(`waiting for a first event${w.HeldBy && ` of ${w.HeldBy}`}`, 'warn');
  const hasLane = w.Lane !== '' && w.Lane !== w.HeldBy;
  return html('span', {}, w.HeldBy || 'its own events', hasLane && ', lane ', hasLane && html('bdi', {}, w.Lane));
}

/** @param {number} time @param {number} now */
function lagOf(time, now) {
  const lag = Math.round((now - time) / 1000) * 1000;
  return lag < 0 ? `${format.span(-lag)} ahead` : format.span(lag);
}

/** @param {Watermark[]} watermarks @param {number} now */
const watermarkTable = (watermarks, now) => html('div', { class: 'inset watermarks' }, table(watermarks, [
  ['Watermark of', w => html('span', {}, w.Operator, w.Input && html('small', {}, ' input')), 'text'],
  ['At', w => w.Time === null ? 'none yet' : format.moment(w.Time).replace(/\.\d+$/, '')],
  ['Lag', w => w.Time === null ? '–' : lagOf(w.Time, now), 'number'],
  ['Held back by', holderOf, 'text'],
]));

/** @param {Savepoint[]} newest @param {number} count */
const savepointTable = (newest, count) => html('div', { class: 'inset savepoints' }, table(newest, [
  ['Savepoint', s => html('span', {}, s.Name || 'by schedule', s.Abandoned && html('small', {}, ' abandoned')), 'text'],
  ['At batch', s => s.Batch ? format.moment(s.Batch) : 'before the first', 'text'],
  ['Size', s => format.bytes(s.Bytes), 'number'],
]), count > newest.length && html('small', {}, `and ${format.count(count - newest.length)} older`));

/** @param {Job} job */
function heading(job) {
  const sql = job.View && `SELECT * FROM "${job.View.replaceAll('"', '""')}" LIMIT 100`;
  return html('div', { class: 'heading' },
    html('div', { class: 'controls' }, html('h3', {}, job.View || job.Name), job.View && pill('view', ''), pill(job.State, job.Tone)),
    html('div', { class: 'controls' },
      sql && html('a', { href: href('sql', { q: sql }) }, 'Query it'),
      html('a', { href: href('diff', { job: job.Name }) }, 'Diff a change')));
}

/** @param {Job} job @param {number} now */
function facts(job, now) {
  const waits = job.Tone !== 'good' && job.Behind > 0;
  return html('dl', { class: 'facts' },
    fact('Lag', flagged(format.duration(job.Lag), waits)),
    fact('Records waiting', flagged(format.count(job.Behind), waits)),
    fact('Committed up to', format.instant(job.Committed) ? format.ago(job.Committed, now) : '–'),
    fact('Records in', format.count(job.Records)),
    !job.View && fact('Rows out', format.count(job.Rows)), // a view keeps its rows as state
    fact('State', format.bytes(job.StateBytes)),
    fact('Late', flagged(format.count(job.Late), job.Late > 0)),
    fact('Skipped', flagged(format.count(job.Skipped), job.Skipped > 0)),
    fact('Errors', flagged(format.count(job.Errors), job.Errors > 0)));
}

/** @param {Job} job @param {Card} details @param {number} now @param {number} width */
function card(job, details, now, width) {
  const inputs = [...job.Streams ?? [], ...job.Patterns ?? []].join(', ');
  const code = `Go code over ${inputs}, with a batch every ${format.duration(job.Batch)}`;
  return html('article', { class: 'card stack', 'data-job': job.Name },
    heading(job),
    job.Query ? html('code', { class: 'quiet' }, job.Query) : html('p', { class: 'quiet' }, code),
    details.Incidents && incidents(details.Incidents, job.Tone === 'bad' && !!job.Error, now),
    facts(job, now),
    job.Leader && html('small', {}, `Jobs run on the leader, ${job.Leader}. These counts and errors cover only what this node has run.`),
    details.Watermarks && watermarkTable(details.Watermarks, now),
    details.Savepoints && savepointTable(details.Savepoints, details.SavepointCount),
    details.Operators
      ? html('div', { class: 'scroll pans' }, drawGraph(details.Operators, width, !job.Query))
      : !job.Leader && html('small', {}, 'Its operators and counts appear once it runs on this node.'));
}
