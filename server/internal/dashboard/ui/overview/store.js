// The store as a whole: its totals, consumers, receivers and cluster.
import { firstRecord } from '../commands.js';
import { byId, empty, html, patch, pill, table, toned } from '../dom.js';
import * as format from '../format.js';

/** @import { Tone } from '../dom.js' */
/** @import { Timeline } from './timeline.js' */
/** @import { Consumer, Member, Overview, Receiver } from './types.js' */

/** @param {Overview} overview @param {Timeline} timeline */
export function showStore(overview, timeline) {
  patch(byId('summary'), ...summary(overview, timeline));
  byId('first-steps').hidden = !!overview.Streams;
  patch(byId('first-steps'), firstRecord());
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
