// A card for each job.
import { firstJob } from '../commands.js';
import { byId, html, note, patch, pill, table, toned } from '../dom.js';
import * as format from '../format.js';
import { drawGraph } from './graph.js';

/** @import { Tone } from '../dom.js' */
/** @import { Job, Overview, Watermark } from './types.js' */

const cardPadding = 34;

/** @param {Overview} overview */
export function showJobs(overview) {
  const parent = byId('jobs');
  const follows = overview.Members?.some(member => member.Self && !member.Leader) ?? false;
  const cards = (overview.Jobs ?? []).map(job => card(job, overview.Now, follows, parent.clientWidth - cardPadding));
  patch(parent, ...cards, !cards.length && html('div', { class: 'card' }, firstJob(overview.Streams?.[0].Name)));
}

/** Lag of up to a batch interval is normal. @param {Job} job */
const isBehind = job => job.Lag > 2 * job.Batch + 2e9;

/** @param {Job} job @param {boolean} follows @returns {[string, Tone]} */
function stateOf(job, follows) {
  if (job.Error) return [job.Running ? 'retrying' : 'failed', 'bad'];
  if (follows) return [job.Running ? 'standing by' : 'not on this node', ''];
  if (!job.Running) return ['stopped', ''];
  return isBehind(job) ? ['behind', 'warn'] : ['running', 'good'];
}

/** @param {string} title @param {string} figure @param {boolean} [worrying] */
const fact = (title, figure, worrying) => html('div', {}, html('dt', {}, title), html('dd', {}, toned(figure, worrying ? 'warn' : '')));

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
const watermarkTable = (watermarks, now) => html('div', { class: 'watermarks' }, table(watermarks, [
  ['Watermark of', w => html('span', {}, w.Operator, w.Input && html('small', {}, ' input')), 'text'],
  ['At', w => w.Time === null ? 'none yet' : format.moment(w.Time).replace(/\.\d+$/, '')],
  ['Lag', w => w.Time === null ? '–' : lagOf(w.Time, now), 'number'],
  ['Held back by', holderOf, 'text'],
]));

/** @param {Job} job @param {number} now @param {boolean} follows @param {number} width */
function card(job, now, follows, width) {
  return html('article', { class: 'card stack' },
    html('div', { class: 'controls' }, html('h3', {}, job.Name), pill(...stateOf(job, follows)),
      job.Query ? html('code', { class: 'quiet' }, job.Query) : html('span', { class: 'quiet' }, `a batch every ${format.duration(job.Batch)}`)),
    html('dl', { class: 'facts' },
      fact('Lag', format.duration(job.Lag), isBehind(job)),
      fact('Records waiting', format.count(job.Behind), isBehind(job)),
      fact('Committed', format.ago(job.Committed, now)),
      fact('Records in', format.count(job.Records)),
      fact('Rows out', format.count(job.Rows)),
      fact('State', format.bytes(job.StateBytes)),
      fact('Late', format.count(job.Late), job.Late > 0),
      fact('Skipped', format.count(job.Skipped), job.Skipped > 0),
      fact('Errors', format.count(job.Errors), job.Errors > 0)),
    job.Watermarks && watermarkTable(job.Watermarks, now),
    job.Operators
      ? html('div', { class: 'scroll' }, drawGraph(job.Operators, width, !job.Query))
      : html('small', {}, `It reads ${job.Streams.join(', ')}. Its operators and counts appear once it runs on this node.`),
    job.Error && note(job.Error, 'bad'));
}
