// Says which clock a replay goes by, and what its stream covers.
import { html, link } from '../dom.js';
import * as format from '../format.js';
import { stretch } from './times.js';

/** @import { Profile } from './types.js' */

/** @param {Profile} profile @param {URLSearchParams} fields @returns {(Node | string | false)[]} */
export function describeClock({ Records, Zone, Stored, Own, TimeField }, fields) {
  if (!Stored) return ['This stream has no records.'];
  const stored = `${format.counted(Records, 'record')} ${Records === 1 ? 'was' : 'were'} stored ${stretch(Stored)}`;
  const zone = ` Times are in ${format.zoneName(Zone)}. `, field = html('code', {}, TimeField);
  if (fields.get('time-field')?.trim()) {
    const range = Own ? `, which runs ${stretch(Own)}.` : ', but no record has a time there.';
    return ['From, To and windows go by ', html('b', {}, 'the records\' own time'), ' in ', field, range, zone];
  }
  return ['From, To and windows go by ', html('b', {}, 'the time of storing'), `: ${stored}.`, zone,
    ...Own ? ['The records have their own time in ', field, `, ${stretch(Own)}. `, link('Go by that time', 'own', { type: 'button' })] : []];
}

/** Why a result may have no rows. @param {Profile} profile @param {URLSearchParams} fields */
export function explainEmpty(profile, fields) {
  const bounded = fields.has('from') || fields.has('to'), filtered = fields.has('grep') || fields.has('where');
  const reason = bounded ? ` No record between From and To${filtered ? ' passes the filters' : ' gives one'}. `
    : filtered ? ' No record passes the filters. ' : ' ';
  return html('p', { class: 'note warn' }, 'No rows.', reason, ...describeClock(profile, fields), ' ',
    bounded && link('Replay the whole range', 'whole', { type: 'button' }));
}
