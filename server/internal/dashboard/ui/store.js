// The store as a whole: its totals, streams, consumers, receivers and cluster.
import { openBatch } from './batch.js';
import { announce, byId, empty, html, link, onPress, patch, pill, table, toned } from './dom.js';
import * as format from './format.js';

/** @import { Tone } from './dom.js' */
/** @import { Timeline } from './timeline.js' */
/** @import { Consumer, Member, Overview, Receiver, Stream } from './types.js' */

/** @type {Stream[]} */
let shownStreams = [];

onPress(byId('streams'), name => {
  const newest = format.instant(shownStreams.find(stream => stream.Name === name)?.Newest ?? '');
  openBatch(`The latest second of ${name}`, [name], newest - 1000, newest);
});

/** @param {Overview} overview @param {Timeline} timeline */
export function showStore(overview, timeline) {
  shownStreams = overview.Streams ?? [];
  patch(byId('dir'), overview.Dir);
  announce(byId('failure'), overview.Failure && `Writes are refused: ${overview.Failure}`);
  patch(byId('summary'), ...summary(overview, timeline));
  patch(byId('streams'), streams(shownStreams, overview.Now, timeline));
  byId('consumers-section').hidden = !overview.Consumers;
  patch(byId('consumers'), consumers(overview.Consumers ?? []));
  patch(byId('receivers'), receivers(overview.Receivers ?? []));
  byId('members-section').hidden = !overview.Members;
  patch(byId('members'), members(overview.Members ?? []));
}

/** @template T @param {T[]} all @param {(item: T) => number} measure */
const sum = (all, measure) => all.reduce((total, item) => total + measure(item), 0);

/** @param {string} title @param {string} figure @param {string} detail @param {Tone} [tone] */
const tile = (title, figure, detail, tone = '') =>
  html('div', { class: 'card' }, html('dt', {}, title), html('dd', {}, figure, html('small', {}, toned(detail, tone))));

/** @param {Overview} overview @param {Timeline} timeline */
function summary(overview, timeline) {
  const streams = overview.Streams ?? [], jobs = overview.Jobs ?? [], receivers = overview.Receivers ?? [], members = overview.Members;
  const failedJobs = jobs.filter(job => job.Error).length, lag = Math.max(0, ...jobs.map(job => job.Lag));
  const failedReceivers = receivers.filter(receiver => ['restarting', 'failed'].includes(receiver.State)).length;
  const blocks = format.bytes(sum(streams, stream => stream.StoredBytes)), leader = members?.find(member => member.Leader);
  /** @template T @param {T[]} all @param {(item: T) => boolean} test */
  const share = (all, test) => all.length ? `${all.filter(test).length} of ${all.length}` : '0';
  return [
    tile('Input', format.rate(sum(streams, stream => timeline.rate(stream.Name) ?? 0)), `into ${format.counted(streams.length, 'stream')}`),
    tile('Records', format.compact(sum(streams, stream => stream.Next - stream.First)), `${format.bytes(sum(streams, stream => stream.Bytes))} uncompressed`),
    tile('Jobs running', share(jobs, job => job.Running),
      failedJobs ? `${failedJobs} with an error` : jobs.length ? `lag up to ${format.duration(lag)}` : 'none yet', failedJobs ? 'bad' : ''),
    tile('Receivers running', share(receivers, receiver => receiver.State === 'running'),
      failedReceivers ? `${failedReceivers} failing` : 'on this node', failedReceivers ? 'bad' : ''),
    tile('Disk', format.bytes(overview.DiskBytes),
      overview.Failure ? 'writes are refused' : `${blocks}${overview.MaxBytes ? ` of ${format.bytes(overview.MaxBytes)}` : ''} in blocks`, overview.Failure ? 'bad' : ''),
    members && tile('Members reachable', share(members, member => member.Reachable),
      leader ? `this node ${leader.Self ? 'leads' : 'follows'}` : 'no leader', leader ? '' : 'bad'),
  ];
}

/** @param {Stream[]} all @param {number} now @param {Timeline} timeline */
function streams(all, now, timeline) {
  if (!all.length) return empty('No stream yet. The first record makes one:', 'echo hello | streamctl ingest --dir DIR --stream logs');
  return table(all, [
    ['Stream', s => s.Next > s.First ? link(s.Name, s.Name, { title: 'Show its latest records' }) : s.Name, 'text'],
    ['Rate', s => { const rate = timeline.rate(s.Name); return rate === undefined ? '–' : format.rate(rate); }, 'number'],
    ['Records', s => format.count(s.Next - s.First), 'number'],
    ['Trimmed', s => format.count(s.First), 'number minor'],
    ['Size', s => format.bytes(s.Bytes), 'number minor'],
    ['Stored', s => format.bytes(s.StoredBytes), 'number'],
    ['Oldest', s => format.instant(s.Oldest) ? format.ago(s.Oldest, now) : '–', 'number minor'],
    ['Newest', s => format.ago(s.Newest, now), 'number minor'],
  ]);
}

/** @param {Consumer[]} all */
const consumers = all => table(all, [
  ['Stream', c => c.Stream, 'text'],
  ['Consumer', c => c.Name, 'text'],
  ['Offset', c => format.count(c.Offset), 'number minor'],
  ['Behind', c => format.count(c.Behind), 'number'],
  ['Lag', c => format.duration(c.Lag), 'number'],
]);

/** @type {Record<string, Tone>} */
const receiverTones = { running: 'good', connecting: 'warn', restarting: 'warn', failed: 'bad' };

/** @param {Receiver[]} all */
function receivers(all) {
  if (!all.length) return empty('No receiver runs on this node. Records that are appended or posted need none.');
  return table(all, [
    ['Stream', r => r.Stream, 'text minor'],
    ['Receiver', r => r.Name, 'text'],
    ['State', r => pill(r.State, receiverTones[r.State] ?? '')],
    ['Restarts', r => format.count(r.Restarts), 'number minor'],
    ['Last error', r => toned(r.LastError || '–', r.LastError && r.State !== 'running' ? 'bad' : ''), 'text'],
  ]);
}

/** @param {Member[]} all */
const members = all => table(all, [
  ['Member', m => html('span', {}, m.Addr, m.Self && html('small', {}, ' this node')), 'text'],
  ['Role', m => m.Leader ? 'leader' : m.Voter ? 'follower' : 'joining'],
  ['State', m => m.Reachable ? pill('reachable', 'good') : pill('unreachable', 'bad')],
  ['Lag', m => m.Reachable ? format.counted(m.Behind, 'command') : '–', 'number'],
]);
