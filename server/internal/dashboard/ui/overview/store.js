// The store as a whole: its totals, consumers, receivers and cluster.
import { firstRecord } from '../commands.js';
import { byId, empty, html, patch, pill, table, toned } from '../dom.js';
import * as format from '../format.js';
import { href } from '../router.js';
import { incidents } from './incidents.js';

/** @import { Tone } from '../dom.js' */
/** @import { Consumer, Member, Overview, Receiver, Standing } from './types.js' */

/** @param {Overview} overview */
export function showStore(overview) {
  patch(byId('summary'), ...summary(overview));
  byId('first-steps').hidden = !!overview.Streams;
  patch(byId('first-steps'), firstRecord());
  byId('consumers-section').hidden = !overview.Consumers;
  patch(byId('consumers'), consumers(overview.Consumers ?? []));
  patch(byId('receivers'), ...receivers(overview.Receivers ?? [], overview.Now));
  byId('members-section').hidden = !overview.Members;
  patch(byId('members'), members(overview.Members ?? []));
}

/** @template T @param {T[]} all @param {(item: T) => number} measure */
const sum = (all, measure) => all.reduce((total, item) => total + measure(item), 0);

/** @param {string} title @param {string} figure @param {string} detail @param {Tone} [tone] */
const tile = (title, figure, detail, tone = '') =>
  html('div', { class: 'card' }, html('dt', {}, title), html('dd', {}, figure, html('small', {}, toned(detail, tone))));

/** @template T @param {T[]} all @param {(item: T) => boolean} test */
const share = (all, test) => all.length ? `${format.count(all.filter(test).length)} of ${format.count(all.length)}` : '0';

/** Counts those that stand worst. @param {Standing[]} all @param {string} otherwise @returns {[string, Tone]} */
function trouble(all, otherwise) {
  const worst = ['bad', 'warn', ''].map(tone => all.filter(one => one.Tone === tone)).find(some => some.length);
  if (!worst) return [otherwise, ''];
  const [{ State, Tone }] = worst;
  return [`${format.count(worst.length)} ${worst.every(one => one.State === State) ? State : 'in trouble'}`, Tone];
}

/** @param {Overview} overview */
function summary({ Streams, Jobs, Receivers, Members, DiskBytes, MaxBytes, Verdict }) {
  const streams = Streams ?? [], jobs = Jobs ?? [], receivers = (Receivers ?? []).filter(receiver => receiver.Tone);
  const lag = jobs.reduce((longest, job) => Math.max(longest, job.Lag), 0), leader = Members?.find(member => member.Leader && member.Reachable);
  const refuses = Verdict.Title === 'writes refused';
  const blocks = `${format.bytes(sum(streams, stream => stream.StoredBytes))}${MaxBytes ? ` of ${format.bytes(MaxBytes)}` : ''} in blocks`;
  const records = `${streams.some(stream => stream.AtMost) ? '≤\u00a0' : ''}${format.compact(sum(streams, stream => stream.Records))}`;
  return [
    tile('Input', format.rate(sum(streams, stream => stream.Rate)), `into ${format.counted(streams.length, 'stream')}`),
    tile('Records', records, `${format.bytes(sum(streams, stream => stream.Bytes))} uncompressed`),
    tile('Jobs running', share(jobs, job => job.Working), ...trouble(jobs, !jobs.length ? 'none yet' : lag ? `lag up to ${format.duration(lag)}` : 'no lag')),
    tile('Receivers running', share(receivers, receiver => receiver.Tone === 'good'), ...trouble(receivers, Members ? 'in the cluster' : 'on this node')),
    tile('Disk', format.bytes(DiskBytes), refuses ? 'writes are refused' : blocks, refuses ? 'bad' : ''),
    Members && tile('Members reachable', share(Members, member => member.Reachable),
      leader ? `this node ${leader.Self ? 'leads' : 'follows'}` : 'no leader', leader ? '' : 'bad'),
  ];
}

/** @param {string} stream */
const streamLink = stream => html('a', { href: href('streams', { stream }) }, stream);

/** @param {Consumer[]} all */
const consumers = all => table(all, [
  ['Consumer', c => c.Name, 'text'],
  ['Stream', c => streamLink(c.Stream), 'text'],
  ['Offset', c => format.count(c.Offset), 'number minor'],
  ['Behind', c => format.count(c.Behind), 'number'],
  ['Lag', c => format.duration(c.Lag), 'number'],
]);

/** @param {Receiver[]} all @param {number} now */
function receivers(all, now) {
  if (!all.length) return [empty('No receiver runs. Records that are appended or posted need none.')];
  return all.map(r => html('article', { class: 'receiver stack' },
    html('div', { class: 'controls' },
      html('h3', {}, r.Name), pill(r.State, r.Tone),
      html('span', { class: 'quiet' }, 'into ', streamLink(r.Stream), r.Member && ` on ${r.Member}`,
        r.Restarts > 0 && `, ${format.counted(r.Restarts, 'restart')}`)),
    r.Incidents && incidents(r.Incidents, r.Tone !== 'good' && r.Tone !== '', now)));
}

/** @param {Member[]} all */
const members = all => table(all, [
  ['Member', m => html('span', {}, m.Addr, m.Self && html('small', {}, ' this node')), 'text'],
  ['Role', m => m.Leader ? 'leader' : m.Voter ? 'follower' : 'joining'],
  ['State', m => m.Reachable ? pill('reachable', 'good') : pill('unreachable', 'bad')],
  ['Lag', m => m.Reachable ? format.counted(m.Behind, 'command') : '–', 'number'],
]);
